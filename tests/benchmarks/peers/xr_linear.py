"""PECOS XR-Linear with its defaults: a tree of PIFA label vectors, and a beam of 10."""

from itertools import pairwise

from pecos.xmc import Indexer, LabelEmbeddingFactory
from pecos.xmc.xlinear.model import XLinearModel

from tests.benchmarks.peers.inputs import THREADS
from tests.benchmarks.peers.linear import LinearModel, fit_vectors, target_matrix


def train(documents, targets, folder, options):
    vectors, seconds = fit_vectors(documents, folder, options)
    matrix = target_matrix(targets)
    label_vectors = LabelEmbeddingFactory.create(matrix, vectors, method="pifa", threads=THREADS)
    tree = Indexer.gen(label_vectors, indexer_type="hierarchicalkmeans", threads=THREADS)
    XLinearModel.train(vectors, matrix, C=tree, threads=THREADS).save(str(folder / "model"))
    return seconds


class Model(LinearModel):
    def __init__(self, folder):
        super().__init__(folder)
        self.model = XLinearModel.load(str(folder / "model"), is_predict_only=True)

    def rank(self, vectors, k):
        threads = min(THREADS, vectors.shape[0])
        best = self.model.predict(vectors, only_topk=k, threads=threads)
        classes, scores = best.indices.tolist(), best.data.tolist()
        rows = [slice(*ends) for ends in pairwise(best.indptr.tolist())]
        return [classes[row] for row in rows], [scores[row] for row in rows]
