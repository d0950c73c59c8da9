"""The SVM and the indefinite SVM on KnowSim."""

import os
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from echosql.errors import LimitError
from echosql.learning.svm import Machines
from echosql.methods.hin import tables
from echosql.methods.hin.learners import indefinite, svm
from echosql.methods.hin.learners.learner import Learner
from echosql.methods.hin.paths.features import Features, Form
from echosql.methods.hin.paths.knowsim import KnowSim, KnowSimClassifier
from echosql.methods.hin.paths.meta_paths import MetaPath, Network, well_used
from echosql.methods.hin.paths.selection import as_set, best_paths
from echosql.methods.hin.settings import IndefiniteSettings, KnowSimSettings
from echosql.notices import warn
from echosql.runtime.budget import MB, Budget, Size
from echosql.runtime.runner import Runner
from echosql.types import Array

USUAL_COST = 3.0


def knowsim_paths(network: Network, counts: csr_array, settings: KnowSimSettings) -> list[MetaPath]:
    """D-W-D with weight 1, and the best mirrored and odd paths by Laplacian score."""

    def best(paths: list[MetaPath], wanted: int) -> list[MetaPath]:
        used = well_used(paths, counts, settings.path_documents)
        return best_paths(used, counts, wanted, settings.seed)

    paths = best(network.mirrored_paths(), settings.paths) if settings.paths else []
    paths += best(network.odd_paths(counts), settings.odd_paths) if settings.odd_paths else []
    factor = settings.path_weight
    if settings.normalise == "path" and paths:
        factor /= sum(path.weight for path in paths)
    paths = [replace(path, weight=path.weight * factor) for path in paths]
    return as_set([network.word_path(), *paths], counts, settings)


def _installed_memory() -> int | None:
    """The machine's memory in bytes, where the system tells."""
    if not hasattr(os, "sysconf"):
        return None
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class KnowSimLearner[S: KnowSimSettings](Learner[S]):
    """An SVM for each class, on the KnowSim of every pair of labelled documents."""

    most_documents: ClassVar[int] = 20_000
    matrices: ClassVar[float] = 1.3
    """How many matrices of documents × documents are held at once."""
    most_in_folds = 3_000

    @classmethod
    def admit(cls, n_documents: int, runner: Runner) -> None:
        job = f"The kernel matrix of {n_documents:,} documents or more"
        if n_documents > cls.most_documents:
            raise LimitError(
                f"{job} is too large: this method takes at most {cls.most_documents:,} labelled "
                "documents. Use --method hin, which needs no such matrix."
            )
        needed, memory = cls._kernel_bytes(n_documents), _installed_memory()
        if memory and not Budget(runner.threads, memory).allows(needed):
            raise LimitError(
                f"{job} needs about {needed // MB + 1:,}MB, too much for this machine's "
                f"{memory // MB:,}MB. Use --method hin."
            )

    @classmethod
    def _kernel_bytes(cls, n_documents: int) -> int:
        return int(8 * cls.matrices * n_documents**2)

    @classmethod
    def memory(cls, size: Size, settings: S) -> int:
        coefficients = 30 * size.documents * size.classes
        return 100 * size.entries + cls._kernel_bytes(size.documents) + coefficients

    def find_features(self, network: Network, background: csr_array) -> None:
        counts, size = self.counts, self.counts.shape[0]
        paths = knowsim_paths(network, counts, self.settings)
        self.features = Features.of(paths, counts, Form.of(self.settings))
        similarity = KnowSim(self.features, counts)
        self.kernel = np.empty((size, size))

        def fill(start: int, stop: int) -> None:
            self.kernel[start:stop] = similarity(counts[start:stop])

        self.runner.spans(fill, size, "Computing KnowSim", 256)

    def candidates(self) -> dict[str, tuple[float, ...]]:
        return {"cost": (USUAL_COST, 1.0, 10.0, 0.3)}

    def trainer(self, kernel: Array, settings: S) -> svm.Trainer:
        """What trains one class's machine on a documents × documents kernel."""
        return svm.kernel_svm(kernel, settings.cost or USUAL_COST)

    def _machines(self, kernel: Array, targets: Array, settings: S) -> Machines:
        train = self.trainer(kernel, settings)
        return svm.one_against_rest(train, targets, len(kernel), self.runner.threads)

    def trial(self, settings: S, rows: Array, others: Array) -> Array:
        kernel = self.kernel[np.ix_(rows, rows)]
        weights, biases = self._machines(kernel, self.targets[rows], settings)
        decisions: Array = self.kernel[np.ix_(others, rows)] @ weights + biases
        return decisions

    def finish(self, settings: S) -> tuple[KnowSimClassifier, Array]:
        weights, biases = self._machines(self.kernel, self.targets, settings)
        support = np.flatnonzero(weights.any(axis=1))
        counts = tables.scale_columns(self.counts[support], np.diff(self.features.back.indptr) > 0)
        counts.eliminate_zeros()
        kernel = KnowSim(self.features, counts)
        return KnowSimClassifier(kernel, csr_array(weights[support].T)), biases


class IndefiniteLearner(KnowSimLearner[IndefiniteSettings]):
    """The same with Luss and d'Aspremont's SVM, which allows the kernel to be indefinite."""

    most_documents = 10_000
    matrices = 5.0
    most_in_folds = 750

    def trainer(self, kernel: Array, settings: IndefiniteSettings) -> svm.Trainer:
        spectrum = indefinite.prepared(kernel)
        self.unconverged = 0

        def train(signs: Array) -> svm.Machine:
            problem = indefinite.Problem(spectrum, signs, settings.cost or USUAL_COST, settings.rho)
            solution = indefinite.solve(problem, settings.solver)
            self.unconverged += not solution.converged
            return solution.coefficients, solution.bias

        return train

    def finish(self, settings: IndefiniteSettings) -> tuple[KnowSimClassifier, Array]:
        finished = super().finish(settings)
        if self.unconverged:
            warn(
                f"The solver stopped short of the optimum for {self.unconverged:,} classes. "
                "Lower --set cost=, or raise --set rho=."
            )
        return finished
