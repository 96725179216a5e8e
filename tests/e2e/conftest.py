import os
import time

import pytest

pytest.register_assert_rewrite("gateway", "harness", "recorded_requests")

from fleet import Postgres  # noqa: E402
from harness import WAIT_SECONDS, Troupe  # noqa: E402
from model_server import ModelServer  # noqa: E402
from recorded_requests import assert_requests_are_shown_as_sent  # noqa: E402


@pytest.fixture
def server():
    """A test that expects the server to refuse something clears `refusals`."""
    with ModelServer() as model_server:
        yield model_server
        assert model_server.refusals == []


@pytest.fixture
def same_day():
    """For a test that must not run across midnight UTC, where periods and catalogue days change."""
    until_midnight = -time.time() % 86400
    if until_midnight < WAIT_SECONDS:
        time.sleep(until_midnight + 0.1)


@pytest.fixture(scope="session")
def postgres():
    database = Postgres()
    yield database
    database.close()


@pytest.fixture
def troupe(tmp_path, server, request):
    """With TROUPE_TEST_STORE=postgresql, its journal is in that database."""
    harness = Troupe(tmp_path, server)
    if (
        os.environ.get("TROUPE_TEST_STORE") == "postgresql"
        and "postgres" not in request.fixturenames
    ):
        if request.node.get_closest_marker("sqlite"):
            pytest.skip("it looks at the SQLite file, or expects no state directory")
        harness.use_store(request.getfixturevalue("postgres").new_database())
    yield harness
    harness.close()


@pytest.fixture
def shown_as_sent(request, server):
    """After the test, `show --request` must give each request that the server got."""
    if "fleet" in request.fixturenames:
        client = request.getfixturevalue("fleet").client
    elif "troupe" in request.fixturenames:
        client = request.getfixturevalue("troupe")
    else:
        client = None
    yield
    if server.requests:
        assert_requests_are_shown_as_sent(client, server)
