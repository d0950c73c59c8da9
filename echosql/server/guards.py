"""Who may ask what, and how much at once."""

import asyncio
import base64
import ipaddress
import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from echosql.errors import SettingError
from echosql.server import problems
from echosql.server.problems import RETRY, Refusal

MOST_BODY = 20_000_000
"""Bytes in one request."""
MOST_HELD = 100_000_000
"""Bytes in all the requests under way."""
MOST_REQUESTS = 256
BODY_SECONDS = 60
"""So that a stalled client does not keep its place for ever."""
DEFAULT_PORTS = {"http": 80, "https": 443}


class Access:
    """The rules that the server was started with.

    ``host`` is the address that it listens on. ``origins`` are the addresses of proxies and of
    other sites' pages that it admits, as in ``https://example.org``; ``*`` admits all pages.
    """

    def __init__(
        self, token: str, learn: bool = False, host: str = "127.0.0.1", origins: Iterable[str] = ()
    ) -> None:
        self.token, self.learn = token, learn
        self.origins = frozenset(map(_origin, origins))
        self._local = is_loopback(host)
        self._names = {"localhost", *(urlsplit(origin).hostname for origin in self.origins)}
        if not self._local:
            self._names |= {host.lower(), socket.gethostname().lower()}

    def is_token(self, given: str) -> bool:
        """In a time that says nothing of the token."""
        return secrets.compare_digest(given.encode(errors="replace"), self.token.encode())

    def require_token(self, headers: Headers) -> None:
        """As a bearer token, or as the password of basic authentication."""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).decode().partition(":")[2]
            except ValueError:
                given = ""
        if scheme.lower() not in ("basic", "bearer") or not self.is_token(given.strip()):
            raise Refusal(
                401,
                "This needs the server's token, as a bearer token or as the password of basic "
                "authentication. It is ECHOSQL_TOKEN, or was printed when the server started.",
                headers={"WWW-Authenticate": 'Basic realm="echosql", Bearer realm="echosql"'},
            )

    def require_learning(self) -> None:
        if not self.learn:
            detail = "This server changes no model. Start it with --learn to allow that."
            raise Refusal(403, detail, "Learning not allowed")

    def require_own_site(self, headers: Headers) -> None:
        """Refuse other sites' pages, whether they call this address or point a name at it."""
        host, origin = headers.get("host", "localhost").lower(), headers.get("origin")
        name = _host_name(host)
        # No other site can be reached under a bare address of this machine.
        if not (name in self._names or is_loopback(name) or (_address(name) and not self._local)):
            raise Refusal(
                403, "The Host header names another site. Admit a proxy's with --allow-origin."
            )
        if origin is None or self.origins & {origin, "*"}:
            return
        if origin.lower().partition("://")[2] != host:
            raise Refusal(
                403, "The request comes from another site's page. Admit it with --allow-origin."
            )


def _origin(given: str) -> str:
    """An address as browsers spell it in ``Origin``: no path, and no default port."""
    if given == "*":
        return given
    with suppress(ValueError):
        parts = urlsplit(given.strip())
        if parts.scheme in DEFAULT_PORTS and parts.hostname:
            name = parts.hostname.encode("idna").decode()
            port = "" if parts.port in (None, DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
            return f"{parts.scheme}://{f'[{name}]' if ':' in name else name}{port}"
    raise SettingError(f"--allow-origin takes an address like https://example.org, not {given!r}.")


@lru_cache(64)
def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


@lru_cache(64)
def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    """Whether a host's name or address can only mean this machine."""
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


class Guard:
    """Middleware that admits a request, reads its body within the limits, and answers any fault."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        body, answered = bytearray(), False

        async def replay() -> Message:
            return messages.pop() if messages else await receive()

        async def respond(message: Message) -> None:
            nonlocal answered
            if not answered:
                answered = True
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        self._requests += 1
        try:
            self._admit(Headers(scope=scope))
            if await self._read(receive, body):
                messages: list[Message] = [{"type": "http.request", "body": bytes(body)}]
                await self.app(scope, replay, respond)
        except Exception as error:
            response = await problems.answer(Request(scope), error)
            if not answered:
                await response(scope, receive, respond)
        finally:
            self._requests -= 1
            self._bytes -= len(body)

    def _admit(self, headers: Headers) -> None:
        self.access.require_own_site(headers)
        self._require_room(int(headers.get("content-length", 0)), 0)

    def _require_room(self, length: int, counted: int) -> None:
        """For a body of this length, of which so many bytes are counted already."""
        if length > MOST_BODY:
            raise Refusal(413, f"A request may have {MOST_BODY:,} bytes. Send less at a time.")
        if self._requests > MOST_REQUESTS or self._bytes + length - counted > MOST_HELD:
            raise Refusal(503, "The server is too busy. Try again shortly.", headers=RETRY)

    async def _read(self, receive: Receive, body: bytearray) -> bool:
        """False if the client left."""
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while (message := await receive())["type"] == "http.request":
                    chunk = message.get("body", b"")
                    self._require_room(len(body) + len(chunk), len(body))
                    body += chunk
                    self._bytes += len(chunk)
                    if not message.get("more_body"):
                        return True
        except TimeoutError:
            raise Refusal(408, f"The request took over {BODY_SECONDS} seconds to arrive.") from None
        return False
