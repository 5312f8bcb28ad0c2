"""One local Spark Connect server for the whole run, on loopback only."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.servers import free_port, running

# The group keeps the tests with one xdist worker, so that only one server starts.
SPARK_MARKS = [pytest.mark.slow, pytest.mark.xdist_group("spark")]
SETTINGS = {
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "1g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.sql.catalogImplementation": "in-memory",
    # On a few rows, planning and compiling are nearly all of the time.
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


@pytest.fixture(scope="session")
def spark_url(tmp_path_factory):
    """A test that uses this carries `SPARK_MARKS`."""
    package = importlib.util.find_spec("pyspark")
    home = package and Path(package.origin).parent
    if not home or not (home / "jars").is_dir() or not shutil.which("java"):
        reason = "The Spark tests need Java 17 or later and the extra spark-server"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    folder, port = tmp_path_factory.mktemp("spark"), free_port()
    settings = {**SETTINGS, "spark.connect.grpc.binding.port": port, "spark.local.dir": folder}
    command = [home / "bin" / "spark-submit", "--master", "local[1]"]
    command += [f"--conf={name}={value}" for name, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    environment = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with running(command, port, seconds=180, cwd=folder, env=os.environ | environment):
        yield f"sc://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def spark(spark_url):
    """A session in which a test makes its tables."""
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession.builder.remote(spark_url).create()
    yield session
    session.stop()
