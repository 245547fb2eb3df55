"""Planting a stall, and asking `why` about it."""
import json
import os
import platform
import re
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent import Agent
from machine import read

KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


def why(agent: Agent, name: str, *flags: str) -> Any:
    done = agent.cli("why", name, "-o", "json", *flags)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    return json.loads(done.stdout)


def loss(answer: Any, kind: str) -> Any:
    return next(each for each in answer["losses"] if each["kind"] == kind)


def sources(answer: Any, kind: str, **fields: str) -> list[Any]:
    return [source for each in answer["losses"] if each["kind"] == kind
            for source in each["sources"] if fields.items() <= source.items()]


def count_during(action: Callable[[], object], agent: Agent, name: str, kind: str,
                 **fields: str) -> int:
    """How often such sources disturb it meanwhile."""
    def count() -> int:
        return sum(each["count"] for each in sources(why(agent, name), kind, **fields))

    before = count()
    action()
    return count() - before


def waited(tid: int) -> float:
    """By the scheduler's own account."""
    return int(read(Path(f"/proc/{tid}/schedstat")).split()[1]) / 1e9


def freeze(child: int) -> None:
    os.kill(child, signal.SIGSTOP)
    os.waitpid(child, os.WUNTRACED)


@contextmanager
def planted(agent: Agent, name: str, tid: int) -> Iterator[dict[str, Any]]:
    """Gives the next agent's answer, and under "waited" what the thread has waited meanwhile."""
    result: dict[str, Any] = {}
    before = waited(tid)
    yield result
    last = agent.workloads[-1]
    freeze(last.pid)
    result["waited"] = waited(tid) - before
    agent.stop()
    agent.start()
    result.update(why(agent, name))
    last.process.send_signal(signal.SIGCONT)


@contextmanager
def setting(path: str | Path, value: str) -> Iterator[None]:
    before = read(Path(path))
    Path(path).write_text(value)
    try:
        yield
    finally:
        Path(path).write_text(before)


def run_in(cgroup: Path, *command: str) -> str:
    return subprocess.run(["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', cgroup, *command],
                          check=True, stdout=subprocess.PIPE, text=True).stdout
