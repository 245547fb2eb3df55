"""What must hold after any fault, for an agent that allocates. The kernel is the witness."""
import ctypes
import json
import os
import subprocess
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import soak
from agent import Agent
from machine import SANITIZED, THREADS_FILE, V2, cpus, quota, read, wait_for

EFFECTIVE_FILE = "cpuset.cpus.effective" if V2 else "cpuset.effective_cpus"
FULL_HISTORY_KIB = 1050
IN_ACCESS, IN_MODIFY = 1, 2
PATIENCE_S = 30


def effective(cgroup: Path) -> set[int]:
    return cpus(read(cgroup / EFFECTIVE_FILE))


def _affinities(cgroup: Path) -> Iterator[tuple[int, set[int]]]:
    for tid in map(int, read(cgroup / THREADS_FILE).split()):
        try:
            yield tid, os.sched_getaffinity(tid)
        except ProcessLookupError:
            pass


def _pinned_map(agent: Agent, name: str) -> dict[int, Any]:
    [pin] = agent.pins.glob(f"v*/{name}")
    entries = json.loads(subprocess.check_output(["bpftool", "map", "dump", "pinned", pin]))
    return {entry["key"]: entry["value"] for entry in entries}


def _check_pools(status: Any, is_strict: bool) -> None:
    reserved, shared, exclusive = (cpus(status[key]) for key in ("reserved", "shared", "exclusive"))
    assert reserved | shared | exclusive == cpus(read(Path("/sys/devices/system/cpu/online"))), \
        "the pools are not all online CPUs"
    assert not exclusive & (reserved | shared), "an exclusive CPU is in another pool too"
    assert not (is_strict and reserved & shared), "a reserved CPU is shared"


def _check_cgroups(status: Any) -> None:
    owned: set[int] = set()
    for container in status["containers"]:
        cgroup, name = Path(container["cgroup"]), container["name"]
        has = effective(cgroup)
        assert has == cpus(container["cpus"]), f"{name} has CPUs {has}"
        for tid, affinity in _affinities(cgroup):
            assert affinity <= has, f"thread {tid} of {name} may run on {affinity}"
        if container["exclusive"]:
            assert not has & owned, f"CPUs {has & owned} have two owners"
            assert quota(cgroup) is None, f"{name} is exclusive and has a quota"
            owned |= has
        else:
            assert has == cpus(status["shared"] or status["reserved"]), f"{name} shares {has}"
    assert owned == cpus(status["exclusive"]), f"containers own only {owned}: CPUs have leaked"


def _check_nothing_is_forgotten(agent: Agent, status: Any) -> None:
    known = {Path(container["cgroup"]) for container in status["containers"]}
    for pod in (Path(top) for top, _, _ in os.walk(agent.root) if Path(top).name.startswith("pod")):
        children = {child for child in pod.glob("*/") if child.is_dir()}
        running = {child for child in children if read(child / THREADS_FILE)}
        assert running <= known, f"the agent does not know {running - known}"
        if pod.is_relative_to(agent.tree):
            assert children and children == running, f"{pod} has leftovers"


def _check_maps(agent: Agent, status: Any) -> None:
    by_id = {os.stat(each["cgroup"]).st_ino: each for each in status["containers"]}
    masks = {key: sum(word << 64 * index for index, word in enumerate(entry["allowed_mask"]))
             for key, entry in _pinned_map(agent, "cgroups").items()}
    assert masks == {key: sum(1 << cpu for cpu in cpus(each["cpus"]))
                     for key, each in by_id.items()}, f"BPF allows {masks}"

    owners = {cpu: key for key, each in by_id.items() if each["exclusive"]
              for cpu in cpus(each["cpus"])}
    pools = {cpu: f"CW_POOL_{pool.upper()}" for pool in ("shared", "reserved", "exclusive")
             for cpu in cpus(status[pool])}
    entries = _pinned_map(agent, "cpus")
    for cpu, pool in pools.items():
        assert (entries[cpu]["pool"], entries[cpu]["owner_cgroup_id"]) == (
            pool, owners.get(cpu, 0)), f"BPF has CPU {cpu} as {entries[cpu]}"


