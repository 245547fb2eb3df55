"""The place that tools/sandbox.sh has made, and will remove: its cgroups and its programs."""
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

ONLINE = Path("/sys/devices/system/cpu/online").read_text().strip()
# Long enough for thousands of containers in an emulated guest.
DEADLINE_SECONDS = 120
# With six rounds each, one of two like builds loses every round against every round once in 924.
ROUNDS_TO_COMPARE = 6


class BenchError(Exception):
    """A measurement cannot be made, or cannot be trusted."""


def wait_for(what: str, probe: Callable[[], T]) -> T:
    deadline = time.monotonic() + DEADLINE_SECONDS
    pause = 0.0002
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return result


def make_cgroup(cgroup: Path) -> Path:
    """Makes it and its ancestors, ready for tasks, as kubelet and runc do."""
    if cgroup.exists():
        return cgroup
    parent = make_cgroup(cgroup.parent)
    controllers = parent / "cgroup.subtree_control"
    if controllers.exists() and not {"cpuset", "cpu"} <= set(controllers.read_text().split()):
        controllers.write_text("+cpuset +cpu")
    cgroup.mkdir()
    # On v1. Its descendants get their copies from the kernel, which is much faster.
    mems = cgroup / "cpuset.effective_mems"
    if mems.exists() and not mems.read_text().strip():
        for name in ("cpuset.cpus", "cpuset.mems"):
            (cgroup / name).write_text((parent / name).read_text())
        (cgroup / "cgroup.clone_children").write_text("1")
    return cgroup


def descriptors(pid: int) -> Iterator[dict[str, str]]:
    """What the kernel says of each of a process's BPF objects."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if "bpf" in link.readlink().name:
                lines = Path(f"/proc/{pid}/fdinfo/{link.name}").read_text().splitlines()
                yield {key: value.strip() for key, _, value in (x.partition(":") for x in lines)}
        except FileNotFoundError:
            continue


@dataclass
class Probe:
    pid: int
    output: str = ""  # once it has ended


@dataclass(frozen=True)
class Build:
    """A directory that has `cpuwarden` and `bench/policy`."""
    directory: Path

    @property
    def binary(self) -> Path:
        return self.directory / "cpuwarden"


@dataclass(frozen=True)
class Sandbox:
    home: Path
    builds: list[Build]  # this one, and perhaps one to compare it with
    cpuset_root: Path
    cpu_root: Path
    reserved_cpu: str
    agent_arguments: list[str]

    @property
    def programs(self) -> Path:
        return self.builds[0].directory / "bench"

    def rounds(self, count: int) -> list[list[Build]]:
        """The builds in each round's order. It alternates, so that drift favours neither."""
        if len(self.builds) > 1:
            count = max(count, ROUNDS_TO_COMPARE)
        return [self.builds[::-1] if number % 2 else self.builds for number in range(count)]

    @property
    def is_v2(self) -> bool:
        return (self.cpuset_root.parent / "cgroup.controllers").exists()

    @contextmanager
    def on_reserved_cpu(self) -> Iterator[None]:
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {int(self.reserved_cpu)})
        yield
        os.sched_setaffinity(0, before)

    @cached_property
    def _spawner(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self.programs / "load", bufsize=0, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE)

    def spawn(self, load: str) -> int:
        """Starts a process that will "sleep", "nap" or "spin" until it is killed, or we end."""
        assert self._spawner.stdin and self._spawner.stdout
        self._spawner.stdin.write(f"{load}\n".encode())
        return int(self._spawner.stdout.read(32))

    def run(self, program: str, *arguments: object, stdin: str = "") -> str:
        return subprocess.run([self.programs / program, *map(str, arguments)], input=stdin,
                              stdout=subprocess.PIPE, text=True, check=True).stdout

    @contextmanager
    def probe(self, *arguments: object) -> Iterator[Probe]:
        with subprocess.Popen([self.programs / "probe", *map(str, arguments)], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            if not process.stdout or process.stdout.readline() != "ready\n":
                raise BenchError(f"probe {arguments[0]} did not start")
            probe = Probe(process.pid)
            yield probe
            probe.output = process.communicate()[0]
