import socket
from collections.abc import Callable, Iterator

import pytest
from agent import Agent
from machine import wait_for


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "smoke: also run on the hybrid cgroup layout")
    config.addinivalue_line("markers", "once: the same on every kernel and layout, so run on one")
    if socket.gethostname() != "guest":
        raise pytest.UsageError("these tests change the machine; run them with make test-system")


@pytest.fixture
def own_agent() -> Iterator[Agent]:
    """An agent that is not started yet, to treat as the test likes."""
    agent = Agent()
    yield agent
    print(agent.log)
    agent.destroy()


@pytest.fixture(scope="session")
def _last_agent() -> Iterator[list[Agent]]:
    last: list[Agent] = []
    yield last
    for agent in last:
        agent.destroy()


@pytest.fixture
def agent_with(_last_agent: list[Agent]) -> Iterator[Callable[..., Agent]]:
    """Gives a running agent. Under emulation a start is slow, so like flags share one."""
    def get(*flags: str) -> Agent:
        if _last_agent and _last_agent[0].flags != flags:
            _last_agent.pop().destroy()
        if not _last_agent:
            _last_agent.append(Agent(*flags).start())
        _last_agent[0].forget_the_past()
        return _last_agent[0]

    yield get
    agent = _last_agent.pop()
    print(agent.log)
    agent.end_workloads()
    wait_for("all CPUs back", lambda: not agent.gauge('pool_cpus{pool="exclusive"}')
             and not agent.gauge('containers{placement="shared"}'))
    _last_agent.append(agent)


@pytest.fixture
def no_shared_agent(_last_agent: list[Agent]) -> None:
    """For a test that changes the whole machine."""
    while _last_agent:
        _last_agent.pop().destroy()
