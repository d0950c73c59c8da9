"""What only a real process shows: its imports, its pipes and its signals."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ECHOSQL = [sys.executable, "-m", "echosql"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.mark.parametrize(
    "arguments, unwanted",
    [
        (["--help"], {"duckdb", "pyarrow", "numba", "numpy", "rich"}),
        (["info", "MODEL"], {"numba", "pandas"}),
        (["sql", "MODEL", "FROM classes"], {"numba", "pandas"}),
        (["predict", "MODEL", "--text", "a"], {"pandas", "sklearn", "matplotlib"}),
    ],
)
def test_light_commands_stay_light(model, arguments, unwanted):
    arguments = [model if word == "MODEL" else word for word in arguments]
    ended = subprocess.run([sys.executable, "-v", "-m", "echosql", *arguments], check=True, **PIPES)
    loaded = {line.split("'")[1] for line in ended.stderr.splitlines() if line[:8] == "import '"}
    assert "typer" in loaded and not loaded & unwanted


@pytest.mark.slow
def test_standard_input(model):
    ended = subprocess.run([*ECHOSQL, "predict", model, "-"], input="id,text\nx,a\ny,\n", **PIPES)
    assert [json.loads(line)["id"] for line in ended.stdout.splitlines()] == ["x", "y"]
    assert ended.stderr == "Reading standard input as csv: text from 'text', ids from 'id'.\n"


def test_standard_input_is_not_overwritten(model, dev):
    with dev.open("rb") as file:
        ended = subprocess.run([*ECHOSQL, "predict", model, "-", "-o", dev], stdin=file, **PIPES)
    assert ended.returncode == 1 and "is an input" in ended.stderr


def test_a_closed_pipe_ends_it_quietly(model):
    with subprocess.Popen([*ECHOSQL, "sql", model, "FROM range(10000000)"], **PIPES) as process:
        assert process.stdout.readline() == '{"range": 0}\n'
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk(model):
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([*ECHOSQL, "info", model], **PIPES | {"stdout": full})
    assert ended.returncode == 1
    assert ended.stderr.startswith("Error: No space left") and ended.stderr.count("\n") == 1


@pytest.mark.slow
def test_ctrl_c_leaves_the_old_model_and_nothing_else(model, tmp_path):
    (target := tmp_path / "m.duckdb").write_bytes(model.read_bytes())
    command = [*ECHOSQL, "train", "-", "-o", target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **PIPES) as process:
        process.stdin.write("text,label\n" + "some words,a\n" * 200_000)  # More than a pipe holds.
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read().splitlines()[-1] == "Interrupted."
    assert list(tmp_path.iterdir()) == [target] and target.read_bytes() == model.read_bytes()


@pytest.mark.slow
def test_ctrl_c_cuts_compiled_code_short():
    endless = (
        "import hashlib; from echosql.cli.signals import stop_promptly; stop_promptly();"
        "print(flush=True); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1)"
    )
    with subprocess.Popen([sys.executable, "-c", endless], **PIPES) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        process.send_signal(signal.SIGINT)
        try:
            assert (process.wait(30), process.stderr.read()) == (130, "Interrupted.\n")
        finally:
            process.kill()
