"""The cookbook of docs/sql.md gives the rows that it shows, in DuckDB without the package."""

import re
from contextlib import chdir
from pathlib import Path

import duckdb
import pytest

PAGE = (Path(__file__).parents[3] / "docs" / "sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### (.*?)\n.*?```sql\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("cookbook")):
        exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
        plain = duckdb.connect(config={"python_enable_replacements": False})
        return plain.execute("ATTACH 'food.duckdb' AS model (READ_ONLY); USE model")


def test_every_recipe_is_found():
    assert len(RECIPES) == PAGE.count("```sql") >= 10


@pytest.mark.parametrize("question", RECIPES)
def test_recipe(connection, question):
    shown = re.findall(r"^-- (.*)", RECIPES[question], re.MULTILINE)
    found = [" | ".join(map(str, row)) for row in connection.execute(RECIPES[question]).fetchall()]
    assert shown and found[: len(shown)] == shown
