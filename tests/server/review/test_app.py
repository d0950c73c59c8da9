"""The app's routes, as its script uses them."""

import csv
import html
import io
import re
from contextlib import ExitStack

import pyarrow as pa
import pytest
from starlette.testclient import TestClient

import echosql
from echosql.runtime.budget import Budget
from echosql.server import project, running
from echosql.server.guards import Access
from echosql.server.review import app, cards, desk
from tests import corpora
from tests.server.process import TOKEN


class Tab(TestClient):
    def page(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.text

    def next(self, tab="one", queue="label"):
        """The screen, and what the script would send back of it."""
        self.screen = self.page("next", tab=tab, queue=queue)
        found = re.findall(r'data-(ref|why|model(?=-id))(?:-id)?="(.*?)"', self.screen)
        return found and {"tab": tab, "queue": queue} | {k: html.unescape(v) for k, v in found}

    def decide(self, turn, *labels, **more):
        response = self.post("decide", json=turn | {"labels": labels} | more)
        assert response.status_code == 200, response.text
        return response.json()["id"]

    def ticked(self):
        return re.findall(r'value="([^"]*)" checked', self.screen)

    def found(self, **query):
        return re.findall(r'data-label="(.*?)"', self.page("find", **query))


@pytest.fixture
def start(monkeypatch):
    """``start(path, source)`` gives a tab. Nothing is folded in unless a test asks."""
    monkeypatch.setattr(project, "IDLE_SECONDS", (1e9, 1e9))
    with ExitStack() as stack:

        def open_tab(path, source=None, order="file"):
            access = Access(TOKEN, learn=True)
            service = stack.enter_context(running.in_service([path], Budget(1), access))
            app.open_desk(service, source, order, {})
            headers = {"Authorization": f"Bearer {TOKEN}"}
            served = running.make_app(service, app.ROUTERS)
            tab = stack.enter_context(Tab(served, "http://localhost/review/", headers=headers))
            tab.project = service.projects[path.stem]
            stack.callback(setattr, tab.project, "learn", False)
            return tab

        yield open_tab


def test_only_the_empty_frame_needs_no_token(start, path, unseen):
    tab = start(path, unseen)
    tab.headers.pop("Authorization")
    for route in (*app.private.routes, *app.changing.routes):
        (method,) = route.methods
        assert tab.request(method, f"http://localhost{route.path}").status_code == 401, route.path
    frame = tab.get("")
    assert "default-src 'none'" in frame.headers["Content-Security-Policy"]
    assert "unsafe" not in frame.headers["Content-Security-Policy"]
    for name in re.findall(r'"(static/.*?)"', frame.text):
        assert tab.get(name).status_code == 200


def test_a_decision_counts_at_once_and_work_resumes_after_it(start, path, unseen):
    tab = start(path, unseen)
    tab.post("skip", json=tab.next())
    assert tab.decide(tab.next(), "c07", first="c07") == "doc-1-1"
    tried = tab.post("try", json={"text": unseen["text"][1].as_py()}).text
    assert "A person corrected this text to c07" in tried
    assert "1 of the last 1" in tab.page("progress")
    again = start(path, unseen)
    again.next()
    assert "doc-1-2<" in again.screen and "241 labelled" in again.screen
    assert "59 left" in again.screen


def test_a_card_that_was_prepared_ahead_follows_the_last_decision(start, path, unseen, monkeypatch):
    text = unseen["text"][0].as_py()
    tab = start(path, pa.table({"text": [text, f"{text} {text.split()[0]}"]}))
    turn = tab.next()
    monkeypatch.delattr(cards, "explain")
    tab.decide(turn, "c07")
    assert tab.next() and tab.ticked() == ["c07"]
    assert "A person corrected a text" in tab.screen and "<mark" in tab.screen


def test_a_long_report_has_marks_although_no_word_stands_out():
    spans = [(4 * n, 4 * n + 3, 0.002 if n else 0.01) for n in range(400)]
    _, body = cards._titled("abc " * 400, {0: spans})
    assert [piece.text for piece in body if piece.classes] == ["abc"]


def test_two_tabs_never_get_one_document(start, path, unseen, monkeypatch):
    tab = start(path, unseen[:2])
    one, two = tab.next("one"), tab.next("two")
    assert one["ref"] != two["ref"] and tab.next("one") == one
    assert not tab.next("three") and "in other tabs" in tab.screen
    monkeypatch.setattr(desk, "LEASE_SECONDS", -1)
    tab.post("leave", json={"tab": "two"})
    assert tab.next("three")["ref"] == tab.next("four")["ref"] == two["ref"]


def test_skipped_documents_come_last_and_undo_brings_one_back(start, path, unseen):
    tab = start(path, unseen[:2])
    tab.post("skip", json=(skipped := tab.next()))
    assert tab.post("decide", json=skipped | {"labels": [], "model": "other"}).status_code == 409
    id = tab.decide(turn := tab.next(), "c01", "c02")
    assert tab.decide(turn, "c02", "c01") == id and len(tab.project.version.pending) == 1
    assert tab.next() == skipped | {"why": "skipped"}
    tab.decide(skipped)
    assert not tab.next() and "Nothing is left" in tab.screen
    assert tab.post("undo", json=turn | {"id": id}).status_code == 204
    assert tab.next() == turn
    assert [one.labels for one in tab.project.version.pending] == [["(none)"]]


@pytest.mark.slow
def test_picks_keep_their_random_marks_and_ids_never_clash(start, path, documents, unseen):
    tab = start(path, unseen.set_column(0, "id", documents["id"][:60]), "pick")
    whys = []
    for _ in range(7):
        whys.append((turn := tab.next())["why"])
        assert tab.decide(turn, "c03").startswith("review-")
    assert whys.count("random") == 2 and whys.count("uncertain") == 5
    tab.project.fold()
    tab.project.refresh()
    marks = tab.project.version.classifier.corpus.random.to_pylist()
    assert marks[240:] == [why == "random" for why in whys]
    assert tab.next() and "53 left" in tab.screen


def test_documents_and_names_stay_text(start, path):
    markup = '<img src=x onerror="alert(1)">'
    tab = start(path, pa.table({"id": [markup, "b"], "text": [f"=1+1 {markup}", markup * 2]}))
    id = tab.decide(tab.next(), markup)
    screens = [
        *(tab.screen, tab.page("document", id=id), tab.page("find", q="<img")),
        *(tab.page("class", label=markup), tab.page("class")),
        tab.post("try", json={"text": markup}).text,
    ]
    assert all("<img" not in screen and "&lt;" in screen for screen in screens)
    rows = list(csv.DictReader(io.StringIO(tab.page("labels"))))
    assert len(rows) == 241 and rows[-1]["text"].startswith("'=")


@pytest.mark.slow
def test_doubtful_labels_are_mended_and_not_asked_again(start, documents, tmp_path):
    labels = [["c09"], *documents["labels"].to_pylist()[1:]]
    spoiled = documents.set_column(2, "labels", pa.array(labels))
    path = echosql.train(spoiled, tmp_path / "m.duckdb", **corpora.options("ranked")).path
    tab = start(path, order="pick")
    assert not tab.next()
    while (turn := tab.next(queue="doubts"))["ref"] != "d:doc-0-0":
        tab.decide(turn, *tab.ticked())
    assert tab.ticked() == ["c09"] and "doubtful</span>" in tab.screen
    tab.decide(turn, "c00")
    assert tab.next(queue="doubts") != turn
    assert "doc-0-0" in tab.page("class", label="c00")
    assert "taken for" in tab.page("confusions", label="c00")
    assert re.search(r"\d+% <small>\d+% to \d+%", tab.page("forecast"))


def test_a_vocabulary_is_searched_and_its_own_rows_are_labelled(start, tmp_path):
    names = tmp_path / "names.ttl"
    names.write_text(
        """@prefix s: <http://www.w3.org/2004/02/skos/core#> .
        <x:a> a s:Concept; s:prefLabel "Café au lait"@en; s:altLabel "white coffee"@en;
            s:hiddenLabel "latay"@en; s:notation "641.8"; s:broader <x:b> .
        <x:b> a s:Concept; s:prefLabel "Coffee"@en ."""
    )
    rows = pa.table({"id": ["1", "2"], "text": ["black coffee", "tea"], "labels": [None, None]})
    path = echosql.train(rows, tmp_path / "m.duckdb", names=names, lemmas="none").path
    tab = start(path, order="pick")
    assert tab.found(q="coffee") == ["x:b", "x:a"]
    assert tab.found(q="LAIT cafe") == ["x:a", "LAIT cafe"]  # The last would make a class.
    assert tab.found(q="641.8") == tab.found(q="latay") == tab.found(under="x:b") == ["x:a"]
    assert "latay" not in tab.page("find", q="lata") + tab.page("class", label="x:a")
    assert "at least 20" in tab.page("forecast") and not tab.next(queue="doubts")
    assert {tab.decide(tab.next(), "Drinks") for _ in range(2)} == {"1", "2"}
    assert tab.found(q="drinks") == ["Drinks"] and not tab.next()


@pytest.mark.slow
def test_a_forgotten_document_is_gone_from_every_screen(start, path, documents):
    tab = start(path)
    assert "doc-0-228" in tab.page("class", label="c00")
    echosql.load(path).forget(["doc-0-228"])
    assert "doc-0-228" not in tab.page("class", label="c00") + tab.page("labels")
    assert tab.get("document", params={"id": "doc-0-228"}).status_code == 404
