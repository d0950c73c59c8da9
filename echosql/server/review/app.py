"""The app's routes. All but the frame and its static files need the token."""

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal, Unpack, get_args
from urllib.parse import quote
from weakref import WeakKeyDictionary

import jinja2
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from pydantic import Field
from starlette.background import BackgroundTask

from echosql.api import pile
from echosql.api.keywords import Reading
from echosql.errors import InputError, SettingError
from echosql.formats.write.results import write_batches
from echosql.notices import inform
from echosql.runtime.budget import Budget
from echosql.server import routing, running
from echosql.server.annif import MOST_LABELS
from echosql.server.native import Exact
from echosql.server.problems import Refusal
from echosql.server.review import cards, insight
from echosql.server.review.catalogue import Catalogue
from echosql.server.review.desk import HELD, Desk, Order, Queue, Turn
from echosql.server.review.holdings import Holdings, Stored
from echosql.server.routing import Service
from echosql.server.version import Document, Version
from echosql.types import NO_CLASS, Documents

PREFIX = "/review"
HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
        "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }
)
STATIC = frozendict(
    {"app.js": "text/javascript", "app.css": "text/css", "icon.svg": "image/svg+xml"}
)
PAGE = 200
"""The classes listed at once."""
MOST_EXAMPLES = 8

templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "number": "{:,.0f}".format,
    "percent": lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}",
    "quoted": partial(quote, safe=""),
}

public = APIRouter(route_class=routing.Open, include_in_schema=False)
private = APIRouter(prefix=PREFIX, route_class=routing.Private, include_in_schema=False)
changing = APIRouter(prefix=PREFIX, route_class=routing.Changing, include_in_schema=False)
ROUTERS = (public, private, changing)

_desks: WeakKeyDictionary[Service, Desk] = WeakKeyDictionary()


def review(
    path: Path,
    budget: Budget,
    source: object = None,
    *,
    order: Order = "pick",
    host: str = "127.0.0.1",
    port: int = 5050,
    origins: Iterable[str] = (),
    **reading: Unpack[Reading],
) -> None:
    """Serve the app until SIGTERM or Ctrl-C. Without a source, the pile is the model's own."""
    if order not in get_args(Order.__value__):
        raise SettingError(f"The order is 'pick' or 'file', not {order!r}.")

    def ready(address: str, service: Service) -> None:
        open_desk(service, source, order, reading)
        inform(f"Open this link to review {path.name}. Ctrl-C ends the session.")
        link = f"{address}{PREFIX}/?token={quote(service.access.token, safe='')}"
        print(link, flush=True)

    serve = partial(running.serve, learn=True, routers=ROUTERS, ready=ready)
    serve([path], budget, host=host, port=port, origins=origins)


def open_desk(service: Service, source: object, order: Order, reading: Reading) -> Desk:
    """Read the pile, and make ready all that the first screen needs."""
    (project,) = service.projects.values()
    version, documents = project.version, None
    if source is not None or reading.get("query"):
        documents = _held(version.classifier.read(source, "predict", reading), project.budget)
    desk = _desks[service] = Desk(version, documents, order)
    project.prepare += [Stored, Catalogue, desk.open_in]
    for make in project.prepare:
        version.derived(make)
    holdings = Holdings(version)
    _card(holdings, card=cards.card(holdings, version.batch([Document("warm up")])), queue="try")
    return desk


def _held(batches: Iterable[Documents], budget: Budget) -> Documents:
    kept, size = [], 0
    for batch in filter(len, batches):
        kept.append(batch)
        budget.require(2 * (size := size + batch.nbytes), "Holding the documents to review")
    if not kept:
        raise InputError("The input holds no document to review.")
    return pile.joined(kept)


class Visit:
    """What one request works with."""

    def __init__(self, service: Service, holdings: Holdings) -> None:
        self.service, self.holdings, self.desk = service, holdings, _desks[service]
        self.version, self.project_id = holdings.version, next(iter(service.projects))

    def require_model(self, model_id: str) -> None:
        """Refuse a change from a page that was left open while another model took the port."""
        if model_id != self.version.journal.model_id:
            raise Refusal(409, "Nothing was saved: this page is another model's. Reload it.")

    async def html(self, make: Callable[[], str]) -> Response:
        """Make a screen on a thread of its own, so that a slow one holds up no other."""
        return HTMLResponse(await asyncio.to_thread(make), headers=HEADERS)


