"""A client that costs little, so that a server on the same cores is what gets measured."""

import asyncio
import json
import re
import time
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import uvloop

from tests.server.process import TOKEN

LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Timing(NamedTuple):
    rate: float
    """Requests a second."""
    latencies: np.ndarray
    """In milliseconds."""

    def __str__(self):
        median, high = np.percentile(self.latencies, [50, 99])
        return f"{self.rate:,.0f}/s, median {median:.1f} ms, 99th percentile {high:.1f} ms"


def _post(project, route, kind, body):
    head = (
        f"POST /v1/projects/{project}/{route} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {TOKEN}\r\n"
        f"Content-Type: application/{kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def suggest(project, text):
    return _post(project, "suggest", "x-www-form-urlencoded", urlencode({"text": text}).encode())


def suggest_batch(project, texts):
    documents = [{"text": text} for text in texts]
    return _post(project, "suggest-batch", "json", json.dumps({"documents": documents}).encode())


def learn(project, text, labels):
    documents = [{"text": text, "subjects": [{"uri": label} for label in labels]}]
    return _post(project, "learn", "json", json.dumps(documents).encode())


async def answers(port, requests):
    """Each request's status and body, over one connection to a server on loopback."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        for request in requests:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length = LENGTH.search(head)
            yield int(head[9:12]), await reader.readexactly(int(length[1]) if length else 0)
    finally:
        writer.close()


def run(port, requests, clients=1, seconds=float("inf")):
    """Send the requests, or as many as time allows, from clients that each await their answer."""
    requests, latencies, start = iter(requests), [], time.perf_counter()

    async def client():
        last = time.perf_counter()
        async for status, body in answers(port, requests):
            assert status < 300, (status, body)
            latencies.append(-last + (last := time.perf_counter()))
            if last - start > seconds:
                break

    async def together():
        await asyncio.gather(*(client() for _ in range(clients)))

    uvloop.run(together())
    return Timing(len(latencies) / (time.perf_counter() - start), 1000 * np.array(latencies))
