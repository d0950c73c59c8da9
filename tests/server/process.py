"""``echosql serve`` as a process, on a free loopback port."""

import os
import re
import subprocess
import sys
import threading

import httpx2

TOKEN = "the-token"


class Server:
    """Ready once it is made. ``log`` has the lines of its standard error."""

    def __init__(self, *arguments, token=TOKEN, **options):
        command = [sys.executable, "-m", "echosql", "serve", *map(str, arguments), "--port", "0"]
        self.process = subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"ECHOSQL_TOKEN": token},
            **options,
        )
        self.log = []
        for line in self.process.stderr:
            self.log.append(line)
            if found := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                break
        else:
            raise AssertionError(f"The server did not start: {''.join(self.log)}")
        self.address, self.port = found[0], int(found[1])
        self.client = httpx2.Client(
            base_url=self.address, auth=("", token), timeout=120, trust_env=False
        )
        self._reading = threading.Thread(target=self.log.extend, args=[self.process.stderr])
        self._reading.start()

    def wait(self):
        """The exit status, once ``log`` is whole."""
        status = self.process.wait(120)
        self._reading.join()
        return status

    def stop(self):
        self.process.terminate()
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.wait()
        self.client.close()
        self.process.stderr.close()
