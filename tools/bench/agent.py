"""The real agent, for the length of a `with` block."""
import http.client
import json
import os
import select
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sandbox import DEADLINE_SECONDS, BenchError, Sandbox

STRICT = ("--cpu-manager-policy-options", "strict-cpu-reservation=true")


class Agent:
    def __init__(self, sandbox: Sandbox, pid: int, port: int, start_seconds: float) -> None:
        self.sandbox, self.pid, self.port, self.start_seconds = sandbox, pid, port, start_seconds

    def status(self) -> Any:
        return json.loads(subprocess.check_output(
            [self.sandbox.agent_command[0], "status", "-o", "json",
             "--socket", self.sandbox.home / "state/control.sock"]))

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
def running_agent(sandbox: Sandbox, *flags: str) -> Iterator[Agent]:
    """It has the default settings but for `flags`, and no checkpoint."""
    (sandbox.home / "state/checkpoint.json").unlink(missing_ok=True)
    command = ["setpriv", "--pdeathsig", "KILL", *sandbox.agent_command,
               "--runtime-state-dir", str(sandbox.home), *flags]
    began = time.monotonic()
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    assert process.stderr
    log = _await_ready(process.stderr.fileno())
    start_seconds = time.monotonic() - began

    with process.stderr, (sandbox.home / "agent.log").open("w") as file:
        copier = subprocess.Popen("cat", stdin=process.stderr, stdout=file)
    # Or a line of the log could wake it on an exclusive CPU.
    os.sched_setaffinity(copier.pid, {int(sandbox.reserved_cpu)})
    yield Agent(sandbox, process.pid, int(log.split("metrics on 127.0.0.1:")[1].split()[0]),
                start_seconds)
    process.terminate()
    copier.wait()
    if process.wait() != 0:
        raise BenchError(f"the agent ended with status {process.returncode}")
