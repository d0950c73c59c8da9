"""Installs a peer and times its steps, each as a whole process.

For another benchmark::

    result = run_peer("pecos", train_file, dev_file, model_folder, work, label_column="rvk")
    result["train"]["seconds"], result["predict"]["vectorise"], result["one"]["call"]
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
PEERS_PYTHON = "python3.11"
"""PECOS has no build for a later one."""
STEPS = ("train", "predict", "one")

PEERS = {
    # name: its module in this folder, and the arguments of each `pip install`
    "pecos": (
        "xr_linear",
        [
            ["numpy<2", "scipy<1.14", "scikit-learn", "setuptools", "pyarrow<21"],
            # XR-Linear needs none of the neural models' dependencies.
            ["--no-deps", "libpecos==1.2.8"],
        ],
    ),
    "omikuji": ("bonsai", [["omikuji==0.5.2", "scikit-learn", "pyarrow"]]),
    "fasttext": ("fast_text", [["fasttext-community==0.11.9", "pyarrow"]]),
    "svm": ("one_vs_rest", [["scikit-learn", "pyarrow"]]),
}


def install(peer, work):
    """The interpreter of the peer's own environment, which is made if need be."""
    folder = Path(work).resolve() / peer
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        subprocess.run([PEERS_PYTHON, "-m", "venv", "--clear", folder], check=True)
        for arguments in PEERS[peer][1]:
            subprocess.run([python, "-m", "pip", "install", "-q", *arguments], check=True)
        done.touch()
    return python


def timed(command, log):
    """Wall time and peak memory of a process, from its start to its end."""
    stopwatch = [sys.executable, "-m", "tests.benchmarks.peers.stopwatch", log, *command]
    finished = subprocess.run(list(map(str, stopwatch)), cwd=ROOT, stdout=subprocess.PIPE)
    if finished.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
    return json.loads(finished.stdout)


def run_step(python, module, step, folder, file, options=()):
    """What the worker measured of one step, with its wall time and peak memory."""
    worker = [python, "-m", "tests.benchmarks.peers.worker", module]
    measured = timed(
        [*worker, step, folder, Path(file).resolve(), *options], folder / f"{step}.log"
    )
    inside = json.loads((folder / f"{step}.json").read_text())
    return inside if step == "one" else measured | inside


def run_peer(peer, train, dev, folder, work, *, label_column="labels", steps=STEPS, options=()):
    """Each step's measurements. The rankings are left in ``folder / "predictions.parquet"``."""
    python, folder = install(peer, work), Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--label-column", label_column, *options]
    return {
        step: run_step(
            python, PEERS[peer][0], step, folder, train if step == "train" else dev, options
        )
        for step in steps
    }