async def _visit(request: Request) -> Visit:
    service = Service.of(request)
    version = await service.version(next(iter(service.projects)), fresh=True)
    return Visit(service, await asyncio.to_thread(Holdings, version))


Visiting = Annotated[Visit, Depends(_visit)]
Tab = Annotated[str, Field(max_length=64)]


def _render(template: str, holdings: Holdings, **values: object) -> str:
    catalogue = holdings.version.derived(Catalogue)
    model = holdings.version.classifier.path.name
    return templates.get_template(f"{template}.html").render(
        values, catalogue=catalogue, holdings=holdings, model=model
    )


def _card(holdings: Holdings, turn: Turn | None = None, **values: object) -> str:
    return _render("card", holdings, turn=turn, **values)


@public.get("/")
async def show_root() -> Response:
    return RedirectResponse(f".{PREFIX}/")


@public.get(f"{PREFIX}/")
async def show_frame() -> Response:
    return HTMLResponse(templates.get_template("frame.html").render(), headers=HEADERS)


@public.get(PREFIX + "/static/{name}")
async def show_static(name: str) -> Response:
    if name not in STATIC:
        raise Refusal(404, "There is no such file.")
    content = resources.files(__package__).joinpath("static", name).read_bytes()
    return Response(content, headers=HEADERS, media_type=STATIC[name])


@private.get("/next")
async def show_next(visit: Visiting, tab: Annotated[Tab, Query()], queue: Queue) -> Response:
    """The document that a tab is to label, or the doubtful one that it is to check."""
    desk, holdings, prepared = visit.desk, visit.holdings, visit.version.derived(_prepared)

    def make() -> str:
        if queue == "doubts":
            desk.find_doubts(visit.version)
        turn = desk.next(holdings, tab, queue)
        left = desk.left(holdings) if queue == "label" else desk.doubts_left(holdings)
        if turn is None:
            few = holdings.version.classifier.n_labelled < insight.LEAST_MEASURED
            return _render("empty", holdings, queue=queue, left=left, few=few)
        batch, doubts = desk.document(holdings, turn.ref), (desk.doubts or {}).get(turn.held or "")
        card = cards.card(holdings, batch, turn.held, doubts or (), prepared.get(turn.ref))
        return _card(holdings, turn, card=card, queue=queue, left=left)

    def prepare() -> None:
        """While the person reads this document, gather the evidence for the one after it."""
        if (turn := desk.upcoming.get(queue)) and turn.ref not in prepared:
            found = cards.grounds(holdings, desk.document(holdings, turn.ref), turn.held)
            prepared.clear()
            prepared[turn.ref] = found

    response = await visit.html(make)
    response.background = BackgroundTask(prepare)
    return response


def _prepared(version: Version) -> dict[str, cards.Grounds]:
    """By reference. It goes with its model's file, and so with any text that is forgotten."""
    return {}


@private.get("/document")
async def show_document(visit: Visiting, id: str) -> Response:
    """A document that the model holds, to read or to give other labels."""
    holdings, turn = visit.holdings, Turn(HELD + id)

    def make() -> str:
        card = cards.card(holdings, visit.desk.document(holdings, turn.ref), id)
        return _card(holdings, turn, card=card, queue="document")

    return await visit.html(make)


class Pasted(Exact):
    text: str


@private.get("/try")
async def show_try(visit: Visiting) -> Response:
    return await visit.html(partial(_render, "try", visit.holdings))


@private.post("/try")
async def try_text(visit: Visiting, given: Pasted) -> Response:
    """The suggestions for any text, which is not kept."""

    def make() -> str:
        card = cards.card(visit.holdings, visit.version.batch([Document(given.text)]))
        return _card(visit.holdings, card=card, queue="try")

    return await visit.html(make)


@private.get("/find")
async def find_classes(
    visit: Visiting, q: Annotated[str, Query(max_length=300)] = "", under: str = ""
) -> Response:
    """The classes that a query finds or, without one, those under a node of the hierarchy."""

    def make() -> str:
        catalogue, typed = visit.version.derived(Catalogue), " ".join(q.split())
        new = [label for label in visit.holdings.new_classes if label != NO_CLASS]
        entries, exists = catalogue.find(typed, new)
        below = [] if typed else catalogue.under(under or None, new)
        return _render(
            "found",
            visit.holdings,
            entries=entries or list(map(catalogue.entry, below[:PAGE])),
            more=max(len(below) - PAGE, 0),
            under="" if typed else under,
            to_make="" if exists or typed == NO_CLASS else typed,
        )

    return await visit.html(make)


