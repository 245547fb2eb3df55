"""Figures, the targets that they are held to, and the tables that show them."""
import math
import operator
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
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

    @staticmethod
    def median(samples: Sequence[float]) -> "Figure":
        return Figure(statistics.median(samples), min(samples), max(samples), len(samples))

    @staticmethod
    def mean(samples: Sequence[float]) -> "Figure":
        return Figure(statistics.mean(samples), min(samples), max(samples), len(samples))

    @staticmethod
    def percentile(rounds: Sequence[Sequence[float]], percent: int) -> "Figure":
        """For rounds of many samples. The spread is that of the same percentile in each."""
        def pick(some: Sequence[float]) -> float:
            return sorted(some)[math.ceil(len(some) * percent / 100) - 1]

        samples = [sample for each in rounds for sample in each]
        parts = [pick(each) for each in rounds]
        return Figure(pick(samples), min(parts), max(parts), len(samples))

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

    @property
    def met(self) -> bool | None:
        if not self.target:
            return None
        base = self.baseline.value if self.baseline else math.nan
        ratio = math.nan if self.ratio is None else self.ratio
        value = {"figure": self.figure.value, "excess": self.figure.value - base, "ratio": ratio,
                 "error": 100 * abs(ratio - 1),
                 "spread": self.figure.low - self.baseline.high if self.baseline else math.nan,
                 }[self.target.of]
        holds = operator.lt if self.target.relation == "<" else operator.le
        return bool(holds(value, self.target.limit))

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "ratio": self.ratio, "met": self.met}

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
                self._target_text(), {True: "met", False: "missed", None: ""}[self.met]]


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
