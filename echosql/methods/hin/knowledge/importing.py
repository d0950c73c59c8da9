"""Imports a knowledge base, into memory or into a file of its own that many models can use."""

import secrets
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa

from echosql.corpus import writer
from echosql.corpus.tokens import Tokeniser
from echosql.errors import InputError, ModelError, SettingError
from echosql.formats.rdf import is_rdf
from echosql.methods.hin.knowledge import aliases, dumps, four_tables
from echosql.notices import progress
from echosql.runtime.budget import MB, PROGRAM, Budget
from echosql.runtime.runner import Runner
from echosql.store import atomic, file, opening, temporary
from echosql.store.steps import Store, columns_of

FORMAT = "1"
"""Changes with the file's tables, and with the way that aliases become keys. The bundled WordNet
must then be derived again, by ``data/derive_wordnet.py``."""
TABLES = ("base_facts", "entities", "aliases", "types", "triples", "relation_names")
MOST_DOMAINS = 100
ALIASES_AT_ONCE = 100_000
USUAL_MEMORY = 3_500 * MB
"""What an import keeps to if the user sets no limit. DuckDB spills the rest to the disk."""
BUFFERS = 500 * MB
"""For the text that is being parsed, on two threads."""
SWEEPER = """import pathlib, sys
sys.stdin.read()
from echosql.store.file import sweep
sweep(pathlib.Path(sys.argv[1]))"""


def fill(
    base: Store, sources: Sequence[Path], language: str, tokeniser: Tokeniser, budget: Budget
) -> dict[str, int]:
    """Import tables, RDF files and folders of either into an empty database.

    Returns how many ``entities``, ``aliases`` and ``triples`` it has, and the ``bad_lines``.
    """
    runner = Runner(min(budget.threads, 2))  # More would only wait for DuckDB, holding memory.
    base.run("hin/base/schema")
    files = [file for source in sources for file in _files(source)]
    rdf = [file for file in files if not four_tables.is_table(file)]
    for table in filter(four_tables.is_table, files):
        four_tables.read(table, base)
    base.run("hin/base/from_tables")
    bad = sum(dumps.read(path, base, language, runner) for path in rdf)
    if rdf:
        base.run("hin/base/from_rdf", most_domains=MOST_DOMAINS)
    _add_aliases(base, tokeniser, runner)
    counts: dict[str, int] = base.query("hin/base/size").to_pylist()[0]
    if not counts["aliases"]:
        raise InputError(
            f"The knowledge base '{sources[0]}' has no name or alias that text could match. It "
            "needs an entities or aliases table or, in RDF, labels in the language given by "
            "--language."
        )
    return counts | {"bad_lines": bad}


def _files(source: Path) -> list[Path]:
    """A file itself; or a folder's tables or, if it has none, its RDF files."""
    if not source.is_dir():
        return [source]
    files = sorted(source.iterdir())
    tables = [file for file in files if four_tables.table_of(file)]
    for name, count in Counter(map(four_tables.table_of, tables)).items():
        if count > 1:
            raise InputError(f"Several files of {source} hold {name}. Keep one of them.")
    return tables or list(filter(is_rdf, files))


def _add_aliases(base: Store, tokeniser: Tokeniser, runner: Runner) -> None:
    habits = aliases.Habits(**base.query("hin/base/habits").to_pylist()[0])
    base.run("hin/base/written")
    total = base.select("SELECT count(*) FROM written")[0][0].as_py()

    def keyed(first: int) -> pa.Table:
        span = "FROM written WHERE rowid >= $first AND rowid < $stop"
        some = base.select(span, first=first, stop=first + ALIASES_AT_ONCE)
        return aliases.usable(some, habits, tokeniser)

    with progress("Indexing aliases", total) as advance:
        for rows in runner.map(keyed, range(0, total, ALIASES_AT_ONCE)):
            base.insert("aliases", **columns_of(rows))
            advance(ALIASES_AT_ONCE)


@contextmanager
def _writing(path: Path, budget: Budget) -> Iterator[Store]:
    with closing(opening.writable(path, budget)) as base:
        base.execute("USE model")
        yield base


@contextmanager
def scratch(budget: Budget) -> Iterator[Store]:
    """An empty database that is gone once the body ends."""
    with temporary.Folder() as folder, _writing(folder.path / "base.duckdb", budget) as base:
        yield base


@contextmanager
def _swept_if_killed(path: Path) -> Iterator[None]:
    """An import's folder can take hundreds of gigabytes, so a second process waits to remove it.
    Its input ends when this one dies, by whatever signal."""
    command = [sys.executable, "-P", "-c", SWEEPER, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as sweeper:
        try:
            yield
        finally:
            sweeper.kill()


def write(sources: Sequence[Path], path: Path, language: str, budget: Budget) -> dict[str, int]:
    """As ``fill``, into a file that appears at ``path`` only once it is whole."""
    budget.require(BUFFERS + 200 * MB, "Importing a knowledge base")
    with _swept_if_killed(path), file.locked(path):
        if path.exists() and not (path.is_file() and path.stat().st_size == 0):
            try:
                attach(path, Budget(1), any_format=True).close()
            except SettingError:
                raise ModelError(
                    f"{path} exists and is not a knowledge base, so it stays. Give another path."
                ) from None
        # The lock's release removes this folder, and with it whatever a killed import left.
        shutil.rmtree(folder := opening.scratch_of(path), ignore_errors=True)
        folder.mkdir(mode=0o700)
        with _writing(written := folder / "base.duckdb", budget) as base:
            room = 0.8 * ((budget.memory or USUAL_MEMORY) - PROGRAM - BUFFERS)
            base.execute(f"SET memory_limit = '{int(room)}B'; SET preserve_insertion_order = false")
            counts = fill(base, sources, language, Tokeniser(writer.characters()), budget)
            base.run(
                "hin/base/facts",
                format=FORMAT,
                fingerprint=secrets.token_hex(16),
                language=language,
            )
            base.execute("CHECKPOINT model")
        if path.exists():
            atomic.inherit(written, path)
        atomic.install(written, path)
    return counts


def attach(path: Path, budget: Budget, any_format: bool = False) -> Store:
    """A file that ``write`` made, for reading. Only its tables are used, never its views."""
    foreign = SettingError(f"{path} is not a knowledge base. Give a file made by 'echosql kb'.")
    if not opening.is_database(path):
        raise foreign
    base = Store(opening.attach(opening.locate(path), budget))
    try:
        held = base.select("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main'")
        if not set(held[0].to_pylist()) >= set(TABLES):
            raise foreign
        base.execute(";".join(f"CREATE VIEW {name} AS FROM model.main.{name}" for name in TABLES))
        if fact(base, "format") != FORMAT and not any_format:
            raise SettingError(f"{path} is from another release. Import it again by 'echosql kb'.")
    except BaseException:
        base.close()
        raise
    return base


def fact(base: Store, name: str) -> str | None:
    """A file's ``format``, its ``language``, or the ``fingerprint`` that no other file has."""
    found: str | None = base.select(
        "SELECT min(value) FROM base_facts WHERE name = $name", name=name
    )[0][0].as_py()
    return found
