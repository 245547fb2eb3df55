"""Ways to make the real kernel refuse one of the agent's writes, for a while."""
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from agent import Agent
from machine import V2, make_cgroup, quota, read, twin


@contextmanager
def _set(file: Path, value: str) -> Iterator[None]:
    before = read(file)
    file.write_text(value + "\n")
    try:
        yield
    finally:
        if file.exists():
            file.write_text(before + "\n")


def lowest_quota(cgroup: Path) -> AbstractContextManager[None]:
    """No quota may be less than the burst."""
    name = "cpu.max.burst" if V2 else "cpu.cfs_burst_us"
    return _set(twin(cgroup, "cpu") / name, str(quota(cgroup) or 10 ** 7))


def no_new_cgroup(agent: Agent) -> AbstractContextManager[None]:
    """For v2 only."""
    return _set(agent.root / "cgroup.max.descendants", "0")


@contextmanager
def no_entry(cgroup: Path) -> Iterator[None]:
    """For one that is empty."""
    if not V2:
        with _set(cgroup / "cpuset.mems", ""):
            yield
        return
    # Beside a threaded cgroup, any other is invalid.
    sibling = make_cgroup(cgroup.parent / "threaded")
    (sibling / "cgroup.type").write_text("threaded")
    try:
        yield
    finally:
        sibling.rmdir()


@contextmanager
def no_checkpoint(agent: Agent) -> Iterator[None]:
    draft = agent.state / "checkpoint.json.new"
    draft.mkdir()
    try:
        yield
    finally:
        draft.rmdir()