def _check_checkpoint(agent: Agent, status: Any) -> None:
    file = json.loads((agent.state / "checkpoint.json").read_text())
    canonical = json.dumps(file["state"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert file["checksum"] == zlib.crc32(canonical.encode()), "the checksum is wrong"
    saved = {(each["pod_uid"], each["container"]): each["cpus"]
             for each in file["state"]["assignments"]}
    assert saved == {(each["pod_uid"], each["name"]): each["cpus"] for each in status["containers"]
                     if each["exclusive"]}, f"the checkpoint has {saved}"


def check(agent: Agent, *, saved: bool = True) -> None:
    """Waits until the ledger, the cgroups, the threads, BPF and the checkpoint all agree."""
    deadline = time.monotonic() + PATIENCE_S

    def holds() -> bool:
        status = agent.status()
        try:
            _check_pools(status, "strict-cpu-reservation=true" in agent.flags)
            _check_cgroups(status)
            _check_nothing_is_forgotten(agent, status)
            if saved:
                _check_checkpoint(agent, status)
            _check_maps(agent, status)
        except (AssertionError, OSError) as breach:
            if time.monotonic() < deadline:
                return False
            raise AssertionError(f"{breach}\n{json.dumps(status, indent=1)[:8000]}") from breach
        return True

    wait_for("the invariants", holds, 2 * PATIENCE_S)


def check_repairs_go_on(cgroup: Path) -> None:
    """Asks nothing of the agent, whose other thread may be the one that is stalled."""
    before = effective(cgroup)
    (cgroup / "cpuset.cpus").write_text("0-7")
    wait_for("the repair", lambda: effective(cgroup) == before)


class _Inotify:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def _add(self, file: Path, mask: int) -> int:
        watch: int = self._libc.inotify_add_watch(self._fd, bytes(file), mask)
        assert watch >= 0, f"cannot watch {file}"
        return watch

    def _take(self) -> list[int]:
        """The watch of each event since the last call."""
        try:
            # Four words an event, since none has a name; the first is its watch.
            watches = list(memoryview(os.read(self._fd, 1 << 20)).cast("i")[::4])
        except BlockingIOError:
            return []
        assert -1 not in watches, "inotify's queue overflowed"
        return watches

    def close(self) -> None:
        os.close(self._fd)


class Stillness(_Inotify):
    """Sees any write to some cpusets: a move that is undone at once is a move too."""

    def __init__(self) -> None:
        super().__init__()
        self._watched: dict[Path, tuple[int, set[int]]] = {}

    def watch(self, cgroup: Path) -> None:
        self._watched[cgroup] = self._add(cgroup / "cpuset.cpus", IN_MODIFY), effective(cgroup)

    def release(self, cgroup: Path) -> None:
        self._libc.inotify_rm_watch(self._fd, self._watched.pop(cgroup)[0])

    def check(self) -> None:
        written = self._take()
        for cgroup, (watch, before) in self._watched.items():
            assert effective(cgroup) == before, f"{cgroup} has left CPUs {before}"
            assert watch not in written, f"the cpuset of {cgroup} was written"


class Inspections(_Inotify):
    """Counts how often a cpuset is inspected, which is all that the agent does if it is right."""

    def __init__(self, cgroup: Path) -> None:
        super().__init__()
        self._count = 0
        # inotify merges like events in a row. An inspection reads both files, so they alternate.
        self._add(cgroup / "cpuset.cpus", IN_ACCESS)
        self._counted = self._add(cgroup / EFFECTIVE_FILE, IN_ACCESS)

    def count(self) -> int:
        self._count += self._take().count(self._counted)
        return self._count


@dataclass(frozen=True)
class Footprint:
    resident_kib: int
    descriptors: int
    test_is_marked: ClassVar[bool] = False

    @classmethod
    def of(cls, agent: Agent) -> "Footprint":
        """Without the pages of files, which grow as code runs for the first time."""
        assert agent.process
        process = Path(f"/proc/{agent.process.pid}")
        resident = (process / "status").read_text().split("RssAnon:")[1].split()[0]
        return cls(int(resident), len(os.listdir(process / "fd")))

    @classmethod
    def warmed_up(cls, agent: Agent) -> "Footprint":
        """The first status that has an owner starts a thread, which stays."""
        agent.status()
        return cls.of(agent)

    def check_flat(self, agent: Agent, *, kib: int = 512, descriptors: int = 0) -> None:
        """The agent has grown by no more than that, and in a soak by its history of events."""
        kib += FULL_HISTORY_KIB if soak.PERCENT else 0
        try:
            wait_for("descriptors to close",
                     lambda: self.of(agent).descriptors <= self.descriptors + descriptors)
        finally:
            print(f"from {self} to {self.of(agent)}")
        self.check_resident(agent, kib)

    def check_resident(self, agent: Agent, kib: int) -> None:
        """ASan holds on to freed memory. There LeakSanitizer stands in, when the agent exits."""
        assert self.test_is_marked, "mark this test 'memory', or only ASan's guest may run it"
        assert SANITIZED or self.of(agent).resident_kib <= self.resident_kib + kib
