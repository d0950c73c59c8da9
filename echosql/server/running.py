"""Makes the application, and runs it until it is told to stop."""

import gc
import os
import secrets
import signal
import socket
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import uvicorn
from fastapi import APIRouter, FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

import echosql
from echosql.errors import SettingError
from echosql.notices import inform, warn
from echosql.runtime.budget import Budget
from echosql.server import annif, docs, native, problems
from echosql.server.guards import Access, Guard, is_loopback
from echosql.server.project import Project
from echosql.server.routing import Service

TOKEN_VARIABLE = "ECHOSQL_TOKEN"
MOST_CONNECTIONS = 900
"""Within the usual limit of 1,024 open files."""
GRACE_SECONDS = 60
"""How long the requests under way may take once the server is told to stop."""
ROUTERS = (
    *(annif.public, annif.changing),
    *(native.public, native.private, native.changing),
    docs.router,
)


def make_app(service: Service, routers: Iterable[APIRouter] = ()) -> ASGIApp:
    """The API and any further routers, behind the guards."""
    app = FastAPI(
        title="echosql",
        version=echosql.__version__,
        description="Annif's REST API, and JSON routes beyond it.",
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.answer),
        # Its records of failures would quote documents.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    for router in (*routers, *ROUTERS):
        app.include_router(router)
    app.add_middleware(Guard, service.access)
    if service.access.origins:
        # Outside the guard, so that an admitted page may read its refusals too.
        app.add_middleware(CORSMiddleware, service.access.origins, ("GET", "POST"), ("*",))
    return app


@contextmanager
def in_service(paths: Sequence[Path], budget: Budget, access: Access) -> Iterator[Service]:
    """Loaded models, which are followed on disk meanwhile and left at rest afterwards."""
    if not paths:
        raise SettingError("Give at least one model to serve.")
    stem, count = Counter(path.stem for path in paths).most_common(1)[0]
    if count > 1:
        raise SettingError(f"Two models would have the project id {stem!r}. Rename one's file.")
    projects = [Project(path, budget, access.learn) for path in paths]
    service = Service(projects, access)
    with ExitStack() as stopping:
        for project in projects:
            project.start()
            stopping.callback(project.stop)
        stopping.callback(service.close)
        yield service


def serve(
    paths: Sequence[Path],
    budget: Budget,
    *,
    host: str = "127.0.0.1",
    port: int = 5000,
    learn: bool = False,
    origins: Iterable[str] = (),
    routers: Iterable[APIRouter] = (),
    ready: Callable[[str, Service], None] | None = None,
) -> None:
    """Serve models until SIGTERM or Ctrl-C. Port 0 takes any that is free.

    ``ready`` is called with the server's address, in place of the usual announcement.
    """
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (given.isascii() and given.isprintable()):
        raise SettingError(f"{TOKEN_VARIABLE} must be plain ASCII, to be sent in a header.")
    access = Access(given or secrets.token_urlsafe(24), learn, host, origins)
    # The libraries' objects are then left out of the collection that follows each reload.
    gc.freeze()
    # The signals stay caught until the journals have been folded in.
    with (
        _bound(host, port) as listener,
        ExitStack() as signals,
        in_service(paths, budget, access) as service,
    ):
        server = uvicorn.Server(_configuration(make_app(service, routers)))
        signals.enter_context(_stopping(server))
        listener.listen(server.config.backlog)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        if ready:
            ready(address, service)
        else:
            if not given:
                inform(f"Token: {access.token} (set {TOKEN_VARIABLE} to choose your own)")
            inform(f"Serving {', '.join(service.projects)} at {address}/v1/")
        if not is_loopback(host):
            warn("Other machines can reach this server, and HTTP is not encrypted.")
        server.run([listener])


def _configuration(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # A client may put text in a query string.
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    """Bound before the models load, so that a port in use is reported at once."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            if not host:
                raise ValueError("the host is empty")
            listener.bind((host, port))
        except (OSError, OverflowError, ValueError, TypeError) as error:
            raise SettingError(
                f"Cannot listen on {host}:{port}: {getattr(error, 'strerror', None) or error}. "
                "Give another --host or --port."
            ) from error
        yield listener


@contextmanager
def _stopping(server: uvicorn.Server) -> Iterator[None]:
    """Let SIGTERM and Ctrl-C end the server in good order, which the command line cuts short."""
    with ExitStack() as restoring:
        # A thread that loads a model then keeps requests from the interpreter for less long.
        restoring.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.001)
        if threading.current_thread() is threading.main_thread():
            restoring.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(-1))
            for number in (signal.SIGINT, signal.SIGTERM):
                restoring.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        yield
