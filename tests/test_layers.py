"""Imports point one way, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import echosql

LAYERS = [
    ["__main__"],
    ["cli", "__init__"],
    ["estimator", "server", "spark"],
    ["api"],
    ["display"],
    ["analysis"],
    ["corrections"],
    ["methods"],
    ["learning"],
    ["corpus"],
    ["formats"],
    ["store"],
    ["kernels"],
    ["runtime"],
    ["taxonomy"],
    ["types"],
    ["settings", "notices", "resources"],
    ["errors"],
]
DEPTHS = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(echosql.__file__).parent


def imports():
    """Each module of the package with each that it imports, as tuples of names."""
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    top, *imported = (prefix + alias.name).split(".")
                    if top == "echosql":
                        known = imported and imported[0] in DEPTHS
                        importer = path.relative_to(PACKAGE).with_suffix("").parts
                        yield importer, tuple(imported) if known else ("__init__",)


@pytest.mark.slow
def test_a_layer_imports_only_from_those_beneath_it():
    upward = [
        (importer, imported)
        for importer, imported in imports()
        if importer[0] != imported[0]
        and DEPTHS[imported[0]] <= DEPTHS[importer[0]]
        and (importer[0], imported[0]) not in {("cli", "__init__"), ("server", "__init__")}
        and (importer, imported[0]) != (("api", "model"), "server")  # Each command is a method.
    ]
    assert upward == []


@pytest.mark.slow
def test_the_families_of_methods_are_imported_by_name_alone():
    families = [("methods", "echo"), ("methods", "hin")]
    outside = {importer for importer, it in imports() if importer[:2] != it[:2] in families}
    assert outside == {("api", "knowledge")}  # `kb` is the HIN methods' own command.


def loaded_by(*commands):
    """The modules that a new process has imported once it has run some commands."""
    script = (
        "import sys; from echosql.cli.app import run\n"
        f"assert not any([run(command) for command in {commands!r}])\n"
        "print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_heavy_library():
    assert not loaded_by(["--help"], ["train", "--help"]) & {"duckdb", "pyarrow", "numpy", "numba"}


@pytest.mark.slow
def test_info_and_sql_load_no_compiler(trained):
    path = str(trained().path)
    loaded = loaded_by(["info", path], ["sql", path, "FROM classes"])
    assert "duckdb" in loaded and not loaded & {"numba", "pandas", "scipy"}


@pytest.mark.slow
def test_predicting_with_compiled_kernels_loads_only_what_it_needs(trained):
    trained().predict(["text", "more text"])
    loaded = loaded_by(["predict", str(trained().path), "--text", "text"])
    unwanted = {"pandas", "sklearn", "matplotlib", "scipy.linalg", "numba.np.arraymath"}
    assert "numba" in loaded and not loaded & unwanted
