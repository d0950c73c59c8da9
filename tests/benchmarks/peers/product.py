"""echosql's Python API, so that the code that times a peer's single call times its own too."""

import echosql


class Model:
    def __init__(self, folder):
        self.model = echosql.load(folder / "model.duckdb")

    def vectorise(self, documents):
        return documents

    def rank(self, texts, k):
        return self.model.predict(texts, k)
