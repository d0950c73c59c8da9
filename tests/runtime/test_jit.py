import os
import subprocess
import sys

import pytest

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
