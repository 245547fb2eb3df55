"""More than the agent's rings, maps and limits were made for."""
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import churn
import invariants
import pytest
import soak
from agent import NO_SWEEP, STRICT, start_workload
from invariants import Footprint
from intruders import frozen, rival
from machine import (WORKLOAD, allowed, cgroup_of, context_switches, forks, mount, move,
                     remove_cgroup, threads, wait_for)
from pod_tree import Pod, write_kubelet_checkpoint

pytestmark = [pytest.mark.once, pytest.mark.slow]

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


@pytest.fixture
def agent(own_agent):
    """Under the usual limit on descriptors, on a node whose other tenants took every watch."""
    with sysctls({"fs/inotify/max_user_instances": 0, "fs/inotify/max_user_watches": 0,
                  "fs/fanotify/max_user_marks": 0, "fs/fanotify/max_queued_events": 2}):
        yield own_agent.start(*FLAGS, wrapper=["prlimit", "--nofile=1024:1024"])


def start_crowd(agent, count):
    """That many containers in one pod, with none of the cost of a runtime."""
    agent.workloads.append(start_workload(WORKLOAD, "crowd", str(count)))
    first = agent.workloads[-1].pid
    pod = Pod(agent, "crowd", "besteffort")
    cgroups = [pod.cgroup / f"{number:064x}" for number in range(count)]
    pids = [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]
    (pod.cgroup / "cgroup.subtree_control").write_text("+cpuset")
    with frozen(agent):
        for pid, cgroup in zip(pids, cgroups, strict=True):
            cgroup.mkdir()
            move(pid, cgroup)
    return cgroups


def wait_for_containers(agent, count, seconds):
    """A scrape waits for the agent to take in a crowd, and may take as long. It must not fail."""
    def tracked():
        return sum(value for name, value in agent.metrics(seconds).items()
                   if name.startswith("containers{"))

    wait_for(f"{count} containers", lambda: tracked() == count, seconds)


def test_usual_limit_on_descriptors_is_raised(agent):
    assert resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE)[0] > 8 * MOST_CONTAINERS


def test_agent_that_is_out_of_descriptors_says_so_and_recovers(agent):
    pid = agent.process.pid
    g, ending = agent.run("--cpus", "2"), agent.run("--cpus", "2", mode="crowd", threads=2)
    limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (Footprint.of(agent).descriptors + 20, limit[1]))
    refused = agent.cli("run", "--", "true")
    assert refused.returncode == 125 and "raise the limit on open files" in refused.stderr

    # Fewer, and poll() fails.
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (8, limit[1]))
    ending.kill()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(agent.socket[1])
        agent.wait_for_log("clients must wait.*raise the limit on open files")
        agent.wait_for_log("keeps its CPUs until.*raise the limit on open files")
        sleeps = context_switches(pid)
        wait_for("it to sleep between attempts", lambda: context_switches(pid) > sleeps + 10)
        invariants.check_repairs_go_on(g.cgroup)
    assert (agent.log.count("clients must wait"), agent.log.count("keeps its CPUs")) == (1, 1)

    resource.prlimit(pid, resource.RLIMIT_NOFILE, limit)
    invariants.check(agent)
    assert (agent.status()["exclusive"], allowed(g.pid)) == ("2-3", "2-3")


def test_start_with_too_few_descriptors_names_the_limit(own_agent):
    process = own_agent.launch(*FLAGS, wrapper=["setpriv", "--bounding-set=-sys_resource",
                                                "prlimit", "--nofile=21"])
    own_agent.process = None
    assert process.wait(120) == 1
    assert "raise the limit on open files" in own_agent.log and "kernel" not in own_agent.log


def test_burst_of_incidents_is_kept_whole(own_agent):
    """A pod has no CAP_SYS_RESOURCE, and so gets no pipe larger than fs.pipe-max-size."""
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent",
                            wrapper=["setpriv", "--bounding-set=-sys_resource"])
    cgroups = start_crowd(agent, 80)
    wait_for_containers(agent, len(cgroups), 120)
    # The main thread waits for a reader of this, and so takes no incident.
    draft = agent.state / "checkpoint.json.new"
    os.mkfifo(draft)
    Pod(agent, "db").start("main", 1000)
    wait_for("room for it", lambda: all(2 not in invariants.effective(each) for each in cgroups))
    for cgroup in cgroups:
        invariants.check_repairs_go_on(cgroup)
    draft.read_text()
    wait_for("every drift in the log", lambda: agent.log.count("drift:") == len(cgroups))
    assert agent.violations() == {"drift": len(cgroups)}


