"""Runs the benchmarks that are asked for, and prints their tables. tools/bench/run starts it."""
import argparse
import json
import os
import platform
import resource
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import policy
from idle import idle
from loss import loss
from node import Node
from repair import drift, escape, stray
from results import HEADINGS, Row, table
from sandbox import BenchError, Sandbox
from scale import admit, start, writes
from switch import switch

BENCHMARKS = {each.__name__: each
              for each in (drift, escape, stray, switch, idle, loss, start, admit, writes)}
NAMES = [*BENCHMARKS, "policy"]
# The count of writes is for cgroup v2: see `make bench-guest`.
DEFAULT_NAMES = [name for name in NAMES if name != "writes"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run")
    for option in ("--programs", "--json", "--sandbox", "--cpuset-root", "--cpu-root"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--reserved-cpu", required=True)
    parser.add_argument("--only", type=lambda text: text.replace(",", " ").split(), default=[])
    parser.add_argument("agent_command", nargs="+")
    return parser.parse_args()


def describe_machine(sandbox: Sandbox) -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return {"processor": models[0] if models else platform.machine(), "cpus": os.cpu_count(),
            "kernel": platform.release(), "cpusets": "v2" if sandbox.is_v2 else "v1",
            "load_before": round(os.getloadavg()[0], 2)}


def run(sandbox: Sandbox, names: list[str], json_file: Path) -> None:
    machine = describe_machine(sandbox)
    node = Node(sandbox)
    rows: list[tuple[str, Row]] = []
    cells: list[policy.Cell] = []
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        if name in BENCHMARKS:
            for row in BENCHMARKS[name](node):
                rows.append((name, row))
                print("  " + ": ".join(row.cells()[:2]), file=sys.stderr)
        else:
            cells = policy.measure(sandbox)

    print("\n" + "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in machine.items()))
    if rows:
        print("\n" + table(HEADINGS, [row.cells() for _, row in rows]))
    if cells:
        print("\n" + policy.render(cells))
    json_file.write_text(json.dumps({
        "machine": machine, "rows": [{"name": name, **row.as_json()} for name, row in rows],
        "policy": [asdict(cell) for cell in cells]}, indent=1) + "\n")
    print(f"\nThe same as JSON: {json_file}")


def main() -> int:
    arguments = parse_arguments()
    if unknown := set(arguments.only) - set(NAMES):
        print(f"no benchmark is named {min(unknown)}; choose from {', '.join(NAMES)}",
              file=sys.stderr)
        return 2
    sandbox = Sandbox(arguments.sandbox, arguments.programs, arguments.cpuset_root,
                      arguments.cpu_root, arguments.reserved_cpu, arguments.agent_command)
    # The bare writes keep a descriptor for each container.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        run(sandbox, [name for name in NAMES if name in (arguments.only or DEFAULT_NAMES)],
            arguments.json)
    except (BenchError, subprocess.CalledProcessError) as error:
        print(f"tools/bench/run: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
