import json
import sys
from dataclasses import dataclass

import pyarrow.parquet as pq
import pytest

from echosql.cli.app import run


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def error(self):
        """The one message of a failure."""
        assert self.status != 0 and not self.out
        assert self.err.count("Error: ") == 1 and "A fault in" not in self.err, self.err
        return self.err[self.err.index("Error: ") :]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder, into a pipe or on a terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("TERM", "dumb")

    def command(*arguments, terminal=False):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        return Ended(run(list(map(str, arguments))), *capsys.readouterr())

    return command


@pytest.fixture
def model(trained):
    """The shared model of the default method, which no test may change."""
    return trained().path


@pytest.fixture
def dev(unseen, tmp_path):
    pq.write_table(unseen, tmp_path / "dev.parquet")
    return tmp_path / "dev.parquet"
