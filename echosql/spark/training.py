"""Trains as one machine does, with another Runner."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark import SparkContext
from pyspark.sql import DataFrame

from echosql import methods
from echosql.api import build, inputs
from echosql.api.keywords import PathLike
from echosql.api.model import Model
from echosql.errors import SettingError
from echosql.runtime.budget import Budget
from echosql.spark.frames import Rows
from echosql.spark.runner import Partitions, SparkRunner
from echosql.store import opening


@dataclass(frozen=True, kw_only=True)
class _Cluster(Budget):
    """The driver's budget, with executors to call on."""

    context: SparkContext

    @property
    def runner(self) -> SparkRunner:
        return SparkRunner(
            self.threads, memory=self.memory, encoder=self.encoder, context=self.context
        )


def train(
    frame: DataFrame,
    path: PathLike,
    *,
    method: str = methods.DEFAULT,
    hierarchy: object = None,
    names: object = None,
    settings: Mapping[str, object] | None = None,
    encoder: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    **options: object,
) -> Model:
    """As ``echosql.train``, and to the same model, which is written on the driver's disk.

    The executors tokenise, sum the connections and leave each document out. The rest is done on
    the driver, to which ``threads`` and ``memory_limit`` apply.
    """
    if methods.family(method) != "echo":
        raise SettingError(
            f"The {method} method does not train on Spark. Give frame.toArrow() to "
            "echosql.train: its model can then classify a DataFrame."
        )
    budget, target = Budget.of(threads, memory_limit, encoder), opening.locate(path)
    options = {**(settings or {}), **options}
    rows = Rows.of(frame, "train", inputs.split(options)[0])
    documents = Partitions(rows, unlabelled=names is not None)
    cluster = _Cluster(
        budget.threads, budget.memory, budget.encoder, context=frame.sparkSession.sparkContext
    )
    build.train(documents, target, method, hierarchy, names, options, cluster, overwrite)
    return Model(target, budget)
