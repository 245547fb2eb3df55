"""Runs the benchmarks that are asked for, and prints their tables. tools/bench/run starts it."""
import argparse
import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import policy
from causes import causes
from cluster import cluster
from errands import errands
from growth import escapes, moves, orphans, runs, status
from idle import idle, memory
from loss import loss
from node import Node
from repair import drift, escape, stray
from results import HEADINGS, Comparison, Row, compare, table
from sandbox import BenchError, Build, Sandbox
from scale import admit, answer, start, writes
from switch import switch
from tails import tails
from threads import naming, threads, tuned

GROWTH = (status, runs, orphans, escapes, moves)
BENCHMARKS = {each.__name__: each for each in (drift, escape, stray, switch, errands, idle, memory,
                                               loss, causes, tails, answer, start, admit, writes,
                                               naming, threads, tuned, cluster, *GROWTH)}
GROUPS = {"growth": [each.__name__ for each in GROWTH]}
NAMES = [*BENCHMARKS, "policy"]
# These need a guest or a control plane: see `make bench-guest` and `make bench-cluster`.
DEFAULT_NAMES = [name for name in NAMES if name not in ("writes", "tuned", "cluster")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run")
    for option in ("--build", "--json", "--sandbox", "--cpuset-root", "--cpu-root"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--against", default="")
    parser.add_argument("--reserved-cpu", required=True)
    parser.add_argument("--only", type=lambda text: text.replace(",", " ").split(), default=[])
    parser.add_argument("agent_arguments", nargs="+")
    return parser.parse_args()


def describe_machine(sandbox: Sandbox) -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return {"processor": models[0] if models else platform.machine(), "cpus": os.cpu_count(),
            "kernel": platform.release(), "cpusets": "v2" if sandbox.is_v2 else "v1",
            "load_before": round(os.getloadavg()[0], 2)}


def print_comparisons(comparisons: list[Comparison], other: Build) -> None:
    headings = ["Measure", "This build", "Spread", other.directory.name[:7], "Spread", "Ratio",
                "This build is"]
    print("\n" + table(headings, [each.cells() for each in comparisons]))
    worse = [each.measure for each in comparisons if each.verdict == "WORSE"]
    print(f"\nWorse beyond the spread: {len(worse)} of {len(comparisons)}", *worse, sep="\n  ")


def run(sandbox: Sandbox, names: list[str], json_file: Path) -> None:
    machine = describe_machine(sandbox)
    node = Node(sandbox)
    this, *others = sandbox.builds
    rows: list[tuple[str, Row]] = []
    by_build: dict[Build | None, list[Row]] = defaultdict(list)
    cells: dict[Build, list[policy.Cell]] = defaultdict(list)
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        began = time.monotonic()
        if name in BENCHMARKS:
            for build, row in BENCHMARKS[name](node):
                by_build[build].append(row)
                if build not in others:
                    rows.append((name, row))
                print("  " + ": ".join(row.cells()[:2]) + " (the other build)" * (build in others),
                      file=sys.stderr)
        else:
            cells = policy.measure(sandbox)
        print(f"  in {time.monotonic() - began:.0f} s", file=sys.stderr)

    print("\n" + "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in machine.items()))
    if rows:
        print("\n" + table(HEADINGS, [row.cells() for _, row in rows]))
    if cells[this]:
        print("\n" + policy.render(cells[this]))
    comparisons = []
    if others:
        ours, theirs = (by_build[each] + policy.rows(cells[each]) for each in sandbox.builds)
        comparisons = compare(ours, theirs)
        print_comparisons(comparisons, others[0])
    json_file.write_text(json.dumps({
        "machine": machine, "rows": [{"name": name, **row.as_json()} for name, row in rows],
        "policy": [asdict(cell) for cell in cells[this]],
        "comparison": [{**asdict(each), "verdict": each.verdict} for each in comparisons],
    }, indent=1) + "\n")
    print(f"\nThe same as JSON: {json_file}")


def main() -> int:
    arguments = parse_arguments()
    only = {name for word in arguments.only for name in GROUPS.get(word, [word])}
    if unknown := only - set(NAMES):
        print(f"no benchmark is named {min(unknown)}; choose from {', '.join([*NAMES, *GROUPS])}",
              file=sys.stderr)
        return 2
    builds = [Build(Path(each).resolve()) for each in (arguments.build, arguments.against) if each]
    sandbox = Sandbox(arguments.sandbox, builds, arguments.cpuset_root, arguments.cpu_root,
                      arguments.reserved_cpu, arguments.agent_arguments)
    # The bare writes keep a descriptor for each container.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        run(sandbox, [name for name in NAMES if name in (only or DEFAULT_NAMES)], arguments.json)
    except (BenchError, subprocess.CalledProcessError) as error:
        print(f"tools/bench/run: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
