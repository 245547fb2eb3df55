"""A real agent, with a cgroup root, a state directory and pinned maps of its own."""
import http.client
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from churn import ask
from machine import CPUWARDEN, WORKLOAD, cgroup_of, mount, read, remove_cgroup, wait_for

KINDS = ("drift", "reserved_cpu", "foreign_cpu", "escape")
RESERVED = ("--reserved-cpus", "0-1")
STRICT = (*RESERVED, "--cpu-manager-policy-options", "strict-cpu-reservation=true")
NO_SWEEP = ("--cpu-manager-reconcile-period", "1h")
FAST_SWEEP = ("--cpu-manager-reconcile-period", "300ms")

_numbers = itertools.count()


@dataclass
class Workload:
    process: subprocess.Popen[str]
    first_cpus: set[int]
    cgroup: Path

    @property
    def pid(self) -> int:
        return self.process.pid

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def start_workload(*command: str) -> Workload:
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert process.stdout
    first_cpus = {int(cpu) for cpu in process.stdout.readline().split()}
    assert first_cpus, f"{command} did not start"
    return Workload(process, first_cpus, cgroup_of(process.pid))


class Agent:
    def __init__(self, *flags: str) -> None:
        name = f"test{next(_numbers)}"
        self.flags = flags
        self.home = Path("/run") / name
        self.home.mkdir()
        self.state = self.home / "state"
        self.pins = Path("/sys/fs/bpf") / name
        self.root = mount() / name
        self.tree = self.root / "cpuwarden"
        self.socket = ("--socket", str(self.state / "control.sock"))
        self.place = ("--state-dir", str(self.state), "--pin-dir", str(self.pins),
                      "--cgroup-root", f"/{name}", "--metrics-address", "127.0.0.1:0",
                      "--kubelet-dir", str(self.home), "--runtime-state-dir", str(self.home))
        self.workloads: list[Workload] = []
        self.process: subprocess.Popen[bytes] | None = None
        self.mark = 0
        self.baseline: dict[str, float] = {}

    def launch(self, *flags: str, wrapper: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        """Starts it, and does not wait until it is ready."""
        self.flags = flags or self.flags
        with (self.home / "log").open("w") as log:
            process = subprocess.Popen([*wrapper, CPUWARDEN, "agent", *self.place, *self.flags],
                                       stderr=log)
        self.process, self.mark, self.baseline = process, 0, {}
        return process

    def start(self, *flags: str, wrapper: Sequence[str] = ()) -> "Agent":
        process = self.launch(*flags, wrapper=wrapper)
        wait_for("the agent", lambda: "ready:" in self.log or process.poll() is not None, 120)
        assert process.poll() is None, f"status {process.returncode}: {self.log}"
        self.read_port()
        return self

    def read_port(self) -> None:
        self.port = int(re.findall(r"metrics on 127.0.0.1:(\d+)", self.log)[0])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        process, self.process = self.process, None
        if process:
            process.send_signal(signal.SIGCONT)
            process.send_signal(how)
            assert process.wait(30) == 0 or how == signal.SIGKILL, self.log

    def restart(self, *flags: str) -> None:
        self.stop(signal.SIGKILL)
        self.start(*flags)

    def end_workloads(self) -> None:
        while self.workloads:
            self.workloads.pop().kill()

    def destroy(self) -> None:
        self.end_workloads()
        try:
            self.stop()
            # Otherwise the next test would find the kernel's threads narrowed, and on no record.
            if (self.state / "shield-threads.json").exists():
                self.cli("uninstall")
        finally:
            remove_cgroup(self.root)
            shutil.rmtree(self.pins, ignore_errors=True)
            shutil.rmtree(self.home)

    def forget_the_past(self) -> None:
        """From now on the log and the counters show only what is new."""
        self.mark = len(read(self.home / "log"))
        self.baseline = self.metrics()

    @property
    def log(self) -> str:
        return read(self.home / "log")[self.mark:]

    def wait_for_log(self, pattern: str) -> None:
        wait_for(f"'{pattern}' in the log", lambda: re.search(pattern, self.log))

    def cli(self, command: str, *arguments: str, **options: Any) -> Any:
        where = self.place if command in ("agent", "uninstall", "check", "reload") else self.socket
        return subprocess.run([CPUWARDEN, command, *where, *arguments], capture_output=True,
                              text=True, timeout=120, **options)

    def run(self, *flags: str, mode: str = "sleep", threads: int = 1) -> Workload:
        # ASan adds half a second to each emulated start, and cli() covers this client.
        client = CPUWARDEN.replace("/asan/cpuwarden", "/cpuwarden")
        self.workloads.append(start_workload(
            client, "run", *self.socket, *flags, "--", WORKLOAD, mode, str(threads)))
        return self.workloads[-1]

    def status(self) -> Any:
        return ask(self.socket[1], {"command": "status"})

    def container(self, name: str) -> Any:
        return next((each for each in self.status()["containers"] if each["name"] == name), None)

    def get(self, path: str, seconds: float = 30) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds)
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def metrics(self, seconds: float = 30) -> dict[str, float]:
        samples = [line.rpartition(" ") for line in self.get("/metrics", seconds)[1].splitlines()]
        return {name.removeprefix("cpuwarden_"): float(value)
                for name, _, value in samples if not name.startswith("#")}

    def gauge(self, name: str) -> float:
        return self.metrics()[name]

    def counter(self, name: str) -> float:
        return self.gauge(name) - self.baseline.get(name, 0)

    def _by_kind(self, family: str) -> dict[str, float]:
        now = self.metrics()
        names = {kind: f'{family}_total{{kind="{kind}"}}' for kind in KINDS}
        counts = {kind: now[name] - self.baseline.get(name, 0) for kind, name in names.items()}
        return {kind: count for kind, count in counts.items() if count}

    def violations(self) -> dict[str, float]:
        return self._by_kind("violations")

    def repairs(self) -> dict[str, float]:
        return self._by_kind("repairs")

    def wait_for_repair(self, kind: str, count: int = 1) -> None:
        wait_for(f"{count} repairs of {kind}", lambda: self.repairs().get(kind, 0) >= count)

    def wait_for_record(self, workload: Workload) -> None:
        """Until BPF knows the task's container. One that came before the agent waits for a scan."""
        [pin] = self.pins.glob("v*/tasks")
        pidfd = os.pidfd_open(workload.pid)
        key = map(str, pidfd.to_bytes(4, "little"))
        lookup = ["bpftool", "--json", "map", "lookup", "pinned", str(pin), "key", *key]

        def is_recorded() -> bool:
            found = subprocess.run(lookup, pass_fds=[pidfd], stdout=subprocess.PIPE)
            return found.returncode == 0 and workload.cgroup.stat().st_ino == (
                json.loads(found.stdout)["formatted"]["value"]["container_id"])

        try:
            wait_for(f"the record of task {workload.pid}", is_recorded)
        finally:
            os.close(pidfd)

    def wait_for_sweeps(self) -> None:
        """Until a whole sweep has come and gone."""
        before = self.gauge("sweeps_total")
        wait_for("two sweeps", lambda: self.gauge("sweeps_total") >= before + 2)
