"""A linear SVM for each class, by scikit-learn's LIBLINEAR."""

import numpy as np
from sklearn.svm import LinearSVC

from tests.benchmarks.peers.linear import LinearModel, fit_vectors, target_matrix


def train(documents, targets, folder, options):
    vectors, seconds = fit_vectors(documents, folder, options)
    members = target_matrix(targets).T.tocsr()
    machines = [LinearSVC(random_state=0).fit(vectors, row.toarray()[0]) for row in members]
    weights = np.column_stack([machine.coef_[0].astype(np.float32) for machine in machines])
    biases = [machine.intercept_[0] for machine in machines]
    np.savez(folder / "model.npz", weights=weights, biases=biases)
    return seconds


class Model(LinearModel):
    def __init__(self, folder):
        super().__init__(folder)
        self.arrays = dict(np.load(folder / "model.npz"))

    def rank(self, vectors, k):
        margins = vectors @ self.arrays["weights"] + self.arrays["biases"]
        best = np.argsort(-margins, axis=1)[:, :k]
        return best.tolist(), np.take_along_axis(margins, best, axis=1).tolist()
