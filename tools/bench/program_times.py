"""How long a BPF program runs, by the kernel's statistics, beside an empty one on the same events.

Reading the clock for those statistics takes longer than our programs do, and that time changes from
second to second. So a baseline from another moment would hide what we add.
"""
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from results import Figure
from sandbox import BenchError, Sandbox, descriptors

ROUNDS = 5
# Some clocks advance in steps of 10 ns, and a program's time sticks to one step until it is loaded
# again. So a round is the mean of several loads: an even number, and ROUNDS an odd one, so that
# each round has both orders of `beside_empty` equally often.
LOADS_PER_ROUND = 6
LOADS = ROUNDS * LOADS_PER_ROUND

# The process whose program is on each tracepoint.
Holders = dict[str, int]
T = TypeVar("T")


@dataclass(frozen=True)
class Times:
    """The mean nanoseconds for one event, summed over the tracepoints that it passes."""
    program: float
    empty: float


def in_rounds(loads: Sequence[float]) -> Figure:
    return Figure.median([statistics.mean(loads[first::ROUNDS]) for first in range(ROUNDS)])


def run_totals(pid: int, tracepoint: str) -> tuple[int, int]:
    """The nanoseconds and the runs so far of that process's one program on the tracepoint."""
    objects = list(descriptors(pid))
    attached = next(each["prog_id"] for each in objects if each.get("tp_name") == tracepoint)
    program = next(each for each in objects if "run_cnt" in each and each["prog_id"] == attached)
    return int(program["run_time_ns"]), int(program["run_cnt"])


def tracepoints_of(pid: int) -> set[str]:
    return {each["tp_name"] for each in descriptors(pid) if "tp_name" in each}


@contextmanager
def empty_programs(sandbox: Sandbox, tracepoints: Sequence[str]) -> Iterator[Holders]:
    """Programs run in the order of their attaching, and the first finds the caches cold.

    So attach one set that is not measured before all the others.
    """
    with ExitStack() as probes:
        yield {name: probes.enter_context(sandbox.probe("empty", name)).pid for name in tracepoints}


@contextmanager
def beside_empty(sandbox: Sandbox, tracepoints: Sequence[str], load: int,
                 program: AbstractContextManager[T]) -> Iterator[tuple[T, Holders]]:
    """Starts `program` and its baseline, in an order that alternates with the number of the load.

    Of two empty programs, the last on a tracepoint can take 14 ns less than the one before it.
    """
    baseline = empty_programs(sandbox, tracepoints)
    if load % 2:
        with baseline as empty, program as started:
            yield started, empty
    else:
        with program as started, baseline as empty:
            yield started, empty


def time_programs(sandbox: Sandbox, pid: int, empty: Holders, events: int,
                  act: Callable[[], object]) -> Times:
    """Times that process's programs on the tracepoints of `empty`. `act` must make the events."""
    sides = (dict.fromkeys(empty, pid), empty)
    before = [{name: run_totals(side[name], name) for name in side} for side in sides]
    with sandbox.probe("statistics"):
        act()

    def mean(side: int, name: str) -> float:
        time, runs = run_totals(sides[side][name], name)
        time_before, runs_before = before[side][name]
        if runs - runs_before < events:
            raise BenchError(f"{name} fired {runs - runs_before} times in {events} events")
        return (time - time_before) / (runs - runs_before)

    return Times(*(sum(mean(side, name) for name in empty) for side in (0, 1)))
