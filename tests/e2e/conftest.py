import pytest

pytest.register_assert_rewrite("harness")

from harness import Troupe  # noqa: E402
from model_server import ModelServer  # noqa: E402


@pytest.fixture
def server():
    """A test that expects the server to refuse something clears `refusals`."""
    with ModelServer() as model_server:
        yield model_server
        assert model_server.refusals == []


@pytest.fixture
def troupe(tmp_path, server):
    harness = Troupe(tmp_path, server)
    yield harness
    harness.close()
