import gzip

import pytest

from echosql.formats.documents import read_documents
from echosql.formats.options import ReadOptions


@pytest.fixture
def file(tmp_path):
    """``file(name, content)`` writes text or bytes, gzipped if the name says so."""

    def write(name, content):
        path, data = tmp_path / name, content.encode() if isinstance(content, str) else content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write


@pytest.fixture(scope="session")
def read():
    """``read(source, **options)`` is each document's (id, labels, text or features)."""

    def rows(source, purpose="train", **options):
        stream = read_documents(source, ReadOptions(**options), purpose=purpose)
        return [
            (row["id"], row["labels"], content(row)) for part in stream for row in part.to_pylist()
        ]

    def content(row):
        if "indices" in row:
            return dict(zip(row["indices"], row["values"], strict=True))
        return row.get("text")

    return rows


@pytest.fixture(scope="session")
def documents():
    """``documents(source, **options)`` is the stream, and each of its documents as a dict."""

    def rows(source, purpose="train", **options):
        stream = read_documents(source, ReadOptions(**options), purpose=purpose)
        return stream, [row for batch in stream for row in batch.to_pylist()]

    return rows


@pytest.fixture(scope="session")
def labels(read):
    """``labels(source, **options)`` is each document's labels."""
    return lambda *given, **options: [found for _, found, _ in read(*given, **options)]
