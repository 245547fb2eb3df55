"""Figures, the targets that they are held to, and the tables that show them."""
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Literal

from sandbox import Build


def _number(value: float) -> str:
    """Three digits, or as many as come before the point."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 and value % 1 else 0
    return f"{value:,.{decimals}f}"


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    samples: int
    rounds: tuple[float, ...]

    @staticmethod
    def median(samples: Sequence[float]) -> "Figure":
        return Figure(statistics.median(samples), min(samples), max(samples), len(samples),
                      tuple(samples))

    @staticmethod
    def mean(samples: Sequence[float]) -> "Figure":
        return Figure(statistics.mean(samples), min(samples), max(samples), len(samples),
                      tuple(samples))

    @staticmethod
    def percentile(rounds: Sequence[Sequence[float]], percent: int) -> "Figure":
        """For rounds of many samples. The spread is that of the same percentile in each."""
        def pick(some: Sequence[float]) -> float:
            return sorted(some)[math.ceil(len(some) * percent / 100) - 1]

        samples = [sample for each in rounds for sample in each]
        parts = [pick(each) for each in rounds]
        return Figure(pick(samples), min(parts), max(parts), len(samples), tuple(parts))

    def verdict(self, other: "Figure") -> str:
        """Less is better in every row. A difference counts if the spreads do not meet."""
        if self.low > other.high:
            return "WORSE"
        return "better" if self.high < other.low else "within the spread"

    @property
    def spread(self) -> str:
        return f"{_number(self.low)}–{_number(self.high)}" if self.samples > 1 else ""


@dataclass(frozen=True)
class Target:
    # The excess is the figure less the baseline, and the error is their difference in percent.
    # The spread is by how much the figure's best round is above the baseline's worst.
    of: Literal["figure", "ratio", "excess", "error", "spread"]
    relation: Literal["<", "≤"]
    limit: float

    def holds(self, figure: float, baseline: float) -> bool:
        ratio = figure / baseline if baseline else math.nan
        value = {"figure": figure, "excess": figure - baseline, "spread": figure - baseline,
                 "ratio": ratio, "error": 100 * abs(ratio - 1)}[self.of]
        return value < self.limit if self.relation == "<" else value <= self.limit


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    figure: Figure
    baseline_name: str = ""
    baseline: Figure | None = None
    target: Target | None = None

    @property
    def ratio(self) -> float | None:
        if not self.baseline or not self.baseline.value:
            return None
        return self.figure.value / self.baseline.value

    def _rounds(self) -> list[tuple[float, float]]:
        """Each round's figure with its baseline. If they do not pair up, each with every one."""
        ours, bases = self.figure.rounds, self.baseline.rounds if self.baseline else (math.nan,)
        return list(zip(ours, bases) if len(ours) == len(bases) else product(ours, bases))

    @property
    def result(self) -> str:
        """A target is met only if it holds in every round, and missed if it holds in none."""
        target = self.target
        if not target:
            return ""
        if target.of == "spread" and self.baseline:
            return "met" if target.holds(self.figure.low, self.baseline.high) else "missed"
        held = [target.holds(*each) for each in self._rounds()]
        return "met" if all(held) else "within the noise" if any(held) else "missed"

    def as_json(self) -> dict[str, object]:
        met = self.result == "met" if self.target else None
        return {**asdict(self), "ratio": self.ratio, "met": met, "result": self.result}

    def _amount(self, value: float) -> str:
        return f"{_number(value)} {self.unit}".strip()

    def _target_text(self) -> str:
        if not self.target:
            return ""
        amount = f"{self.target.limit:,g} {self.unit}"
        texts = {"figure": amount, "excess": f"+{amount}", "ratio": f"{self.target.limit:g}x",
                 "error": f"±{self.target.limit:g}%", "spread": "the spread"}
        return f"{self.target.relation} {texts[self.target.of]}"

    def cells(self) -> list[str]:
        base = self.baseline
        return [self.measure, self._amount(self.figure.value),
                f"{self._amount(base.value)}, {self.baseline_name}" if base else "",
                "" if self.ratio is None else _number(self.ratio),
                " / ".join(each.spread for each in (self.figure, base) if each and each.spread),
                self._target_text(), self.result]


HEADINGS = ["Measure", "Figure", "Baseline", "Ratio", "Spread", "Target", "Result"]

# A row that involves no agent has no build.
Rows = Iterator[tuple[Build | None, Row]]


@dataclass(frozen=True)
class Comparison:
    measure: str
    unit: str
    this: Figure
    other: Figure

    @property
    def verdict(self) -> str:
        return self.this.verdict(self.other)

    def cells(self) -> list[str]:
        figures = [cell for each in (self.this, self.other)
                   for cell in (f"{_number(each.value)} {self.unit}".strip(), each.spread)]
        ratio = _number(self.this.value / self.other.value) if self.other.value else ""
        return [self.measure, *figures, ratio, self.verdict]


def compare(these: Sequence[Row], others: Sequence[Row]) -> list[Comparison]:
    figures = {row.measure: row.figure for row in others}
    return [Comparison(row.measure, row.unit, row.figure, figures[row.measure])
            for row in these if row.measure in figures]


def table(headings: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Markdown, aligned so that it reads well in a terminal too."""
    widths = [max(map(len, column)) for column in zip(headings, *lines)]
    rule = ["-" * width for width in widths]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |"
                     for line in (headings, rule, *lines))
