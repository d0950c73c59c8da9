"""Chooses the classic method's settings by leave-one-out precision at 1 on the training set."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.learning import folds, search
from echosql.methods.echo import connections, distributions, network, vary_p
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.network import Echoes, Network
from echosql.runtime.runner import Runner
from echosql.types import Array

Values = dict[str, float]

PAPER: Values = {"pm": 60.0, "pa": 20.0, "p": 1.0, "cn": 2.0, "cl": 0.2}
LADDERS = {
    "p": (0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6, 1.8, 2.0),
    "pa": (1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 640.0),
    "pm": (1.0, 3.75, 7.5, 15.0, 30.0, 60.0, 120.0, 240.0, 480.0, 960.0),
}
"""Each trial of these takes a pass over the corpus, so they are climbed a rung at a time."""
COEFFICIENTS = {"cn": (2.0, 1.0, 4.0, 0.5, 8.0, 0.25, 0.1), "cl": (0.2, 0.1, 0.5, 0.05, 1.0, 0.0)}
"""These cost next to nothing, so every pair is tried. A tie goes to the earlier."""
SAMPLE = 20_000
CONTENDERS = 50


class Trials:
    """Counts the documents of a seeded sample that get a right class first when left out."""

    def __init__(
        self,
        corpus: Corpus,
        given: Mapping[str, float],
        best_n: int | None,
        seed: int,
        runner: Runner,
    ) -> None:
        """The ``given`` values stay as they are. ``best_n`` is None without calibration."""
        self.corpus, self.given, self.best_n, self.runner = corpus, given, best_n, runner
        drawn = np.random.default_rng(seed).permutation(len(corpus.documents))[:SAMPLE]
        self.numbers = np.sort(drawn).astype(np.int32)
        self.sample = blocks.take(corpus.documents, self.numbers)
        self._held: dict[float, Network] = {}
        self._sizes: Array | None = None

    def _network(self, pm: float) -> Network:
        if pm not in self._held:
            self._held.clear()
            corpus, runner = self.corpus, self.runner
            asked = corpus.documents, network.memberships(corpus.documents, pm), runner
            if self._sizes is None:  # Which connections there are does not depend on pm.
                self._sizes = network.term_sizes(corpus, connections.summed(*asked))
            net = Network.of_parts(corpus, self._sizes, connections.summed(*asked), runner)
            del asked
            self._held[pm] = net.tiled()
        return self._held[pm]

    def _best(self, values: Values, p: float | Array, k: int) -> Echoes:
        net = self._network(values["pm"]).with_p(p)

        def score(start: int, stop: int) -> Echoes:
            block = blocks.cut(self.sample, start, stop)
            return net.echo(network.left_out(block, values["pm"], values["pa"]), min(k, len(net.p)))

        parts = self.runner.spans(score, len(self.sample), "Trying settings")
        return Echoes(*map(np.concatenate, zip(*parts, strict=True)))

    def _is_right(self, classes: Array) -> Array:
        return folds.hits(self.sample.labelled, classes)

    def _counts(self, values: Values, p: float | Array, best_n: int, found: Echoes) -> Array:
        """nb, bs and bl for the classes found, in the distributions that these values make."""
        documents, net = self.corpus.documents, self._network(values["pm"]).with_p(p)
        entries = distributions.leave_one_out(
            net,
            documents,
            np.arange(len(documents), dtype=np.int32),
            lambda block, _: network.left_out(block, values["pm"], values["pa"]),
            best_n,
            self.runner,
        )
        scores = Distributions.of(entries, len(net.p))
        n, k = found.classes.shape
        asked = (
            np.arange(n + 1) * k,
            np.maximum(found.classes, 0).ravel(),
            found.values[..., 2].ravel(),
        )
        counts = distributions.calibrate(
            scores.calibration(1, 1), *asked, scores.by_document(self.numbers)(self.numbers)
        )
        return counts.T[:3].reshape(3, n, k)

    def run(self, values: Values, exponents: Array | None = None) -> tuple[int, Values]:
        """The hits with these values, and the values with the cn and cl that get the most."""
        p = values["p"] if exponents is None else exponents
        if self.best_n is None:
            return int(self._is_right(self._best(values, p, 1).classes).sum()), values
        found = self._best(values, p, CONTENDERS)
        right, (nb, bs, bl) = (
            self._is_right(found.classes),
            self._counts(values, p, self.best_n, found),
        )

        def hits(pair: tuple[float, ...]) -> int:
            weight = bs + pair[1] * bl
            f = np.divide(weight, pair[0] * nb + weight, out=np.ones_like(weight), where=nb > 0)
            return int(
                right[np.arange(len(right)), (found.values[..., 2] * f).argmax(axis=1)].sum()
            )

        choices = (
            [self.given[name]] if name in self.given else COEFFICIENTS[name]
            for name in COEFFICIENTS
        )
        pair = max(product(*choices), key=hits)
        return hits(pair), values | dict(zip(COEFFICIENTS, pair, strict=True))

    def climb(self) -> tuple[int, Values]:
        """From the paper's values, move each setting up, or else down, for as long as it gains."""
        runs: dict[search.Values, tuple[int, Values]] = {}

        def measure(values: search.Values) -> float:
            runs[values] = self.run(dict(values))
            return runs[values][0]

        ladders = {name: ladder for name, ladder in LADDERS.items() if name not in self.given}
        best = search.climb(measure, {**PAPER, **self.given}, ladders)
        return runs.get(best) or self.run(dict(best))

    def vary(self, hits: int, values: Values) -> tuple[Values, Array | None]:
        """An exponent for each class, if that beats the ``hits`` of one p, calibration included."""
        contest = vary_p.Contest.of(lambda p, k: self._best(values, p, k), self._is_right)
        exponents = vary_p.choose(self.corpus, contest)
        if exponents is not None:
            varied_hits, varied_values = self.run(values, exponents)
            if varied_hits > hits:
                return varied_values, exponents
        return values, None
