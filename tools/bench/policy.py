"""How long the policy takes to choose CPUs, on synthetic machines."""
from dataclasses import dataclass

from results import table
from sandbox import Sandbox


@dataclass(frozen=True)
class Cell:
    options: str
    machine: str
    median_us: float
    worst_us: float


def measure(sandbox: Sandbox) -> list[Cell]:
    lines = (line.split("\t") for line in sandbox.run("policy").splitlines())
    return [Cell(options, machine, float(median), float(worst))
            for options, machine, median, worst in lines]


def render(cells: list[Cell]) -> str:
    lines: dict[str, list[str]] = {}
    for cell in cells:
        lines.setdefault(cell.options, [cell.options]).append(
            f"{cell.median_us:,.0f} / {cell.worst_us:,.0f}")
    machines = dict.fromkeys(cell.machine for cell in cells)
    return table(["Options; median / worst µs", *machines], list(lines.values()))
