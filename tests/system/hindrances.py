"""Ways to make the real kernel refuse or hold up one of the agent's calls, for a while."""
import ctypes
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from agent import Agent
from machine import V2, make_cgroup, quota, read, threads, twin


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


@contextmanager
def full_disk(directory: Path, left: int) -> Iterator[None]:
    """For a small file system of its own, of which `left` bytes stay free."""
    filler = directory / "filler"
    subprocess.run(["cp", "/dev/zero", filler], stderr=subprocess.DEVNULL)
    os.truncate(filler, filler.stat().st_size - left)
    try:
        yield
    finally:
        filler.unlink()


@contextmanager
def stuck_disk(directory: Path) -> Iterator[int]:
    """Whoever opens a file there waits until the end. The descriptor is readable once one does."""
    libc = ctypes.CDLL(None)
    content_class, mark_add, open_permission, on_child = 0x5, 0x1, 0x10000, 0x8000000
    fd = libc.fanotify_init(content_class, os.O_RDONLY)
    try:
        assert libc.fanotify_mark(fd, mark_add, ctypes.c_uint64(open_permission | on_child), -1,
                                  bytes(directory)) == 0
        yield fd
    finally:
        os.close(fd)


@contextmanager
def held_before_reading(agent: Agent, file: Path) -> Iterator[None]:
    """Stops the enforcer's thread as it begins its next system call on a file that it has open."""
    assert agent.process
    pid, deadline = agent.process.pid, time.monotonic() + 30
    tid = next(tid for tid, name in threads(pid).items() if name == "cpuwarden-loop")
    fds = {hex(int(fd.name)) for fd in Path(f"/proc/{pid}/fd").iterdir()
           if fd.exists() and fd.samefile(file)}
    seize, interrupt, next_call, detach = 0x4206, 0x4207, 24, 17

    def ptrace(request: int) -> None:
        assert ctypes.CDLL(None).ptrace(request, tid, None, None) == 0

    def first_argument_after(request: int) -> str:
        ptrace(request)
        os.waitpid(tid, 0)
        return read(Path(f"/proc/{tid}/syscall")).split()[1]

    ptrace(seize)
    first_argument_after(interrupt)
    try:
        while first_argument_after(next_call) not in fds:
            assert time.monotonic() < deadline, f"the agent does not read {file}"
        yield
    finally:
        ptrace(detach)
