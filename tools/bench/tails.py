"""The latency on an exclusive CPU, as oslat and cyclictest of rt-tests find it."""
import json
import subprocess
import time
from collections import defaultdict
from itertools import accumulate, product
from typing import Any

from agent import running_agent
from node import BUSY_NODE, Container, Node
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build

ROUNDS = 5
SECONDS = 2
SABOTAGE_SECONDS = 0.1
HISTOGRAM_US = 20000
# Neither asks for real-time priority, which would hide a neighbour, or tunes the machine.
COMMANDS = {
    "oslat": "oslat --cpu-list {cpu} --cpu-main-thread {cpu} --bucket-size 1024",
    "cyclictest": "cyclictest --default-system --policy other --interval 200 "
                  f"--histogram {HISTOGRAM_US}",
}
# The worst of a run is some process of the host, with an agent or without.
PERCENTILES = {"oslat": 99.9999, "cyclictest": 99.9}


def _tail(tool: str, thread: Any) -> float:
    """oslat's last bucket takes all that is longer, and cyclictest leaves that out."""
    counts = {int(us): count for us, count in thread["histogram"].items()}
    wanted = PERCENTILES[tool] / 100 * thread.get("cycles", sum(counts.values()))
    totals = accumulate(counts[us] for us in sorted(counts))
    return float(next((us for us, total in zip(sorted(counts), totals) if total >= wanted),
                      thread["max"]))


def _run(node: Node, tool: str, owner: Container, saboteur: Container | None) -> float:
    result = node.sandbox.home / "rt-tests.json"
    script = (f"echo $$ >{owner.cgroup}/cgroup.procs && exec {COMMANDS[tool]} "
              f"--quiet --duration {SECONDS} --json {result}").replace("{cpu}", owner.cpus)
    right = saboteur.cpus if saboteur else ""
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True) as process:
        while saboteur and process.poll() is None:
            saboteur.set_cpus(owner.cpus)
            time.sleep(SABOTAGE_SECONDS)
        complaint = process.communicate()[1]
    if saboteur:
        saboteur.set_cpus(right)
    if process.returncode:
        raise BenchError(f"{tool} ended with status {process.returncode}: {complaint}")
    return _tail(tool, json.loads(result.read_text())["thread"]["0"])


def tails(node: Node) -> Rows:
    """With no agent, the cpusets stay as the last one left them."""
    sandbox = node.sandbox
    times: dict[tuple[Build | None, str, bool], list[float]] = defaultdict(list)
    cases = list(product(COMMANDS, (False, True)))

    def sample(build: Build | None) -> None:
        for tool, sabotaged in cases:
            times[build, tool, sabotaged].append(
                _run(node, tool, owner, neighbour if sabotaged else None))

    node.resize(BUSY_NODE)
    with (node.guest("sleep", exclusive=True) as owner, node.guest("spin") as neighbour,
          sandbox.on_reserved_cpu()):
        for builds in sandbox.rounds(ROUNDS):
            for build in builds:
                with running_agent(sandbox, build) as agent:
                    agent.exclusive_cpu()
                    sample(build)
            sample(None)
    for build, (tool, sabotaged) in product(sandbox.builds, cases):
        yield build, Row(f"{tool}, p{PERCENTILES[tool]}" + ", under sabotage" * sabotaged, "µs",
                         Figure.median(times[build, tool, sabotaged]), "no agent",
                         Figure.median(times[None, tool, sabotaged]),
                         None if sabotaged else Target("spread", "≤", 0))
