"""The server as a process, with Annif's own client and with requests made from its description."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from annif_client import AnnifClient

import echosql
from echosql.errors import SettingError
from echosql.runtime.budget import Budget
from echosql.server import running
from tests.server.process import TOKEN


@pytest.mark.slow
def test_annifs_client_is_served_and_a_kill_loses_nothing(spawn, path, unseen):
    server, text = spawn(path, "--learn", token=""), unseen["text"][0].as_py()
    token = re.search(r"Token: (\S+)", "".join(server.log))[1]
    annif = AnnifClient(f"{server.address}/v1/")
    assert annif.api_info["version"] == echosql.__version__
    assert annif.projects == [annif.get_project("model")]
    results = annif.suggest("model", text, limit=3, threshold=0)
    assert [one["uri"] for one in results] == echosql.load(path).predict([text], 3)[2][0].as_py()
    assert annif.suggest_batch("model", [{"text": text}], limit=3)[0]["results"] == results
    assert annif.detect_language("the dog", ["en"])["results"][0]["language"] == "en"
    with pytest.raises(ValueError, match="Project 'other' not found"):
        annif.suggest("other", text)
    lesson = [{"text": text, "subjects": [{"uri": "c07", "label": "Topic 07"}]}]
    with pytest.raises(requests.HTTPError, match="401"):
        annif.learn("model", lesson)
    AnnifClient(f"http://anyone:{token}@127.0.0.1:{server.port}/v1/").learn("model", lesson)
    server.process.kill()
    server.wait()
    assert echosql.load(path).predict([text])["predicted"].to_pylist() == [["c07"]]
    assert list(path.parent.iterdir()) == [path]
    assert text.split()[-2] not in "".join(server.log)


@pytest.mark.slow
def test_sigterm_finishes_what_is_in_flight(spawn, path):
    server = spawn(path, "--learn")
    body = json.dumps([{"text": "late words", "subjects": [{"uri": "c07"}]}]).encode()
    head = (
        "POST /v1/projects/model/learn HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        f"Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(head.encode())
        assert b" 100 " in connection.recv(1000)
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1.5)
        connection.sendall(body)
        assert b" 204 " in connection.recv(1000)
    assert server.wait() == 0 and TOKEN not in "".join(server.log)
    assert list(path.parent.iterdir()) == [path]
    assert echosql.load(path).predict(["late words"])["predicted"].to_pylist() == [["c07"]]


def test_a_port_in_use_is_named(path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(SettingError, match="--port"),
    ):
        running.serve([path], Budget(1), port=taken.getsockname()[1])


@pytest.mark.slow
def test_the_server_keeps_to_its_own_description(spawn, path, tmp_path):
    server = spawn(path, "--learn")
    command = [
        *(Path(sys.executable), "-c", "from schemathesis.cli import schemathesis as run; run()"),
        *("run", f"{server.address}/openapi.json", "--header", f"Authorization: Bearer {TOKEN}"),
        *("--seed", "1", "--max-examples", "30", "--phases", "examples,coverage,fuzzing"),
        # Which languages, ids and labels there are is beyond a schema.
        *("--exclude-checks", "positive_data_acceptance"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert server.stop() == 0, server.log
    assert "fault" not in "".join(server.log)
