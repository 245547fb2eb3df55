"""More than the agent's rings, maps and limits were made for."""
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import churn
import invariants
import pytest
import soak
from agent import NO_SWEEP, STRICT, Agent, start_workload
from invariants import Footprint
from machine import WORKLOAD, cgroup_of, mount, move, remove_cgroup, wait_for
from pod_tree import Pod, write_kubelet_checkpoint

pytestmark = pytest.mark.once

FLAGS = (*STRICT, "--allocator", "agent", "--cpu-manager-reconcile-period", "2s")
MOST_CONTAINERS = 4096


@contextmanager
def sysctls(values):
    files = {Path("/proc/sys", name): value for name, value in values.items()}
    before = {file: file.read_text() for file in files}
    try:
        for file, value in files.items():
            file.write_text(str(value))
        yield
    finally:
        for file, value in before.items():
            file.write_text(value)


@pytest.fixture(scope="module")
def confined_agent():
    """Under the usual limit on descriptors, on a node whose other tenants took every watch."""
    agent = Agent()
    with sysctls({"fs/inotify/max_user_instances": 0, "fs/inotify/max_user_watches": 0,
                  "fs/fanotify/max_user_marks": 0, "fs/fanotify/max_queued_events": 2}):
        yield agent.start(*FLAGS, wrapper=["prlimit", "--nofile=1024:1024"])
        agent.destroy()


@pytest.fixture
def agent(confined_agent):
    confined_agent.forget_the_past()
    yield confined_agent
    print(confined_agent.log[-8000:])
    confined_agent.end_workloads()
    remove_cgroup(confined_agent.root / "kubepods")
    wait_for("all containers to end", lambda: not confined_agent.status()["containers"], 300)


def start_crowd(agent, count):
    """That many containers in one pod, with none of the cost of a runtime."""
    agent.workloads.append(start_workload(WORKLOAD, "crowd", str(count)))
    first = agent.workloads[-1].pid
    pod = Pod(agent, "crowd", "besteffort")
    cgroups = [pod.cgroup / f"{number:064x}" for number in range(count)]
    pids = [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]
    (pod.cgroup / "cgroup.subtree_control").write_text("+cpuset")
    agent.process.send_signal(signal.SIGSTOP)
    for pid, cgroup in zip(pids, cgroups, strict=True):
        cgroup.mkdir()
        move(pid, cgroup)
    agent.process.send_signal(signal.SIGCONT)
    return cgroups


def wait_for_containers(agent, count):
    def tracked():
        # An emulated agent answers no scrape for minutes while it takes in thousands at once.
        with suppress(TimeoutError):
            return sum(value for name, value in agent.metrics().items()
                       if name.startswith("containers{"))

    wait_for(f"{count} containers", lambda: tracked() == count, 1200)


def test_usual_limit_on_descriptors_is_raised(agent):
    assert resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE)[0] > 8 * MOST_CONTAINERS


def test_overflowing_write_watch_loses_no_repair(agent):
    workloads = [agent.run("--cpus", "1") for _ in range(4)]
    agent.process.send_signal(signal.SIGSTOP)
    for workload in workloads:
        (workload.cgroup / "cpuset.cpus").write_text("0-7")
    agent.process.send_signal(signal.SIGCONT)
    invariants.check(agent)
    assert agent.counter('events_dropped_total{source="write_watch"}') > 0
    assert (agent.repairs()["drift"], agent.gauge("write_watch_enabled")) == (4, 1)


def test_escape_that_a_full_ring_lost_is_repaired(agent):
    noisy, unseen = agent.run(), agent.run("--cpus", "2")
    agent.process.send_signal(signal.SIGSTOP)
    with open(mount() / "cgroup.procs", "wb", buffering=0) as outside:
        for _ in range(5000):
            outside.write(b"%d" % noisy.pid)
    move(unseen.pid, mount())
    agent.process.send_signal(signal.SIGCONT)
    wait_for("both to return", lambda: all(cgroup_of(w.pid) == w.cgroup for w in (noisy, unseen)))
    assert agent.counter('events_dropped_total{source="sightings"}') > 0
    assert agent.repairs() == {"escape": 2}
    invariants.check(agent)


