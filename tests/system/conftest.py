import random
import socket
from collections.abc import Callable, Iterator

import pytest
import soak
from agent import Agent
from machine import wait_for


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "smoke: also run on the hybrid cgroup layout")
    config.addinivalue_line("markers", "once: the same on every kernel and layout, so run on one")
    config.addinivalue_line("markers", "soak: too slow for any run but that of make soak")
    if socket.gethostname() != "guest":
        raise pytest.UsageError("these tests change the machine; run them with make test-system")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not soak.PERCENT:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("soak")])
        items[:] = [item for item in items if not item.get_closest_marker("soak")]


@pytest.fixture
def dice() -> random.Random:
    print(f"SEED={soak.SEED} makes the same choices again")
    return random.Random(soak.SEED)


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
