import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"


@pytest.mark.slow
def test_the_examples_of_the_manual_run_in_order(tmp_path):
    page = PAGE.read_text("utf-8")
    (tmp_path / "news.csv").write_text(re.findall(r"```csv\n(.*?)```", page, re.DOTALL)[0])
    examples = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    examples.remove("echosql demo\n")  # Another test runs it, on a slice of its corpus.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", "".join(examples)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
