"""Explanations as text and as HTML."""

import re
from html.parser import HTMLParser

from echosql.display.explanation import NOTHING_RANKED, as_html, as_text

NASTY = '<script>"x"</script>\x1b[2J\nnext'


def explanation(word="tea", text="green tea", spans=((6, 9, 1.0),)):
    entry = {"label": word, "name": word, "rank": 1, "score": 0.5, "predicted": True}
    rows = [{"term": word, word: word, "contribution": 0.25}] * 12
    entry |= {"facts": {word: word, "nb": 3}, "tables": {word: rows, "empty": []}, "spans": spans}
    entry |= {"reasons": [f"Its name is {word}."], "highlights": {word: 1.0}}
    similar = {"id": word, "similarity": 0.5, "labels": [word], "text": f"black {word}"}
    entry["tables"]["similar_documents"] = [similar]
    found = {"text": text, "probabilistic": True, "predicted": [word], "correction": None}
    return found | {"unknown_terms": [word], "classes": [entry]}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.marked, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data
        if self.tags[-1] == "mark" and len(self.marked) < self.tags.count("mark"):
            self.marked.append(data)


def test_text_leads_with_words_and_leaves_the_figures_out():
    assert as_text(explanation()).splitlines() == [
        "green [tea]",
        "",
        "1. tea (tea): probability 50.0%, predicted",
        "   Deciding words: tea (100%).",
        "   Its name is tea.",
        "   Most similar training documents:",
        "     tea (similarity 0.50, labelled tea)",
        "       black tea",
        "",
        "Words that training never saw: tea",
    ]


def test_a_long_text_is_shown_around_its_most_deciding_word():
    text = "so " * 1000 + "tea" + " so" * 1000
    first = as_text(explanation(text=text, spans=[(3000, 3003, 1.0)])).split("\n\n")[0]
    assert "[tea]" in first and first[0] == first[-1] == "…" and len(first) < 420


def test_figures_sum_the_rows_that_they_leave_out():
    lines = as_text(explanation(), figures=True).splitlines()
    assert ["(4", "more)", "1.0000"] in [line.split() for line in lines]
    assert "Empty" not in "".join(lines)


def test_users_text_stays_text():
    page, clean = (
        Page(as_html(explanation(NASTY, NASTY, [(0, 8, 1.0)]))),
        Page(as_html(explanation())),
    )
    assert page.tags == clean.tags
    assert (page.marked, clean.marked) == (["<script>"], ["tea"])
    assert NASTY in page.text
    text = as_text(explanation(NASTY), figures=True)
    assert "\x1b" not in text
    assert text.count("\n") == as_text(explanation(), figures=True).count("\n")


def test_numbers_stand_to_the_right_and_small_ones_are_short():
    given = explanation()
    given["classes"][0]["tables"] = {"terms": [{"term": "tea", "effect": 0.000643671}]}
    cells = re.findall(r'<td style="text-align: (\w+)[^>]*>([^<]*)', as_html(given))
    assert cells[-2:] == [("left", "tea"), ("right", "0.00064")]


def test_a_long_text_is_cut():
    spans = [(at, at + 3, 0.1) for at in range(0, 10**6, 4)]
    assert len(as_html(explanation(text="tea " * 250_000, spans=spans))) < 200_000


def test_nothing_to_explain():
    nothing = explanation() | {"classes": [], "unknown_terms": [], "text": None}
    assert as_text(nothing) == Page(as_html(nothing)).text == NOTHING_RANKED
