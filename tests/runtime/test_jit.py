import os
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from echosql.runtime import warmup

SCRIPT = """
import sys
import numpy as np
from echosql.runtime.jit import kernel

@kernel
def doubled(values):
    out = np.empty(len(values))
    for at in range(len(values)):
        out[at] = 2 * values[at]
    return out

for kind in sys.argv[1:]:
    print(doubled(np.ones(2, kind)).sum(), "numba.np.arraymath" in sys.modules)
"""


@pytest.mark.slow
def test_a_cached_kernel_loads_without_the_compiler_which_a_miss_then_brings(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(*kinds):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, tmp_path / "script.py", *kinds]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    assert run("float64") == ["4.0 True"]
    assert run("float64", "int32") == ["4.0 False", "4.0 True"]


@pytest.mark.slow
def test_with_a_numba_that_was_never_tried_a_kernel_is_still_cached(tmp_path):
    untried = "from echosql.runtime import shortcuts; shortcuts.USABLE = False"
    report = "print(sum(doubled.stats.cache_hits.values()), 'compile' in vars(doubled))"
    (tmp_path / "script.py").write_text(untried + SCRIPT + report)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "script.py", "float64"]
    runs = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert runs == ["4.0 True\n0 False\n", "4.0 True\n1 False\n"]


@pytest.mark.slow
def test_a_cache_that_names_a_module_since_removed_is_compiled_again(tmp_path):
    script = """
from echosql.runtime.jit import kernel
from {0} import Pair

@kernel
def total(pair):
    return pair[0] + pair[1]

print(total(Pair(1, 2)))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for name in ("older", "newer"):
        module = tmp_path / f"{name}.py"
        module.write_text("from collections import namedtuple\nPair = namedtuple('Pair', 'a b')")
        (tmp_path / "script.py").write_text(script.format(name))
        command = [sys.executable, tmp_path / "script.py"]
        assert subprocess.check_output(command, env=environment, text=True) == "3\n"
        module.unlink()


@pytest.mark.slow
def test_the_kernels_listed_for_the_first_run_exist():
    """If not, run data/derive_kernels.py."""
    listed = warmup.signatures("ranked")
    assert listed
    for name, arguments in listed:
        assert resolve_name(name).py_func.__code__.co_argcount == len(arguments), name
