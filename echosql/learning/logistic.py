"""Logistic regression with a standard normal prior on its weights, by Newton's method."""

import numpy as np

from echosql.learning.svd import one_blas_thread
from echosql.types import Array

MOST_STEPS = 12
CONVERGED = 0.02
"""In nats of the log posterior."""


def maximum_a_posteriori(
    x: Array, offsets: Array, truth: Array, weights: Array, exclusive: bool, least: Array
) -> Array:
    """The most probable w, where a candidate's logit is its offset plus its row of x times w.

    ``x`` is float32 (documents, candidates, inputs); ``offsets`` and the boolean ``truth`` are
    (documents, candidates), an offset of -inf marking padding; ``weights`` has one for each
    document. If ``exclusive``, a document's candidates share a softmax with "none of these", whose
    logit is 0; otherwise each has its own sigmoid. No weight goes below its value in ``least``.
    """
    real, flat = np.isfinite(offsets), x.reshape(-1, x.shape[2])
    offsets, weights = np.where(real, offsets, -80).astype(np.float64), weights[:, None]

    def evaluate(w: Array) -> tuple[float, Array]:
        """The negative log posterior, and the probabilities."""
        logits = offsets + (flat @ w.astype(np.float32)).reshape(real.shape) * real
        if exclusive:
            top = logits.max(axis=1, keepdims=True).clip(0)
            norms = top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True) + np.exp(-top))
        else:
            norms = np.logaddexp(0, logits)
        loss = (weights * norms).sum() - (weights * truth * logits).sum() + w @ w / 2
        return float(loss), np.exp((logits - norms).clip(-30))

    w = np.zeros(x.shape[2])
    with one_blas_thread():
        loss, p = evaluate(w)
        for _ in range(MOST_STEPS):
            slope = (weights * (p - truth)).astype(np.float32).ravel() @ flat + w
            spread = np.sqrt(weights * p * (1 if exclusive else 1 - p)).astype(np.float32).ravel()
            rows = flat[spread > 3e-3] * spread[spread > 3e-3, None]
            curvature = rows.T @ rows + np.eye(len(w))
            if exclusive:
                means = ((np.sqrt(weights) * p * (p > 1e-5)).astype(np.float32)[:, None] @ x)[:, 0]
                curvature -= means.T @ means
            free, step = (w > least) | (slope < 0), np.zeros(len(w))
            step[free] = np.linalg.solve(curvature[free][:, free], slope[free])
            for length in 0.5 ** np.arange(10):
                trial_loss, trial_p = evaluate(trial := np.maximum(w - length * step, least))
                if trial_loss < loss:
                    break
            else:
                break
            gain, loss, p, w = loss - trial_loss, trial_loss, trial_p, trial
            if gain < CONVERGED:
                break
    return w
