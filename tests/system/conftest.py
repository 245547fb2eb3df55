import os
import random
import socket
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest
import sanitizers
import soak
from agent import Agent
from invariants import Footprint
from machine import (HAS_SAFE_PARTITIONS, SANITIZED, V2, make_cgroup, mount, read, remove_cgroup,
                     wait_for)
from pinning import docker, job, small_disk  # noqa: F401


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "smoke: run on every layout, and by every SCOPE")
    config.addinivalue_line("markers", "core: run on PREEMPT_RT, and some by SCOPE=ci")
    config.addinivalue_line("markers", "once: the same on every kernel and layout, so run on one")
    config.addinivalue_line("markers", "slow: run only with FULL=1, unless another marker says so")
    config.addinivalue_line("markers", "soak: too slow for any run but that of make soak")
    config.addinivalue_line("markers", "memory: bounds resident memory, so also run without ASan")
    config.addinivalue_line("markers", "latest: needs the partitions of --kernel latest")
    if socket.gethostname() != "guest":
        raise pytest.UsageError("these tests change the machine; run them with make test-system")
    config.pluginmanager.register(sanitizers)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for marker, applies in (("soak", soak.PERCENT), ("latest", HAS_SAFE_PARTITIONS)):
        if not applies:
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


def pytest_runtest_setup(item: pytest.Item) -> None:
    Footprint.test_is_marked = bool(item.get_closest_marker("memory"))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    unbounded = sum("memory" in each.keywords for each in terminalreporter.getreports("passed"))
    if SANITIZED and unbounded:
        terminalreporter.line(f"SKIPPED the bounds on resident memory in {unbounded} tests: "
                              "only a guest without ASan checks them", yellow=True)


@pytest.fixture
def dice() -> random.Random:
    print(f"SEED={soak.SEED} makes the same choices again")
    return random.Random(soak.SEED)


@pytest.fixture
def own_agent() -> Iterator[Agent]:
    """An agent that is not started yet, to treat as the test likes."""
    agent = Agent()
    yield agent
    print(agent.log[-20000:])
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
    if not _last_agent:
        return
    agent = _last_agent.pop()
    print(agent.log)
    agent.end_workloads()
    wait_for("all CPUs back", lambda: not agent.gauge('pool_cpus{pool="exclusive"}')
             and not agent.gauge('containers{placement="shared"}'))
    _last_agent.append(agent)


@pytest.fixture
def irqs(no_shared_agent: None) -> Iterator[list[Path]]:
    """The affinities of two interrupts that can be moved, both named i8042 and on every CPU."""
    lines = [line for line in read(Path("/proc/interrupts")).splitlines() if "i8042" in line]
    files = [Path(f"/proc/irq/{line.split(':')[0].strip()}/smp_affinity_list") for line in lines]
    before = {file: read(file) for file in files}
    for file in files:
        file.write_text("0-7")
    yield files
    for file in files:
        file.write_text(before[file])


@pytest.fixture
def batch(no_shared_agent: None) -> Iterator[Path]:
    """A cgroup of another manager's. Name it before the agent, whose tasks must end first."""
    cgroup = make_cgroup(mount() / "batch")
    yield cgroup
    remove_cgroup(cgroup)


@pytest.fixture
def no_shared_agent(_last_agent: list[Agent]) -> None:
    """For a test that changes the whole machine."""
    while _last_agent:
        _last_agent.pop().destroy()


@pytest.fixture
def plug(own_agent: Agent, no_shared_agent: None) -> Iterator[Callable[..., None]]:
    """Takes CPUs offline, and brings them back."""
    def switch(numbers: Iterable[int], online: bool) -> None:
        for cpu in numbers:
            Path(f"/sys/devices/system/cpu/cpu{cpu}/online").write_text(str(int(online)))
        # On v1 every cpuset loses them for good, and --cgroup-root is not the agent's to widen.
        if online and not V2 and own_agent.root.exists():
            (own_agent.root / "cpuset.cpus").write_text(
                Path("/sys/devices/system/cpu/online").read_text())

    yield switch
    switch(range(1, 8), True)


@pytest.fixture
def housekeeping() -> Iterator[None]:
    """Keeps the test itself off the CPUs that it measures."""
    os.sched_setaffinity(0, {0, 1})
    yield
    os.sched_setaffinity(0, range(8))
