import pytest

import echosql
from echosql.methods.echo.tune import PAPER

PADDING = [
    {"id": f"p{n}", "text": f"filler{n} {word}", "labels": [word]}
    for n in range(40)
    for word in [("baking", "football")[n % 2]]
]
"""Enough documents that a few changes are made without a fresh fit."""


@pytest.fixture
def small(tmp_path):
    """``small(records)`` is a quickly trained model of those and of forty others."""

    def train(records=(), name="model", **options):
        options = {"method": "classic", "settings": PAPER, "threads": 1, **options}
        return echosql.train([*records, *PADDING], tmp_path / name, **options)

    return train
