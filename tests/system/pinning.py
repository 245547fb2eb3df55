"""What the tests of pins share. Their cgroups are below /batch."""
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from agent import Agent, Workload, start_workload
from machine import WORKLOAD, make_cgroup, mount, move, remove_cgroup
from peers import Docker

BATCH = mount() / "batch"


@pytest.fixture
def job(no_shared_agent: None) -> Iterator[Callable[[str], Workload]]:
    """Starts a task in a cgroup of another manager's."""
    started: list[Workload] = []

    def start(name: str) -> Workload:
        started.append(start_workload(WORKLOAD, "sleep", "1"))
        started[-1].cgroup = make_cgroup(BATCH / name)
        move(started[-1].pid, started[-1].cgroup)
        return started[-1]

    yield start
    for workload in started:
        workload.kill()
    remove_cgroup(BATCH)


@pytest.fixture
def docker(no_shared_agent: None) -> Iterator[Docker]:
    engine = Docker()
    yield engine
    engine.close()


@pytest.fixture
def small_disk(tmp_path: Path) -> Iterator[Path]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def pin(agent: Agent, name: str, *flags: str) -> str:
    done = agent.cli("pin", f"cgroup/batch/{name}", *flags, "-o", "json")
    assert done.returncode == 0, done.stderr
    return str(json.loads(done.stdout)["cpus"])


def pins(agent: Agent) -> dict[str, str]:
    return {each["target"].removeprefix("cgroup/batch/"): each["cpus"]
            for each in agent.status()["pins"]}


def declare(file: Path, **requests: str) -> None:
    file.write_text("".join(f"- {{target: cgroup/batch/{name}, {request}}}\n"
                            for name, request in requests.items()))


def events(agent: Agent, *kinds: str) -> list[Any]:
    found = map(json.loads, agent.cli("events", "-o", "json").stdout.splitlines())
    return [each for each in found if not kinds or each["kind"] in kinds]


def notes() -> list[tuple[Path, str]]:
    files = [mount(), *BATCH.glob("**"), *BATCH.glob("**/cpuset.cpus")]
    return [(file, name) for file in files for name in os.listxattr(file)]
