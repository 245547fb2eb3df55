"""Every kind of change and fault in a random order, with the kernel checked after each."""
import collections
import signal
import time
from dataclasses import dataclass

import hindrances
import invariants
import pytest
import soak
from agent import NO_SWEEP, STRICT, Workload
from churn import GUARANTEED
from control import Request
from machine import (V2, allowed, cgroup_of, cpus, has_shares, mount, move, quota, read, threads,
                     wait_for)
from puppets import nodes_allowed

pytestmark = pytest.mark.core

BURSTABLE = 1
MOST_CONTAINERS = 6
CPUS_TO_GIVE = 6
TUNING = {"mems": "local", "thread": "*=own"}


@dataclass
class Container:
    workload: Workload
    milli: int
    first_milli: int
    qos: int
    cpus: set[int]
    is_tuned: bool

    @property
    def owned(self):
        return self.milli // 1000 if self.qos == GUARANTEED and self.milli % 1000 == 0 else 0

    def is_tuned_as_asked(self):
        pid, nodes = self.workload.pid, {cpu // 4 for cpu in self.cpus}
        if not self.is_tuned:
            return nodes_allowed(pid) == "0-1"
        return (cpus(nodes_allowed(pid)) == nodes and
                cpus(allowed(pid)) in [{cpu} for cpu in self.cpus])


class Node:
    """Does things to a real agent, and knows what must come of them."""

    def __init__(self, agent, dice):
        self.agent, self.dice = agent, dice
        self.containers = {}
        self.names = (f"c{number}" for number in range(10 ** 6))
        self.acts = collections.Counter()
        self.answer_seconds = 0.1

    def _pick(self):
        return self.dice.choice(list(self.containers.items()))

    def _free(self):
        return CPUS_TO_GIVE - sum(each.owned for each in self.containers.values())

    def _ask(self, request, kills):
        began = time.monotonic()
        request.send()
        if kills:
            time.sleep(self.dice.uniform(0, self.answer_seconds))
            self.agent.stop(signal.SIGKILL)
        granted = request.granted_cpus()
        if granted and not kills:
            self.answer_seconds = time.monotonic() - began
        return granted

    def _start_agent(self):
        self.agent.start()
        self.acts.clear()

    def run(self, *, is_hindered=False, kills=False):
        name, qos = next(self.names), self.dice.choice([BURSTABLE, GUARANTEED, GUARANTEED])
        milli = self.dice.choice([500, 1000, 1000, 2000, 3000])
        is_tuned = qos == GUARANTEED and milli % 1000 == 0 and self.dice.random() < 0.5
        request = Request(self.agent, command="run", pod=name, name=name, qos=qos, cpu_milli=milli,
                          tuning=TUNING if is_tuned else {})
        granted = self._ask(request, kills)
        workload = Workload(request.process, granted, cgroup_of(request.process.pid))
        container = Container(workload, milli, milli, qos, granted, is_tuned)
        assert kills or bool(granted) == (container.owned <= self._free() and not is_hindered)
        if granted:
            self.agent.workloads.append(workload)
            self.containers[name] = container
        else:
            request.end()
        if kills:
            self._start_agent()

    def resize(self, chosen=None, *, is_hindered=False, kills=False):
        name, container = chosen or self._pick()
        if container.owned:
            milli = container.first_milli + self.dice.choice([0, 1000, 2000])
            fits = milli // 1000 <= container.owned + self._free()
        else:
            milli, fits = self.dice.choice([300, 700, 1500]), True
        request = Request(self.agent, command="resize", name=name, cpu_milli=milli)
        granted = self._ask(request, kills)
        request.end()
        # A hindrance may be beside the point.
        assert kills or bool(granted) == fits or (is_hindered and not granted)
        if granted:
            container.milli, container.cpus = milli, granted
        if kills:
            self._start_agent()
        if kills and not granted:
            self._settle_resize(container, milli)

    def _settle_resize(self, container, milli):
        """With no answer it may have happened, but then whole."""
        invariants.check(self.agent)
        now = invariants.effective(container.workload.cgroup)
        if has_shares(container.workload.cgroup, milli * 1024 // 1000):
            container.milli = milli
        assert not container.owned or now <= container.cpus or now >= container.cpus
        container.cpus = now

    def end(self):
        name, container = self._pick()
        del self.containers[name]
        self.agent.workloads.remove(container.workload)
        container.workload.kill()

    def sabotage(self):
        cgroup = self._pick()[1].workload.cgroup
        wrong = self.dice.choice(["0-7", "0", "1-2"])
        if not V2:
            # Or v1 would refuse.
            for parent in reversed(cgroup.parents[:-len(self.agent.root.parts)]):
                (parent / "cpuset.cpus").write_text("0-7")
        (cgroup / "cpuset.cpus").write_text(wrong)
        self.acts["drift"] += 1

    def escape(self):
        workload = self._pick()[1].workload
        others = [each.workload.cgroup for each in self.containers.values()]
        others.remove(workload.cgroup)
        move(workload.pid, self.dice.choice([mount(), *others]))
        self.acts["escape"] += 1

    def failing_write(self):
        chosen = self._pick()
        with hindrances.lowest_quota(chosen[1].workload.cgroup):
            self.resize(chosen, is_hindered=True)
        if V2:
            with hindrances.no_new_cgroup(self.agent):
                self.run(is_hindered=True)

    def failing_checkpoint(self):
        with hindrances.no_checkpoint(self.agent):
            self.dice.choice([self.run, self.resize, self.end])()
            invariants.check(self.agent, saved=False)

    def _snapshot(self):
        return [(read(each.workload.cgroup / "cpuset.cpus"), cgroup_of(each.workload.pid))
                for each in self.containers.values()]

    def pause(self):
        assert self.agent.cli("pause").returncode == 0
        self.dice.choice([self.end, self.sabotage, self.escape])()
        before = self._snapshot()
        if self.dice.random() < 0.2:
            self.agent.stop(signal.SIGKILL)
            self._start_agent()
            self.acts = None
        wait_for("it to notice", lambda: len(self.agent.status()["containers"]) == len(before))
        assert self._snapshot() == before
        assert self.agent.cli("resume").returncode == 0

    def crash(self):
        act = self.dice.choice([self.run, self.resize, self.end, self.sabotage, self.escape])
        if act in (self.run, self.resize):
            act(kills=True)
            return
        self.agent.stop(signal.SIGKILL)
        act()
        self.agent.start()
        self.acts = None

    def _counted(self):
        found = self.agent.status()["violations"]
        return collections.Counter({kind: found[kind] for kind in ("drift", "escape")})

    def _is_as_asked(self):
        status = {each["name"]: each for each in self.agent.status()["containers"]}
        return status.keys() == self.containers.keys() and all(
            cgroup_of(tid) == each.workload.cgroup
            for each in self.containers.values() for tid in threads(each.workload.pid))

    def check(self):
        wait_for("each process to be in its container", self._is_as_asked)
        invariants.check(self.agent)
        for name, each in self.containers.items():
            for cgroup in (each.workload.cgroup, each.workload.cgroup.parent):
                assert has_shares(cgroup, each.milli * 1024 // 1000), name
                assert quota(cgroup) == (None if each.owned else each.milli * 100), name
            if each.owned:
                assert invariants.effective(each.workload.cgroup) == each.cpus, name
                assert len(each.cpus) == each.owned, name
            wait_for(f"the threads and the memory of {name}", each.is_tuned_as_asked)
        # A new agent counts what it finds at most once, and cannot tell who has done it.
        if self.acts is None:
            self.acts = self._counted()
            assert self.acts.total() <= 1
        assert self._counted() == self.acts

    def steps(self):
        """Each round has every kind of step, the slow one less often."""
        while True:
            steps = [self.run, self.run, self.resize, self.end, self.sabotage, self.escape,
                     self.failing_write, self.failing_checkpoint, self.pause] * 2 + [self.crash]
            self.dice.shuffle(steps)
            for step in steps:
                yield (self.run if not self.containers else
                       self.end if len(self.containers) > MOST_CONTAINERS else step)


def test_invariants_hold_after_each_step(own_agent, dice):
    node = Node(own_agent.start(*STRICT, *NO_SWEEP), dice)
    for number, step in zip(range(soak.count(20, 2000)), node.steps()):
        print(number, step.__name__)
        step()
        node.check()
