import os

import pytest

pytest.register_assert_rewrite("gateway", "harness")

from fleet import Postgres  # noqa: E402
from harness import Troupe  # noqa: E402
from model_server import ModelServer  # noqa: E402


@pytest.fixture
def server():
    """A test that expects the server to refuse something clears `refusals`."""
    with ModelServer() as model_server:
        yield model_server
        assert model_server.refusals == []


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
