"""A Spark cluster of separate processes on this machine, listening on loopback only."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import psutil

QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def executors():
    """The executors' JVMs that this process has started."""
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            if any(word.endswith(".CoarseGrainedExecutorBackend") for word in child.cmdline()):
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


@contextmanager
def local_cluster(folder):
    """A session with two executors of one core each. It writes under ``folder`` alone."""
    import pyspark
    from pyspark.sql import SparkSession

    # The workers write under Spark's home, so they get one of links to the installed one.
    home = Path(folder, "home")
    home.mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).with_name(part))
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    config = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(Path(folder, "warehouse")),
        "spark.driver.extraJavaOptions": QUICK_START,
        "spark.executor.extraJavaOptions": QUICK_START,
        "spark.locality.wait": "0",
        "spark.shuffle.io.maxRetries": "0",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    with mock.patch.dict(os.environ, environment):
        session = SparkSession.builder.config(map=config).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
