"""The app in which people label and correct documents, on the server's guards and corrections.

| Module | Holds |
|---|---|
| ``app`` | The routes, and ``review``, which runs them |
| ``desk`` | Which document each tab gets next, and what a decision does |
| ``cards`` | One document as it is shown: marked text, suggestions and similar documents |
| ``catalogue`` | The classes: their names, their places, and the search among them |
| ``holdings`` | The stored documents, with the corrections made since |
| ``insight`` | A class's words and confusions, the forecast, and the labels to download |

The page itself is a frame without data. Its script asks for each screen as HTML, sending the token
in a header. A cookie would also go to every other program that listens on the same host.
"""
