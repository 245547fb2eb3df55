"""SIGKILL while containers come, go and change size, and while the next agent starts."""
import signal
import socket
import time
from contextlib import closing

import invariants
import soak
from agent import NO_SWEEP, STRICT, Workload
from churn import GUARANTEED
from control import Request
from machine import cgroup_of, wait_for
from pod_tree import Pod


class Churn:
    def __init__(self, agent, dice, stillness):
        self.agent, self.dice, self.stillness = agent, dice, stillness
        self.exclusive, self.shared, self.pod = [], [], None
        self.names = (f"c{number}" for number in range(10 ** 6))
        self.sharers = [agent.run(mode="tick", threads=2),
                        Pod(agent, "web", "burstable").start("main")]
        self.elastic = agent.run("--cpus", "1", "--name", "elastic")
        self.owners = [agent.run("--cpus", "1"), Pod(agent, "db").start("main", 1000)]
        invariants.check(agent)
        for owner in self.owners:
            stillness.watch(owner.cgroup)

    def _start_request(self, milli):
        name = next(self.names)
        return Request(self.agent, command="run", pod=name, name=name, qos=GUARANTEED,
                       cpu_milli=milli)

    def _end_one(self, workloads):
        workload = workloads.pop(self.dice.randrange(len(workloads)))
        if workloads is self.exclusive:
            self.stillness.release(workload.cgroup)
        self.agent.workloads.remove(workload)
        workload.kill()

    def _keep_if_granted(self, request, workloads):
        granted = request.granted_cpus()
        if not granted:
            request.end()
            return
        workload = Workload(request.process, granted, cgroup_of(request.process.pid))
        self.agent.workloads.append(workload)
        workloads.append(workload)
        if workloads is self.exclusive:
            assert invariants.effective(workload.cgroup) == granted
            self.stillness.watch(workload.cgroup)

    def burst(self, kill_after=None):
        """Several changes at once. Returns how long the answers took."""
        owner, sharer = self._start_request(1000), self._start_request(300)
        resize = Request(self.agent, command="resize", name="elastic",
                         cpu_milli=self.dice.choice([1000, 2000]))
        steps = [owner.send, sharer.send, resize.send]
        steps += [lambda each=each: self._end_one(each) for each in (self.exclusive, self.shared)
                  if len(each) > self.dice.randrange(2)]
        self.dice.shuffle(steps)
        began = time.monotonic()
        for step in steps:
            step()
        if kill_after is not None:
            time.sleep(max(0, began + kill_after - time.monotonic()))
            self.agent.stop(signal.SIGKILL)
        self._keep_if_granted(owner, self.exclusive)
        self._keep_if_granted(sharer, self.shared)
        self.resized_to = resize.granted_cpus()
        took = time.monotonic() - began
        resize.end()
        return took

    def change_kubelets_tree(self):
        if self.pod:
            self.agent.workloads.remove(self.in_pod)
            self.in_pod.kill()
            self.pod.delete()
            self.pod = None
        else:
            self.pod = Pod(self.agent, next(self.names))
            self.in_pod = self.pod.start("main", self.dice.choice([500, 1000]))

    def check_pinning(self):
        """This much holds at every moment, with or without an agent."""
        self.stillness.check()
        elastic = invariants.effective(self.elastic.cgroup)
        assert self.elastic.first_cpus <= elastic == (self.resized_to or elastic)
        taken = set().union(*(invariants.effective(each.cgroup)
                              for each in self.sharers + self.shared))
        for owner in [self.elastic, *self.owners, *self.exclusive]:
            own = invariants.effective(owner.cgroup)
            assert not own & taken, f"{owner} is not alone on {own}"
            taken |= own


def is_listening(agent):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(agent.socket[1]) == 0


def kill_during_start(agent, dice):
    """Most of a start is spent loading BPF; all that it changes comes after the socket."""
    agent.launch()
    if dice.random() < 0.8:
        wait_for("the socket", lambda: is_listening(agent), 120)
    time.sleep(dice.uniform(0, 0.3))
    agent.stop(signal.SIGKILL)


def test_sigkill_moves_nothing_and_leaks_nothing(own_agent, dice):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent")
    with closing(invariants.Stillness()) as stillness:
        churn = Churn(agent, dice, stillness)
        # Two kills a round.
        for _ in range(soak.count(2, 100)):
            undisturbed = churn.burst()
            churn.burst(kill_after=dice.uniform(0, undisturbed))
            churn.check_pinning()
            if dice.random() < 0.5:
                churn.change_kubelets_tree()
            kill_during_start(agent, dice)
            churn.check_pinning()
            agent.start()
            invariants.check(agent)
            churn.check_pinning()
            assert not agent.violations() and "is damaged" not in agent.log
