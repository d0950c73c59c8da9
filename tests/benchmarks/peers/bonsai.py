"""Omikuji with the settings that its authors give for Bonsai: a wide, shallow forest."""

from itertools import pairwise

import omikuji

from tests.benchmarks.peers.inputs import THREADS
from tests.benchmarks.peers.linear import LinearModel, fit_vectors


def feature_pairs(vectors):
    for start, end in pairwise(vectors.indptr.tolist()):
        indices, values = vectors.indices[start:end], vectors.data[start:end]
        yield list(zip(indices.tolist(), values.tolist(), strict=True))


def train(documents, targets, folder, options):
    vectors, seconds = fit_vectors(documents, folder, options)
    file = folder / "train.txt"
    with file.open("w") as lines:
        print(*vectors.shape, max(map(max, targets)) + 1, file=lines)
        for own, pairs in zip(targets, feature_pairs(vectors), strict=True):
            features = " ".join(f"{index}:{value:.5g}" for index, value in pairs)
            print(f"{','.join(map(str, own))} {features}".rstrip(), file=lines)
    settings = omikuji.Model.default_hyper_param()
    settings.cluster_balanced, settings.cluster_k, settings.max_depth = False, 100, 3
    omikuji.Model.train_on_data(str(file), settings, THREADS).save(str(folder / "model"))
    file.unlink()
    return seconds


class Model(LinearModel):
    def __init__(self, folder):
        super().__init__(folder)
        self.model = omikuji.Model.load(str(folder / "model"))
        # As Omikuji's own command line does before it predicts.
        self.model.densify_weights(0.1)

    def rank(self, vectors, k):
        best = [self.model.predict(pairs, top_k=k) for pairs in feature_pairs(vectors)]
        return [[pair[0] for pair in row] for row in best], [
            [pair[1] for pair in row] for row in best
        ]
