"""Models in service over HTTP: Annif's REST API, and JSON routes beyond it.

| Module | Holds |
|---|---|
| ``version`` | One loaded state of a model, which answers ``predict`` and ``explain`` |
| ``project`` | A served file: reloading it, ``correct``, ``undo``, and folding its journal in |
| ``guards`` | The token, the checks of ``Host`` and ``Origin``, and the limits on load |
| ``routing`` | What routes share: the ``Service``, and the classes of protected routes |
| ``annif``, ``native``, ``docs`` | The routes |
| ``running`` | The application, and the process that runs it |
| ``review`` | The app for labelling, as further routers on the same server |
"""
