"""The models that release 0.1.0 wrote, and what it predicted with them."""

import json
import tarfile
from functools import cache
from pathlib import Path

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "format1.tar.zst"
METHODS = ["ranked", "classic", "hin", "link-nb", "link-svm", "knowsim-svm", "indefinite-svm"]
FULL = [*METHODS, "ranked-taxonomy", "features", "learned"]
EXPORTS = [f"{name}-export" for name in [*METHODS, "ranked-taxonomy"]]


@cache
def _members():
    with tarfile.open(ARCHIVE) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def content(name):
    return _members()[name]


@cache
def expected():
    return json.loads(content("expected.json"))


def unpacked(name, folder):
    (path := folder / f"{name}.duckdb").write_bytes(content(path.name))
    return path


def inputs(name):
    """What a model was asked to classify, and the true labels of each document."""
    kind = expected()["models"][name]["inputs"]
    documents = expected()["documents"][kind]
    texts, labels = ([row[column] for row in documents] for column in ("text", "labels"))
    if kind != "features":
        return texts, labels
    from sklearn.feature_extraction.text import CountVectorizer

    return (CountVectorizer(vocabulary=expected()["vocabulary"]).transform(texts), None), labels
