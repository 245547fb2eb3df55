"""How long the policy takes to choose CPUs, on synthetic machines."""
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

from results import Figure, Row, table
from sandbox import Build, Sandbox


@dataclass(frozen=True)
class Cell:
    options: str
    machine: str
    median_us: Figure
    worst_us: Figure


def measure(sandbox: Sandbox) -> dict[Build, list[Cell]]:
    """The policy is linked into the program that times it, so each build has its own."""
    times: dict[tuple[Build, str, str], list[list[float]]] = defaultdict(list)
    for build in chain(*sandbox.rounds(1)):
        output = subprocess.check_output(build.directory / "bench/policy", text=True)
        for options, machine, *figures in (line.split("\t") for line in output.splitlines()):
            times[build, options, machine].append([float(each) for each in figures])
    cells: dict[Build, list[Cell]] = defaultdict(list)
    for (build, options, machine), rounds in times.items():
        cells[build].append(Cell(options, machine, *map(Figure.median, zip(*rounds))))
    return cells


def rows(cells: list[Cell]) -> list[Row]:
    return [Row(f"Policy: {cell.options}; {cell.machine}; {name}", "µs", figure) for cell in cells
            for name, figure in (("median", cell.median_us), ("worst", cell.worst_us))]


def render(cells: list[Cell]) -> str:
    lines: dict[str, list[str]] = {}
    for cell in cells:
        lines.setdefault(cell.options, [cell.options]).append(
            f"{cell.median_us.value:,.0f} / {cell.worst_us.value:,.0f}")
    machines = dict.fromkeys(cell.machine for cell in cells)
    return table(["Options; median / worst µs", *machines], list(lines.values()))
