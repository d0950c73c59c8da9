"""Projects sparse rows on axes whose loadings are held in 8 bits."""

import numpy as np

from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def project(
    matrix: tuple[Array, Array, Array], rows: Array, steps: Array, loadings: Array, out: Array
) -> None:
    """Add ``matrix`` times the loadings to ``out`` (documents × axes), each row in one order.

    Feature f has the loadings ``steps[rows[f]] * loadings[rows[f]]``. It has none if
    ``rows[f]`` is -1, or if it is past the end of ``rows``.
    """
    offsets, features, values = matrix
    for document in range(len(out)):
        for at in range(offsets[document], offsets[document + 1]):
            row = rows[features[at]] if features[at] < len(rows) else -1
            if row >= 0:
                weight = values[at] * steps[row]
                for axis in range(np.uint64(loadings.shape[1])):
                    out[document, axis] += weight * loadings[row, axis]
