"""Host processes that take CPUs, and what the kernel and the agent say about them."""
import json
import os
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from agent import Agent, start_workload
from churn import ask
from machine import WORKLOAD, move, read, wait_for


class Hog:
    """A thread that spins. Its times are the scheduler's own, in seconds."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.runtime_elsewhere = 0.0

    @classmethod
    @contextmanager
    def start(cls, cpu: int | None = None, cgroup: Path | None = None) -> Iterator["Hog"]:
        workload = start_workload(WORKLOAD, "spin")
        hog = cls(workload.pid)
        try:
            hog.runtime_elsewhere = hog.stop()
            if cgroup:
                move(hog.pid, cgroup)
            os.sched_setaffinity(hog.pid, range(8) if cpu is None else {cpu})
            os.kill(hog.pid, signal.SIGCONT)
            yield hog
        finally:
            workload.kill()

    def runtime(self) -> float:
        return int(read(Path(f"/proc/{self.pid}/schedstat")).split()[0]) / 1e9

    def wait_until_it_has_run(self, seconds: float) -> float:
        start = self.runtime()
        wait_for(f"{seconds} s of CPU time", lambda: self.runtime() - start >= seconds)
        return self.runtime() - start

    def stop(self) -> float:
        os.kill(self.pid, signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)
        return self.runtime()


@contextmanager
def frozen(agent: Agent) -> Iterator[None]:
    """Whatever happens meanwhile is over by the time that the agent looks."""
    assert agent.process
    agent.process.send_signal(signal.SIGSTOP)
    os.waitpid(agent.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        agent.process.send_signal(signal.SIGCONT)


@contextmanager
def rival(cgroups: Sequence[Path], text: str, name: str = "cpuset.cpus") -> Iterator[None]:
    """Writes to these cgroups as fast as it can.

    Give it the CPUs that they hold: an emulated kernel takes others too slowly to tire the agent.
    """
    done, value = threading.Event(), text.encode()

    def write(files: Sequence[BinaryIO]) -> None:
        while not done.is_set():
            for file in files:
                file.write(value)

    with ExitStack() as stack:
        files = [stack.enter_context(open(cgroup / name, "wb", buffering=0))
                 for cgroup in cgroups]
        writing = stack.enter_context(ThreadPoolExecutor()).submit(write, files)
        try:
            yield
        finally:
            done.set()
            writing.result()


@contextmanager
def traced(cpus: set[int]) -> Iterator[dict[int, float]]:
    """At its end, gives the seconds that each user thread had those CPUs, by ftrace's account."""
    instance = Path("/sys/kernel/tracing/instances/intruders")
    seconds: dict[int, float] = {}
    instance.mkdir()
    try:
        (instance / "tracing_cpumask").write_text(f"{sum(1 << cpu for cpu in cpus):x}")
        (instance / "events/sched/sched_switch/enable").write_text("1")
        yield seconds
        (instance / "tracing_on").write_text("0")
        switches = re.findall(r"\[(\d+)\] \S+ +([\d.]+): sched_switch: .* prev_pid=(\d+)",
                              read(instance / "trace"))
    finally:
        instance.rmdir()
    since: dict[str, float] = {}
    for cpu, time, tid in switches:
        if read(Path(f"/proc/{tid}/cmdline")):
            seconds[int(tid)] = (seconds.get(int(tid), 0)
                                 + float(time) - since.get(cpu, float(time)))
        since[cpu] = float(time)


def device_interrupts(cpus: set[int]) -> int:
    rows = [line.split() for line in read(Path("/proc/interrupts")).splitlines()]
    return sum(int(row[1 + cpu]) for row in rows if row[0][:-1].isdigit() for cpu in cpus)


def stolen(agent: Agent, name: str) -> Any:
    return agent.container(name)["stolen_seconds"]


def events(agent: Agent) -> list[Any]:
    return [json.loads(line) for line in agent.cli("events", "-o", "json").stdout.splitlines()]


def wait_for_event(agent: Agent, kind: str, name: str, role: str = "container",
                   pid: int = 0) -> Any:
    def find() -> Any:
        latest = ask(agent.socket[1], {"command": "events", "last": 30})["events"]
        return next((each for each in latest
                     if each["kind"] == kind and each[role] and each[role]["name"] == name
                     and (not pid or each["intruder"]["pid"] == pid)), None)

    return wait_for(f"{kind} of {name}", find)
