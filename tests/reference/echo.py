"""ECHO as the paper prints it, equation by equation, with no thought for speed.

A document is ``(words, labels)``. Leaving one out means building the network again.
"""

from collections import Counter
from dataclasses import dataclass, field


def saturation(words, slope):
    """Equations 3 and 5."""
    return {term: min(1, slope * n / len(words)) for term, n in Counter(words).items()}


def weights(sources, targets):
    """Equations 1 and 2: ``w[j][i]``, given each document's memberships on either side."""
    w = {}
    for j in {j for members in sources for j in members}:
        pairs = [(its[j], other) for its, other in zip(sources, targets, strict=True) if j in its]
        reached = {i for _, other in pairs for i in other}
        below = sum(mu for mu, _ in pairs)
        f = {i: sum(mu * other.get(i, 0) for mu, other in pairs) / below for i in reached}
        w[j] = {i: f[i] / sum(f.values()) for i in f}
    return w


class Network:
    def __init__(self, documents, pm):
        terms = [saturation(words, pm) for words, _ in documents]
        classes = [dict.fromkeys(labels, 1) for _, labels in documents]
        self.bottom_up, self.top_down = weights(terms, classes), weights(classes, terms)

    def pathways(self, words, label, pa):
        """The two factors of equation 9."""
        a = saturation(words, pa)
        return (
            sum(a[t] * self.top_down.get(label, {}).get(t, 0) for t in a),
            sum(a[t] * self.bottom_up.get(t, {}).get(label, 0) for t in a),
        )


@dataclass
class Echo:
    documents: list
    pm: float = 60
    pa: float = 20
    p: float = 1
    cn: float = 2
    cl: float = 0.2
    best_n: int = 25
    calibration: bool = True
    exponents: dict = field(default_factory=dict)
    """p by label, where it varies."""

    def __post_init__(self):
        self.labels = sorted({label for _, labels in self.documents for label in labels})
        self.network = Network(self.documents, self.pm)
        self.left_out, self.distributions = [], []
        for number, (words, own) in enumerate(self.documents):
            others = self.documents[:number] + self.documents[number + 1 :]
            echoes = self.echoes(words, Network(others, self.pm))
            best = sorted(echoes, key=lambda label: (-echoes[label], label))[: self.best_n]
            self.left_out.append(echoes)
            for label in {*best, *own}:
                self.distributions.append((label, echoes.get(label, 0), label in own, number))

    def echoes(self, words, network):
        """Equation 10 for the classes reached, rounded so that equal echoes are equal floats."""
        found = {}
        for label in self.labels:
            top_down, bottom_up = network.pathways(words, label, self.pa)
            p = self.exponents.get(label, self.p)
            if top_down > 0 and bottom_up > 0:
                found[label] = float(f"{top_down**p * bottom_up ** (2 - p):.10g}")
        return found

    def f(self, label, s, without=None):
        """Equation 6."""
        entries = [e for e in self.distributions if e[0] == label and e[3] != without]
        nb = sum(not member and score > s for _, score, member, _ in entries)
        bs = sum(member and score < s for _, score, member, _ in entries)
        bl = sum(member and score > s for _, score, member, _ in entries)
        return 1 if nb == 0 else (bs + self.cl * bl) / (self.cn * nb + bs + self.cl * bl)

    def rank(self, echoes, without=None):
        """Equations 7 and 8: (label, S), best first."""
        s = {c: e * self.f(c, e, without) if self.calibration else e for c, e in echoes.items()}
        return [(c, s[c]) for c in sorted(s, key=lambda c: (-s[c], -echoes[c], c))]

    def classify(self, words):
        return self.rank(self.echoes(words, self.network))

    def held_out(self, number):
        return self.rank(self.left_out[number], without=number)
