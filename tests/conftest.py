import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest
import sqlalchemy as sa
from chat_server import PRICES, ChatServer
from click.testing import CliRunner
from studies import StudyServer

import duelrank
from duelrank.cli.main import main

PROJECT = Path(__file__).resolve().parent.parent


@pytest.fixture(autouse=True)
def _isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name == "DUELRANK_STORE" or name.startswith("OPENAI_"):
            monkeypatch.delenv(name)


@pytest.fixture
def project():
    return PROJECT


@pytest.fixture
def data():
    """Real comparison logs, which are kept beside the checkout and not in it."""
    directory = PROJECT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real comparison logs are not beside the checkout")
    return directory


@pytest.fixture
def cli():
    """Runs a command line, checks its exit code, and returns click's result."""

    def run(line, *more, code=0, typed=None):
        arguments = [*line.split(), *map(str, more)]
        result = CliRunner().invoke(main, arguments, input=typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def cli_without():
    """As `cli`, in a new process that lacks a package. This one may have imported it already."""

    def run(package, line, code=2):
        script = f"import sys, duelrank.__main__ as m; sys.modules[{package!r}] = None; m.run()"
        command = [sys.executable, "-c", script, *line.split()]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == code, result.stderr
        return result

    return run


def execute_on_postgres(url, statement):
    url = sa.make_url(url).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        result = connection.execute(sa.text(statement))
        return [tuple(row) for row in result] if result.returns_rows else []


@pytest.fixture
def postgres():
    """The URL of an empty schema on the server that $DUELRANK_TEST_POSTGRES names."""
    if not (server := os.environ.get("DUELRANK_TEST_POSTGRES")):
        pytest.skip("set DUELRANK_TEST_POSTGRES to the URL of a PostgreSQL server")
    name = f"test_{uuid4().hex}"
    execute_on_postgres(server, f"CREATE SCHEMA {name}")
    url = sa.make_url(server).update_query_dict({"options": f"-csearch_path={name}"})
    yield url.render_as_string(hide_password=False)
    execute_on_postgres(server, f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, monkeypatch):
    """A store of each kind, which is also the default of `cli` and `sql`."""
    location = "duelrank.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    monkeypatch.setenv("DUELRANK_STORE", location)
    return location


@pytest.fixture
def sql():
    def run(statement, store=None):
        store = store or os.environ.get("DUELRANK_STORE", "duelrank.db")
        if "://" in store:
            return execute_on_postgres(store, statement)
        with closing(sqlite3.connect(store)) as connection, connection:
            return connection.execute(statement).fetchall()

    return run


@pytest.fixture
def write_file():
    def run(name, content):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return run


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running


@pytest.fixture
def serve():
    """Starts a study, which is stopped when the test ends."""
    studies = []

    def start(*source, **setup):
        studies.append(StudyServer(*source, **setup))
        return studies[-1]

    yield start
    for study in studies:
        study.stop()


@pytest.fixture
def llm(server):
    """Builds a priced judge on the mock server."""

    def build(**options):
        defaults = {"base_url": server.url, "criterion": "larger", **PRICES}
        return duelrank.make_oracle("llm:mock", **{**defaults, **options})

    return build


@pytest.fixture
def llm_command(server, write_file):
    """A command line that sorts ten integers with the mock server."""
    write_file("items.txt", "\n".join(map(str, range(10))))
    prices = " ".join(f"-o {name}={price}" for name, price in PRICES.items())
    return f"sort items.txt --oracle llm:mock -o base_url={server.url} -o criterion=larger {prices}"


@pytest.fixture
def _short_retry_delays(monkeypatch):
    monkeypatch.setattr("duelrank.execution.retry.INITIAL_DELAY", 0.001)