@pytest.mark.memory
def test_status_of_a_crowd_leaves_no_memory_behind(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent")
    wait_for_containers(agent, len(start_crowd(agent, 250)), 120)
    before = Footprint.of(agent)
    assert len(agent.status()["containers"]) == 250
    agent.get("/healthz")  # is answered after the other client is done with
    before.check_flat(agent, kib=128)


def test_overflowing_write_watch_loses_no_repair(own_agent):
    """With no sweep, and with tasks that sleep, only the overflow tells of the last two writes."""
    with sysctls({"fs/fanotify/max_queued_events": 2}):
        agent = own_agent.start(*STRICT, *NO_SWEEP)
    workloads = [agent.run("--cpus", "1") for _ in range(4)]
    invariants.check(agent)
    with frozen(agent):
        for workload in workloads:
            (workload.cgroup / "cpuset.cpus").write_text("0-7")
    invariants.check(agent)
    assert agent.counter('events_dropped_total{source="write_watch"}') > 0
    assert (agent.repairs()["drift"], agent.gauge("write_watch_enabled")) == (4, 1)


def test_overloaded_loop_gives_up_real_time_priority_and_regains_it(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent")
    [loop] = [tid for tid, name in threads(agent.process.pid).items() if name == "cpuwarden-loop"]

    def wait_for_policy(what, policy):
        wait_for(what, lambda: os.sched_getscheduler(loop) == policy)

    # So many that their limits together allow more answers than a fast machine has time for.
    cgroups = start_crowd(agent, 100)
    wait_for_containers(agent, len(cgroups), 120)
    invariants.check_repairs_go_on(agent.run("--cpus", "2").cgroup)
    wait_for_policy("real-time priority", os.SCHED_FIFO)
    with rival(cgroups, "4-7"):
        wait_for_policy("the loop to step down", os.SCHED_OTHER)
        invariants.check_repairs_go_on(agent.workloads[-1].cgroup)
    wait_for_policy("the loop to step up again", os.SCHED_FIFO)
    assert os.sched_getparam(loop).sched_priority == 40


def test_escape_that_a_full_ring_lost_is_repaired(own_agent):
    """No sweep comes, so only the scan that the overflow asks for can find the second escape."""
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    noisy, unseen = agent.run(), agent.run("--cpus", "2")
    with frozen(agent):
        with open(mount() / "cgroup.procs", "wb", buffering=0) as outside:
            for _ in range(5000):
                outside.write(b"%d" % noisy.pid)
        move(unseen.pid, mount())
    wait_for("both to return", lambda: all(cgroup_of(w.pid) == w.cgroup for w in (noisy, unseen)))
    assert agent.counter('events_dropped_total{source="sightings"}') > 0
    assert (agent.repairs(), agent.gauge("sweeps_total")) == ({"escape": 2}, 0)
    invariants.check(agent)


@pytest.mark.memory
def test_fork_storm(agent):
    g = agent.run("--cpus", "2")
    storm = agent.run(mode="fork", threads=2)
    before, goal = Footprint.warmed_up(agent), forks() + soak.count(300, 20000)
    wait_for("the storm", lambda: invariants.check_repairs_go_on(g.cgroup) or forks() > goal, 900)
    invariants.check(agent)
    assert agent.violations().keys() == {"drift"}
    assert agent.counter('events_dropped_total{source="task_records"}') == 0
    storm.kill()
    before.check_flat(agent)


@pytest.mark.memory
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
    # A few lost records are below this bound. LeakSanitizer finds them when the agent exits.
    before.check_flat(agent, kib=256)


@pytest.mark.soak
@pytest.mark.memory
def test_rival_is_named_and_holds_up_no_neighbours(agent):
    g, other = agent.run("--cpus", "2", "--name", "fought"), agent.run("--cpus", "2")
    conflicts = 'conflicts_total{namespace="host",pod="fought",container="fought"}'
    before, began = Footprint.warmed_up(agent), time.monotonic()
    # An emulated kernel takes only the right value quickly enough to use up the agent's burst.
    script = "value=2-3; trap value=0-7 USR1; while :; do echo $value; done"
    with open(g.cgroup / "cpuset.cpus", "w") as file:
        writer = subprocess.Popen(["bash", "-c", script], stdout=file)
    try:
        wait_for("a conflict", lambda: conflicts in agent.metrics(), 600)
        writer.send_signal(signal.SIGUSR1)
        agent.wait_for_repair("drift")
        invariants.check_repairs_go_on(other.cgroup)
        assert agent.run("--cpus", "1").first_cpus == {6}
        agent.wait_for_repair("drift", agent.repairs()["drift"] + 10)
    finally:
        writer.kill()
        writer.wait()
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    invariants.check(agent)
    assert [name for name in agent.metrics() if name.startswith("conflicts")] == [conflicts]
    agent.wait_for_log(rf"conflict: host/fought/fought: .*{writer.pid}")
    # The documented limits. A slow machine keeps them easily, so test_repair.py has a tight one.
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
    before = Footprint.warmed_up(agent)
    cgroups = start_crowd(agent, MOST_CONTAINERS + 3)
    wait_for_containers(agent, MOST_CONTAINERS, 1200)
    refused = agent.cli("run", "--", "true")
    assert refused.returncode == 125 and "the most that can be tracked" in refused.stderr
    invariants.check_repairs_go_on(g.cgroup)
    invariants.check_repairs_go_on(next(each for each in cgroups
                                        if invariants.effective(each) == {4, 5, 6, 7}))
    agent.stop()
    agent.launch(wrapper=["prlimit", "--nofile=1024:524288"])
    wait_for("a start on the full node", lambda: "ready:" in agent.log, 1200)
    assert agent.status()["exclusive"] == "2-3"
    agent.read_port()

    agent.workloads.pop().kill()
    remove_cgroup(agent.root / "kubepods")
    wait_for_containers(agent, 1, 1200)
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


def test_kubelets_checkpoint_is_read_without_inotify(agent):
    assert "inotify" in agent.log
    write_kubelet_checkpoint(agent, "static", "2-7")
    process, agent.process = agent.process, None
    assert process.wait(30) == 1
    assert "will allocate no more" in agent.log
