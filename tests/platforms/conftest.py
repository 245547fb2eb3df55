"""Each file here needs a guest of its own kind, which mk/platforms.mk gives it."""
import socket
from collections.abc import Iterator

import pytest
from agent import Agent


def pytest_configure() -> None:
    if socket.gethostname() != "guest":
        raise pytest.UsageError("these tests change the machine; run them with make test-platforms")


@pytest.fixture
def agent() -> Iterator[Agent]:
    """One that is not started yet."""
    agent = Agent()
    yield agent
    print(agent.log)
    agent.stop()
