"""``echosql review`` as a process, and a browser to work in it."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

TOKEN = "the-token"
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextmanager
def reviewing(*arguments, port=0):
    """Yields the process and the link that it printed. The process is killed afterwards."""
    command = [sys.executable, "-m", "echosql", "review", *map(str, arguments), "--port", str(port)]
    environment = os.environ | {"ECHOSQL_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            link = process.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:"), "The app did not start."
            yield process, link
        finally:
            process.kill()


@contextmanager
def browser(**options):
    """A context of the ``chromium`` that is on the path."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        try:
            yield launched.new_context(**options)
        finally:
            launched.close()
