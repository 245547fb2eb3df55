"""The real agent, for the length of a `with` block."""
import http.client
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandbox import DEADLINE_SECONDS, BenchError, Build, Sandbox, wait_for

STRICT = ("--cpu-manager-policy-options", "strict-cpu-reservation=true")
NO_SWEEP = ("--cpu-manager-reconcile-period", "1h")


@dataclass(frozen=True)
class Agent:
    sandbox: Sandbox
    build: Build
    pid: int
    port: int
    start_seconds: float

    @property
    def socket(self) -> Path:
        return self.sandbox.home / "state/control.sock"

    def status(self) -> Any:
        return json.loads(subprocess.check_output(
            [self.build.binary, "status", "-o", "json", "--socket", self.socket]))

    def metric(self, name: str) -> float:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_SECONDS)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return float(text.split(f"\ncpuwarden_{name} ")[1].split()[0])

    def exclusive_cpu(self) -> str:
        cpu: str = self.status()["exclusive"]
        if not cpu.isdigit():
            raise BenchError(f"the exclusive CPUs are '{cpu}', and should be one")
        return cpu

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def _all_threads_are(self, state: str) -> bool:
        return all((task / "stat").read_text().rpartition(") ")[2].startswith(state)
                   for task in Path(f"/proc/{self.pid}/task").iterdir())

    def settle(self) -> None:
        """Waits until it has done all that it was woken for."""
        def is_asleep() -> bool:
            # The threads are read in turn, and meanwhile one may hand its work to another.
            before = self.cpu_seconds()
            return self._all_threads_are("S") and self.cpu_seconds() == before

        wait_for("the agent to fall asleep", is_asleep)

    def settled_cpu_seconds(self) -> float:
        """Exact, whereas the kernel's count for a running thread is up to a tick behind."""
        self.settle()
        return self.cpu_seconds()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        wait_for("the agent to stop", lambda: self._all_threads_are("T"))
        yield
        os.kill(self.pid, signal.SIGCONT)


def _await_ready(log: int) -> str:
    """Returns the log so far. The pipe wakes us, so the time is exact."""
    text = ""
    while "ready:" not in text or not text.endswith("\n"):
        more = os.read(log, 4096) if select.select([log], [], [], DEADLINE_SECONDS)[0] else b""
        if not more:
            raise BenchError(f"the agent did not start: {text}")
        text += more.decode(errors="replace")
    return text


@contextmanager
def running_agent(sandbox: Sandbox, build: Build, *flags: str,
                  wrapper: Sequence[str] = ()) -> Iterator[Agent]:
    """It has the default settings but for `flags`, and no checkpoint."""
    (sandbox.home / "state/checkpoint.json").unlink(missing_ok=True)
    command = ["setpriv", "--pdeathsig", "KILL", *wrapper, str(build.binary),
               *sandbox.agent_arguments, "--runtime-state-dir", str(sandbox.home), *flags]
    began = time.monotonic()
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    assert process.stderr
    log = _await_ready(process.stderr.fileno())
    start_seconds = time.monotonic() - began

    with process.stderr, (sandbox.home / "agent.log").open("w") as file:
        copier = subprocess.Popen("cat", stdin=process.stderr, stdout=file)
    # Or a line of the log could wake it on an exclusive CPU.
    os.sched_setaffinity(copier.pid, {int(sandbox.reserved_cpu)})
    port = int(log.split("metrics on 127.0.0.1:")[1].split()[0])
    yield Agent(sandbox, build, process.pid, port, start_seconds)
    process.terminate()
    copier.wait()
    if process.wait() != 0:
        raise BenchError(f"the agent ended with status {process.returncode}")