def test_fork_storm(agent):
    def forks():
        return int(Path("/proc/stat").read_text().split("processes")[1].split()[0])

    g = agent.run("--cpus", "2")
    storm = agent.run(mode="fork", threads=2)
    before, goal = Footprint.of(agent), forks() + soak.count(300, 20000)
    wait_for("the storm", lambda: invariants.check_repairs_go_on(g.cgroup) or forks() > goal, 900)
    invariants.check(agent)
    assert agent.violations().keys() == {"drift"}
    assert agent.counter('events_dropped_total{source="task_records"}') == 0
    storm.kill()
    before.check_flat(agent)


def test_short_containers_leave_nothing_behind(agent):
    def start_churn(count):
        return subprocess.Popen([sys.executable, "-B", churn.__file__, agent.socket[1], str(count)])

    g = agent.run("--cpus", "1")
    agent.run()
    assert start_churn(3).wait(120) == 0
    invariants.check(agent)
    before = Footprint.of(agent)
    with start_churn(soak.count(20, 5000)) as containers:
        while containers.poll() is None:
            invariants.check_repairs_go_on(g.cgroup)
            time.sleep(0.5)
    assert containers.returncode == 0
    invariants.check(agent)
    before.check_flat(agent, kib=256)


@pytest.mark.soak
def test_rival_is_named_and_holds_up_no_neighbours(agent):
    g, other = agent.run("--cpus", "2", "--name", "fought"), agent.run("--cpus", "2")
    conflicts = 'conflicts_total{namespace="host",pod="fought",container="fought"}'
    before, began = Footprint.of(agent), time.monotonic()
    # An emulated kernel takes only the right value quickly enough to use up the agent's burst.
    script = "value=2-3; trap value=0-7 USR1; while :; do echo $value; done"
    with open(g.cgroup / "cpuset.cpus", "w") as file:
        rival = subprocess.Popen(["bash", "-c", script], stdout=file)
    try:
        wait_for("a conflict", lambda: conflicts in agent.metrics(), 600)
        rival.send_signal(signal.SIGUSR1)
        agent.wait_for_repair("drift")
        invariants.check_repairs_go_on(other.cgroup)
        assert agent.run("--cpus", "1").first_cpus == {6}
        agent.wait_for_repair("drift", agent.repairs()["drift"] + 10)
    finally:
        rival.kill()
        rival.wait()
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    invariants.check(agent)
    assert [name for name in agent.metrics() if name.startswith("conflicts")] == [conflicts]
    agent.wait_for_log(rf"conflict: host/fought/fought: .*{rival.pid}")
    # The documented limits, which a slow machine only makes easier to keep.
    seconds = time.monotonic() - began
    assert agent.counter("cpuset_writes_total") < 1000 + 600 * seconds
    assert agent.log.count("drift:") <= 100 + 10 * seconds
    agent.workloads.pop().kill()
    before.check_flat(agent)


@pytest.mark.soak
def test_more_containers_than_the_map_holds(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent",
                            wrapper=["prlimit", "--nofile=1024:524288"])
    g = agent.run("--cpus", "2")
    before = Footprint.of(agent)
    cgroups = start_crowd(agent, MOST_CONTAINERS + 3)
    wait_for_containers(agent, MOST_CONTAINERS)
    refused = agent.cli("run", "--", "true")
    assert refused.returncode == 125 and "the most that can be tracked" in refused.stderr
    invariants.check_repairs_go_on(g.cgroup)
    invariants.check_repairs_go_on(next(each for each in cgroups
                                        if invariants.effective(each) == {4, 5, 6, 7}))

    agent.workloads.pop().kill()
    remove_cgroup(agent.root / "kubepods")
    wait_for_containers(agent, 1)
    assert agent.run("--cpus", "2").first_cpus == {4, 5}
    agent.workloads.pop().kill()
    invariants.check(agent)
    wait_for("descriptors to close", lambda: Footprint.of(agent).descriptors <= before.descriptors)


@pytest.mark.soak
def test_sweep_stands_in_for_a_write_watch_that_cannot_be_had(own_agent):
    with sysctls({"fs/fanotify/max_user_groups": 0}):
        agent = own_agent.start(*FLAGS)
    assert "the sweep will have to find them" in agent.log
    invariants.check_repairs_go_on(agent.run("--cpus", "2").cgroup)
    invariants.check(agent)


def test_kubelets_checkpoint_is_read_without_inotify(confined_agent):
    assert "inotify" in (confined_agent.home / "log").read_text()
    write_kubelet_checkpoint(confined_agent, "static", "2-7")
    process, confined_agent.process = confined_agent.process, None
    assert process.wait(30) == 1
    assert "will allocate no more" in confined_agent.log
