"""What routes share: the served projects, the threads that work for them, and their protection."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, Concatenate

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import to_json

from echosql.errors import EchoError
from echosql.server.guards import Access
from echosql.server.problems import RETRY, Refusal
from echosql.server.project import Project
from echosql.server.version import Document, Prediction, Version

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
PATIENCE_SECONDS = 0.25
"""How long after a model's file changes requests wait for it, before the old one answers them."""
MOST_CHANGES = 64
"""Those that may wait for one model, as behind a command that has it locked."""
MOST_TOGETHER = 256
"""A group of waiting documents takes no more once it has so many."""

type _Asked = tuple[Version, int, str | None]


@dataclass
class _Group:
    """The documents of several requests, to be scored as one batch."""

    documents: list[Document] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)


class Service:
    """The state of a running server."""

    def __init__(self, projects: Sequence[Project], access: Access) -> None:
        self.projects: Mapping[str, Project] = {project.id: project for project in projects}
        self.access = access
        self._workers = ThreadPoolExecutor(projects[0].budget.threads)
        self._writers = {name: ThreadPoolExecutor(1) for name in self.projects}
        self._gathering: dict[_Asked, _Group] = {}
        self._waiting: dict[_Asked, tuple[_Group, asyncio.Task[None]]] = {}
        self._free_workers = asyncio.Semaphore(projects[0].budget.threads)
        self._changes: Counter[str] = Counter()
        self._refreshes: dict[str, tuple[asyncio.Future[None], float]] = {}

    @staticmethod
    def of(request: Request) -> Service:
        service: Service = request.app.state.service
        return service

    def project(self, project_id: str) -> Project:
        """Or 404."""
        if project_id not in self.projects:
            raise Refusal(404, f"Project '{project_id}' not found", "Project not found")
        return self.projects[project_id]

    async def version(self, project_id: str, fresh: bool = False) -> Version:
        """What a project answers with. While a replaced file loads, that is the old version.

        Whatever shows training text must be ``fresh``, and waits: the text may just have been
        forgotten.
        """
        project = self.project(project_id)
        while project.is_stale():
            refresh, began = self._refreshes.get(project_id) or (None, 0.0)
            if refresh is None or refresh.done():
                refresh = asyncio.ensure_future(asyncio.to_thread(project.refresh))
                self._refreshes[project_id] = refresh, (began := time.monotonic())
            patience = max(0, began + PATIENCE_SECONDS - time.monotonic())
            await asyncio.wait([refresh], timeout=None if fresh else patience)
            if not fresh:
                break
        return project.version

    async def compute[*A, R](self, work: Callable[[*A], R], *arguments: *A) -> R:
        """Run work on one of as many threads as the server may use."""
        return await asyncio.get_running_loop().run_in_executor(self._workers, work, *arguments)

    async def predict(
        self, project_id: str, documents: Sequence[Document], k: int, language: str | None
    ) -> list[Prediction]:
        """``Version.predict``, on the thread that suits the documents."""
        version = await self.version(project_id)
        if not version.is_quick(documents, language):
            shared = await self._with_those_waiting(documents, (version, k, language))
            return shared or await self.compute(version.predict, documents, k, language)
        # Texts that arrive together are scored together, for little more than one costs.
        asked = version, k, language
        group = self._gathering.setdefault(asked, _Group())
        place = len(group.documents)
        group.documents += documents
        try:
            await asyncio.sleep(0)
        finally:
            if self._gathering.get(asked) is group:
                del self._gathering[asked]
                # If one is at fault, each is scored alone, so that only it is refused.
                with suppress(EchoError):
                    group.predictions = version.predict(group.documents, k, language)
        return group.predictions[place : place + 1] or version.predict(documents, k, language)

    async def _with_those_waiting(
        self, documents: Sequence[Document], asked: _Asked
    ) -> list[Prediction]:
        """Requests that wait for a thread share one pass over the model. Empty if one is bad."""

        async def score(group: _Group) -> None:
            async with self._free_workers:
                if asked in self._waiting and self._waiting[asked][0] is group:
                    del self._waiting[asked]
                with suppress(EchoError):
                    group.predictions = await self.compute(
                        asked[0].predict, group.documents, *asked[1:]
                    )

        if asked not in self._waiting or len(self._waiting[asked][0].documents) >= MOST_TOGETHER:
            self._waiting[asked] = (group := _Group()), asyncio.create_task(score(group))
        group, scored = self._waiting[asked]
        place = len(group.documents)
        group.documents += documents
        await asyncio.shield(scored)
        return group.predictions[place : place + len(documents)]

    async def change[**P, R](
        self,
        project_id: str,
        work: Callable[Concatenate[Project, P], R],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> R:
        """Run a change, such as ``Project.correct``, after those that came before it."""
        project = self.project(project_id)
        self.access.require_learning()
        if self._changes[project_id] >= MOST_CHANGES:
            raise Refusal(503, "Too many changes are waiting. Try again shortly.", headers=RETRY)
        self._changes[project_id] += 1
        try:
            queued = self._writers[project_id].submit(work, project, *arguments, **options)
            return await asyncio.wrap_future(queued)
        finally:
            self._changes[project_id] -= 1

    def close(self) -> None:
        """Wait for the work that is under way."""
        for pool in (self._workers, *self._writers.values()):
            pool.shutdown(cancel_futures=True)


class Open(APIRoute):
    """A route for anyone. It and its kinds refuse a request before they parse its body."""

    needs_token: ClassVar[bool] = False
    changes: ClassVar[bool] = False

    def get_route_handler(self) -> Callable[[Request], Coroutine[object, object, Response]]:
        handle = super().get_route_handler()
        media_type = getattr(self.body_field and self.body_field.field_info, "media_type", None)

        async def checked(request: Request) -> Response:
            service = Service.of(request)
            if "project_id" in request.path_params:
                service.project(request.path_params["project_id"])
            if self.changes:
                service.access.require_learning()
            if self.needs_token:
                service.access.require_token(request.headers)
            if media_type:
                await require_body(request, media_type)
            return await handle(request)

        return checked


class Private(Open):
    """A route that shows training text, and so needs the token."""

    needs_token = True


class Changing(Private):
    """A route that changes a model, and so needs ``--learn`` too."""

    changes = True


NEEDS_TOKEN: dict[str, object] = {"security": [{"bearer": []}, {"basic": []}]}
"""The ``openapi_extra`` of a protected route."""


async def require_body(request: Request, media_type: str) -> bytes:
    """The body, which must be of this type."""
    body = await request.body()
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if body and given != media_type:
        raise Refusal(415, f"The body must be {media_type}, with that Content-Type.")
    return body


def as_json(content: object) -> Response:
    """A response that FastAPI need not check against its model again, which would be slow."""
    return Response(to_json(content, inf_nan_mode="null"), media_type=JSON)
