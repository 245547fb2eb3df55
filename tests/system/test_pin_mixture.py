"""Pins, reloads, renames and waiting pods in a random order, with full disks and hung peers."""
import json
import signal
from contextlib import ExitStack
from functools import partial

import invariants
import pytest
import soak
from agent import NO_SWEEP, STRICT
from hindrances import full_disk
from machine import allowed, cpus, wait_for
from peers import hung_bus
from pinning import declare, notes
from pod_resources import hung_kubelet
from pod_tree import Pod, write_kubelet_checkpoint
from puppets import nodes_allowed

pytestmark = pytest.mark.core

CPUS_TO_GIVE = 6
COMMANDED, DECLARED = ("a", "b"), ("c", "d")
TUNING = ("--mems=local", "--thread=*=own")


class Host:
    """Does things to a real agent, and knows what must come of them."""

    def __init__(self, agent, dice, job, docker, disk):
        self.agent, self.dice, self.docker, self.disk = agent, dice, docker, disk
        self.file = agent.home / "pins.yaml"
        self.tasks = {f"cgroup/batch/{name}": job(name) for name in COMMANDED + DECLARED}
        self.asked, self.had, self.tuned = {}, {}, set()
        self.pod = self.pod_task = None
        self.is_disk_full = False
        self.names = (f"n{number}" for number in range(10 ** 6))
        declare(self.file)

    def _declared(self):
        return {name: f"cpus: {self.asked[target]}" for name in DECLARED
                if (target := f"cgroup/batch/{name}") in self.asked}

    def _free(self):
        return CPUS_TO_GIVE - len(cpus(self.agent.status()["exclusive"]))

    def _change(self, command, wanted, tuned):
        """It succeeds exactly if it fits and can be written down."""
        fits = sum(wanted.values()) - sum(self.asked.values()) <= self._free()
        done = self.agent.cli(*command)
        is_new = (wanted, tuned) != (self.asked, self.tuned)
        assert (done.returncode == 0) == (fits and not (self.is_disk_full and is_new)), done.stderr
        if done.returncode == 0:
            self.asked, self.tuned = wanted, tuned
        declare(self.file, **self._declared())

    def pin(self):
        target, count = f"cgroup/batch/{self.dice.choice(COMMANDED)}", self.dice.randint(1, 4)
        tuning = self.dice.choice([(), TUNING])
        self._change(["pin", target, "--cpus", str(count), *tuning], self.asked | {target: count},
                     self.tuned | {target} if tuning else self.tuned - {target})

    def unpin(self):
        target = f"cgroup/batch/{self.dice.choice(COMMANDED)}"
        # The last pin's end takes no room, since it removes the record.
        if target in self.asked and (len(self.asked) > 1 or not self.is_disk_full):
            self._change(["unpin", target], {k: v for k, v in self.asked.items() if k != target},
                         self.tuned - {target})

    def reload(self):
        counts = {name: self.dice.randint(1, 3)
                  for name in self.dice.sample(DECLARED, self.dice.randint(self.is_disk_full, 2))}
        declare(self.file, **{name: f"cpus: {count}" for name, count in counts.items()})
        kept = {k: v for k, v in self.asked.items() if k.rpartition("/")[2] not in DECLARED}
        self._change(["reload"], kept | {f"cgroup/batch/{k}": v for k, v in counts.items()},
                     self.tuned)

    def rename(self):
        """The labelled container, which is started first if there is room for one."""
        old, name = next(iter(self.docker.tasks), None), next(self.names)
        if old:
            self.docker.rename(old, name)
            for each in (self.asked, self.had, self.tasks):
                each[f"docker/{name}"] = each.pop(f"docker/{old}")
            assert self.agent.cli("pin", "docker/none", "--cpus", "1").returncode == 1
        elif self._free():
            self.tasks[f"docker/{name}"] = self.docker.run(name, {"cpuwarden.cpus": "1"})
            self.asked[f"docker/{name}"] = 1

    def pod_comes_or_goes(self):
        """It asks for one more CPU than is free, and so waits."""
        if self.pod:
            self.agent.workloads.remove(self.pod_task)
            self.pod_task.kill()
            self.pod.delete()
            self.pod = None
        else:
            self.pod = Pod(self.agent, next(self.names))
            self.pod_task = self.pod.start("main", 1000 * min(self._free() + 1, CPUS_TO_GIVE))

    def full_disk(self):
        self.is_disk_full = True
        with full_disk(self.disk, 0):
            self.dice.choice([self.pin, self.unpin, self.reload])()
        self.is_disk_full = False

    def hung_peers(self):
        with ExitStack() as stack:
            for peer in (hung_bus(), self.docker.hung(), hung_kubelet(self.agent.home)):
                stack.enter_context(peer)
            self.dice.choice([self.pin, self.unpin, self.reload, self.pod_comes_or_goes])()
            self.check()

    def crash(self):
        self.agent.stop(signal.SIGKILL)
        self.agent.start()

    def _is_as_asked(self):
        status = self.agent.status()
        held = {each["target"]: cpus(each["cpus"]) for each in status["pins"]}
        return (len(status["containers"]) == len(self.asked) + bool(self.pod) and
                {target: len(its) for target, its in held.items()} == self.asked and [held])

    def _is_in_place(self, target, own):
        pid = self.tasks[target].pid
        has, nodes = cpus(allowed(pid)), cpus(nodes_allowed(pid))
        if target in self.tuned:
            return len(has) == 1 and has <= own and nodes == {cpu // 4 for cpu in own}
        return has == own and nodes == {0, 1}

    def check(self):
        [held] = wait_for("the pins to be as asked", self._is_as_asked)
        invariants.check(self.agent)
        for target in self.tasks:
            wait_for(f"{target} to be in place", partial(
                self._is_in_place, target, held.get(target, set(range(8)))))
        for target in held.keys() & self.had.keys():
            assert held[target] <= self.had[target] or held[target] >= self.had[target], target
        self.had = held
        record = self.disk / "pins.json"
        saved = json.loads(record.read_text())["pins"] if record.exists() else []
        assert {each["target"]: cpus(each["cpus"]) for each in saved} == held
        assert not self.agent.violations()

    def steps(self):
        while True:
            steps = [self.pin, self.pin, self.unpin, self.reload, self.reload, self.rename,
                     self.rename, self.pod_comes_or_goes, self.full_disk, self.full_disk,
                     self.hung_peers, self.crash]
            self.dice.shuffle(steps)
            yield from steps


def test_invariants_hold_after_each_change_to_the_pins(job, docker, small_disk, own_agent, dice):
    host = Host(own_agent, dice, job, docker, small_disk)
    write_kubelet_checkpoint(own_agent, "none")
    own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent", "--data-dir", str(small_disk),
                    "--workloads", str(host.file))
    for number, step in zip(range(soak.count(12, 1000)), host.steps()):
        print(number, step.__name__)
        step()
        host.check()
    own_agent.stop()
    assert own_agent.cli("uninstall", *own_agent.flags).returncode == 0
    assert {allowed(task.pid) for task in host.tasks.values()} == {"0-7"} and not notes()
    assert {nodes_allowed(task.pid) for task in host.tasks.values()} == {"0-1"}