@private.get("/class")
async def show_class(
    visit: Visiting, label: str = "", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """One class with those below it or, without a label, the top of the hierarchy."""
    holdings = visit.holdings

    def make() -> str:
        catalogue, members = visit.version.derived(Catalogue), insight.members(holdings, label)
        if label and not members and label not in catalogue:
            raise Refusal(404, "The model has no such class. A new one is made when it is saved.")
        new = [label for label in holdings.new_classes if label != NO_CLASS]
        below = catalogue.under(label or None, new)
        return _render(
            "class",
            holdings,
            entry=catalogue.entry(label) if label else None,
            below=list(map(catalogue.entry, below[start : start + PAGE])),
            following=start + PAGE if below[start + PAGE :] else 0,
            n_members=len(members),
            examples=cards.examples(
                holdings, holdings.excerpts(members[:MOST_EXAMPLES], cards.EXCERPT)
            ),
            words=insight.words(holdings, label),
        )

    return await visit.html(make)


@private.get("/confusions")
async def show_confusions(visit: Visiting, label: str) -> Response:
    def make() -> str:
        lost, gained = insight.confusions(visit.version, label)
        return _render("confusions", visit.holdings, lost=lost, gained=gained)

    return await visit.html(make)


@private.get("/progress")
async def show_progress(visit: Visiting) -> Response:
    desk, holdings = visit.desk, visit.holdings
    values = {"left": desk.left(holdings), "lately": desk.lately(), "picked": desk.order == "pick"}
    return await visit.html(partial(_render, "progress", holdings, **values))


@private.get("/forecast")
async def show_forecast(visit: Visiting) -> Response:
    def make() -> str:
        found = visit.version.derived(insight.forecast)
        return _render("forecast", visit.holdings, forecast=found, least=insight.LEAST_MEASURED)

    return await visit.html(make)


@private.get("/labels")
async def download_labels(visit: Visiting, format: Literal["csv", "jsonl"] = "csv") -> Response:
    """Every labelled document, by way of a file without a name, which nothing can leave behind."""

    def chunks() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            write_batches(insight.labelled_documents(visit.holdings), None, format, stream=file)
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")

    return StreamingResponse(chunks(), headers=HEADERS, media_type="application/octet-stream")


class Shown(Exact):
    """What a tab has on its screen."""

    tab: Tab
    queue: Queue = "label"
    model: str = ""
    """The ``model_id``."""
    ref: str = ""
    why: Annotated[str, Field(max_length=20)] = ""

    @property
    def turn(self) -> Turn:
        return Turn(self.ref, self.why)


class Decided(Shown):
    labels: list[str] = Field(max_length=MOST_LABELS)
    first: str | None = None


class Undone(Shown):
    id: str


@private.post("/hold", status_code=204)
async def hold(request: Request, given: Shown) -> None:
    """A tab's sign of life."""
    _desks[Service.of(request)].hold(given.tab, given.queue, given.turn if given.ref else None)


@private.post("/leave", status_code=204)
async def leave(request: Request, given: Shown) -> None:
    _desks[Service.of(request)].leave(given.tab)


@private.post("/skip", status_code=204)
async def skip(visit: Visiting, given: Shown) -> None:
    visit.desk.skip(visit.holdings, given.ref)


@changing.post("/decide")
async def decide(visit: Visiting, given: Decided) -> dict[str, str]:
    """Answered once the decision is on the disk. No labels mean that no class fits."""
    visit.require_model(given.model)
    decision = given.turn, given.labels, given.first
    return {"id": await visit.service.change(visit.project_id, visit.desk.decide, *decision)}


@changing.post("/undo", status_code=204)
async def undo(visit: Visiting, given: Undone) -> None:
    """Take a decision back, and give its document to the tab again."""
    visit.require_model(given.model)
    await visit.service.change(visit.project_id, visit.desk.undo, given.id)
    if given.ref:
        visit.desk.hold(given.tab, given.queue, given.turn, instead=True)
