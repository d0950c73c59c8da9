"""The indefinite SVM's inner problem by the book: one eigendecomposition for every α."""

import numpy as np


class DenseSpectrum:
    def __init__(self, matrix):
        self.matrix = matrix

    def _decomposed(self, v, rho):
        return np.linalg.eigh(self.matrix + np.outer(v, v) / (4 * rho))

    def proxy(self, v, rho):
        values, vectors = self._decomposed(v, rho)
        negative = vectors[:, values < 0]
        proxy = self.matrix + np.outer(v, v) / (4 * rho)
        proxy -= (negative * values[values < 0]) @ negative.T
        return rho * ((proxy - self.matrix) ** 2).sum() - v @ proxy @ v / 2, proxy @ v

    def positive_part(self, v, rho):
        values, vectors = self._decomposed(v, rho)
        negative = vectors[:, values < -1e-9]
        return v - negative @ (v @ negative)
