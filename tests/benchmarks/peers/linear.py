"""What the linear peers share: sublinear tf-idf, by scikit-learn."""

import pickle
import time

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline


def fit_vectors(documents, folder, options):
    """The training documents' vectors, and the seconds that they took."""
    start = time.perf_counter()
    if isinstance(documents[0], dict):
        counts = DictVectorizer(dtype=np.float32)
        vectoriser = make_pipeline(counts, TfidfTransformer(sublinear_tf=True))
    else:
        analyzer = str.split if options.tokenised else "word"
        vectoriser = TfidfVectorizer(analyzer=analyzer, sublinear_tf=True, dtype=np.float32)
    vectors = narrowed(vectoriser.fit_transform(documents))
    (folder / "vectoriser.pickle").write_bytes(pickle.dumps(vectoriser))
    return vectors, time.perf_counter() - start


def narrowed(vectors):
    """With sorted 32-bit indices, which the peers' native code needs."""
    vectors.sort_indices()
    vectors.indices = vectors.indices.astype(np.int32, copy=False)
    vectors.indptr = vectors.indptr.astype(np.int32, copy=False)
    return vectors


def target_matrix(targets):
    columns = np.fromiter((number for own in targets for number in own), np.int32)
    offsets = np.cumsum([0, *map(len, targets)])
    return csr_matrix((np.ones(len(columns), np.float32), columns, offsets))


class LinearModel:
    def __init__(self, folder):
        self.vectoriser = pickle.loads((folder / "vectoriser.pickle").read_bytes())

    def vectorise(self, documents):
        return narrowed(self.vectoriser.transform(documents))
