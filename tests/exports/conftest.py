import os

import pytest

from tests.exports import engines

SERVERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("postgres", "spark")]


@pytest.fixture(scope="session")
def duckdb():
    return engines.DuckDB()


@pytest.fixture(scope="session")
def onnxruntime():
    return engines.OnnxRuntime()


@pytest.fixture(scope="session")
def postgres():
    if not (address := os.environ.get("PREPWISE_POSTGRES")):
        pytest.skip("PREPWISE_POSTGRES does not name a server; .ci/run starts one")
    server = engines.PostgreSQL(address)
    yield server
    server.connection.close()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    builder = pytest.importorskip("pyspark.sql").SparkSession.builder.master("local[1]")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # the optimizing JIT costs more than it saves
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = builder.config(map=settings).getOrCreate().newSession()
    session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")  # must not affect the results
    return engines.Spark(session)


@pytest.fixture(scope="session", params=["duckdb", *SERVERS])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["onnxruntime", "duckdb", *SERVERS])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["onnxruntime", pytest.param("duckdb", marks=pytest.mark.slow), *SERVERS])
def ensemble_engine(request):
    """Like `engine`, for the ensembles that DuckDB takes a second to plan."""
    return request.getfixturevalue(request.param)
