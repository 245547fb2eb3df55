"""Whether `why` gives the time that a spinning probe loses to the cause that was planted."""
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from agent import Agent, running_agent
from node import BUSY_NODE, Container, Node
from results import Figure, Row, Rows, Target
from sandbox import make_cgroup

ROUNDS = 3
SECONDS = 2


@dataclass(frozen=True)
class Scene:
    node: Node
    agent: Agent
    owner: Container  # or the sharer that holds the probe
    probe: int


@contextmanager
def _own_threads(scene: Scene) -> Iterator[None]:
    with scene.node.stranger("helper", "spin") as helper:
        (scene.owner.cgroup / "cgroup.procs").write_text(str(helper.pid))
        yield


@contextmanager
def _limited(scene: Scene, name: str, value: int, unlimited: object) -> Iterator[None]:
    """On v1 the probe joins the top of the sandbox's cpu hierarchy; on v2 it is below it."""
    sandbox = scene.node.sandbox
    limit = make_cgroup(sandbox.cpu_root) / name
    limit.write_text(str(value))
    if not sandbox.is_v2:
        (sandbox.cpu_root / "cgroup.procs").write_text(str(scene.probe))
    yield
    limit.write_text(str(unlimited))


def _quota(scene: Scene) -> AbstractContextManager[None]:
    if scene.node.sandbox.is_v2:
        return _limited(scene, "cpu.max", 70000, "max")
    return _limited(scene, "cpu.cfs_quota_us", 70000, -1)


@contextmanager
def _real_time(scene: Scene) -> Iterator[None]:
    with _limited(scene, "cpu.rt_runtime_us", 700000, 0):
        os.sched_setscheduler(scene.probe, os.SCHED_FIFO, os.sched_param(1))
        yield


@contextmanager
def _container(scene: Scene) -> Iterator[None]:
    with scene.node.guest("spin") as neighbour:
        scene.agent.settle()
        with scene.agent.stopped():
            right = neighbour.cpus
            neighbour.set_cpus(scene.owner.cpus)
            yield
            neighbour.set_cpus(right)


@contextmanager
def _host(scene: Scene) -> Iterator[None]:
    with scene.node.stranger("hog", "spin") as hog:
        hog.set_cpus(scene.owner.cpus)
        yield


def _interrupts(scene: Scene) -> AbstractContextManager[object]:
    sandbox = scene.node.sandbox
    return sandbox.probe("interrupts", sandbox.reserved_cpu, scene.owner.cpus)


@contextmanager
def _neighbour(scene: Scene) -> Iterator[None]:
    with scene.node.guest("spin") as neighbour:
        scene.agent.settle()
        os.sched_setaffinity(neighbour.pid, os.sched_getaffinity(scene.probe))
        yield


Plant = Callable[[Scene], AbstractContextManager[object]]
PLANTS: dict[str, tuple[str, Plant]] = {
    "its own threads": ("own_threads", _own_threads),
    "a quota": ("throttled", _quota),
    "real-time throttling": ("throttled", _real_time),
    "another container": ("container", _container),
    "the host": ("host", _host),
    "interrupts": ("interrupts", _interrupts),
}
SHARERS_PLANTS: dict[str, tuple[str, Plant]] = {
    "a sharer's neighbour": ("container", _neighbour),
    "a sharer's quota": ("throttled", _quota),
}


def _told(agent: Agent, container: Container, cause: str) -> float:
    """The seconds that `why` has given to the cause so far."""
    [pod] = [each["pod"] for each in agent.status()["containers"]
             if each["cgroup"] == str(container.cgroup)]
    command: list[str | Path] = [agent.build.binary, "why", pod, "-o", "json",
                                 "--socket", agent.socket]
    return float(json.loads(subprocess.check_output(command))["seconds"][cause])


def _spin(node: Node, agent: Agent, owner: Container, cause: str,
          plant: Plant) -> tuple[float, float]:
    """The milliseconds that `why` gives to the cause, and all that the probe has lost."""
    with subprocess.Popen([node.sandbox.programs / "spinner", str(SECONDS)], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        (owner.cgroup / "cgroup.procs").write_text(str(probe.pid))
        os.sched_setaffinity(probe.pid, {max(os.sched_getaffinity(owner.pid))})
        before = _told(agent, owner, cause)
        with plant(Scene(node, agent, owner, probe.pid)):
            lost = float(probe.communicate(f"{time.monotonic_ns()}\n")[0])
    return 1000 * (_told(agent, owner, cause) - before), 1000 * lost


def _plant(node: Node, agent: Agent, owner: Container, name: str) -> tuple[float, float]:
    """The same, less what both come to with nothing planted."""
    cause, plant = (PLANTS | SHARERS_PLANTS)[name]
    told_anyway, lost_anyway = _spin(node, agent, owner, cause, lambda scene: nullcontext())
    told, lost = _spin(node, agent, owner, cause, plant)
    return told - told_anyway, lost - lost_anyway


def causes(node: Node) -> Rows:
    """The bench keeps to the reserved CPU, since it is a process of the host itself."""
    sandbox, names = node.sandbox, list(PLANTS)
    if not (make_cgroup(sandbox.cpu_root) / "cpu.rt_runtime_us").exists():
        print("  SKIPPED real-time throttling: no real-time group scheduling", file=sys.stderr)
        names.remove("real-time throttling")
    node.resize(BUSY_NODE)
    with (node.guest("sleep", exclusive=True) as owner, sandbox.on_reserved_cpu(),
          running_agent(sandbox, sandbox.builds[0]) as agent):
        agent.exclusive_cpu()
        rounds = {name: [_plant(node, agent, owner, name) for _ in range(ROUNDS)] for name in names}
    with (node.guest("sleep") as sharer, sandbox.on_reserved_cpu(),
          running_agent(sandbox, sandbox.builds[0]) as agent):
        agent.settle()
        rounds |= {name: [_plant(node, agent, sharer, name) for _ in range(ROUNDS)]
                   for name in SHARERS_PLANTS}
    for name, pairs in rounds.items():
        told, lost = zip(*pairs)
        yield None, Row(f"Time that why gives to {name}", "ms", Figure.median(told),
                        "the probe lost", Figure.median(lost), Target("error", "≤", 10))
