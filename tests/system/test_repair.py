"""The four kinds of violation, with no sweep to hide a missed event."""
import os
import signal
import subprocess
import threading

import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from machine import (QUOTA_FILE, V2, WORKLOAD, allowed, cgroup_of, context_switches, cpu_seconds,
                     cpu_stat, make_cgroup, mount, move, quota, read, threads, twin, wait_for)


@pytest.fixture
def agent(agent_with):
    return agent_with(*STRICT, *NO_SWEEP)


@pytest.mark.smoke
@pytest.mark.parametrize("mode", ["spin", "sleep"])
def test_overwritten_cpuset_comes_back(agent, mode):
    g = agent.run("--cpus", "2", mode=mode)
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift")
    assert read(g.cgroup / "cpuset.cpus") == allowed(g.pid) == "2-3"
    assert agent.violations()["drift"] == 1
    agent.wait_for_log(rf"drift: .* was '0-7', not 2-3 \(by pid {os.getpid()}, .*; repaired")


def test_rewriting_the_right_value_is_nothing(agent):
    g = agent.run("--cpus", "2")
    writes = agent.gauge("cpuset_writes_total")
    (g.cgroup / "cpuset.cpus").write_text("2-3")
    (g.cgroup / "cpuset.cpus").write_text("2-4")
    agent.wait_for_repair("drift")
    assert agent.violations() == {"drift": 1}
    assert agent.gauge("cpuset_writes_total") == writes + 1


@pytest.mark.skipif(not V2, reason="v1 has no subtree_control")
@pytest.mark.parametrize("levels", [1, 4])
def test_removed_controller_comes_back(agent, levels):
    g = agent.run("--cpus", "2", "--name", "g")
    for round_ in (1, 2):
        agent.process.send_signal(signal.SIGSTOP)
        for parent in g.cgroup.parents[:levels]:
            for child in parent.glob("*/cgroup.subtree_control"):
                child.write_text("-cpuset")
            (parent / "cgroup.subtree_control").write_text("-cpuset")
        assert not (g.cgroup / "cpuset.cpus").exists()
        agent.process.send_signal(signal.SIGCONT)
        agent.wait_for_repair("drift", round_)
        assert read(g.cgroup / "cpuset.cpus") == allowed(g.pid) == "2-3"
    assert agent.container("g")["exclusive"]

    (g.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift", 3)


@pytest.mark.skipif(not V2, reason="v1 refuses to shrink a parent")
def test_narrowed_parent_is_drift(agent):
    g = agent.run("--cpus", "2")
    (g.cgroup.parent / "cpuset.cpus").write_text("6-7")
    agent.wait_for_repair("drift")
    assert allowed(g.pid) == "2-3"


@pytest.mark.skipif(V2, reason="only v1 demands an order")
def test_parent_grows_before_its_child(agent):
    g = agent.run("--cpus", "2")
    s = agent.run()
    (s.cgroup.parent / "cpuset.cpus").write_text("4-7")
    g.kill()
    wait_for("S to grow", lambda: allowed(s.pid) == "2-7")
    assert not agent.violations()


@pytest.mark.smoke
def test_escaped_process_is_returned(agent):
    g = agent.run("--cpus", "2", mode="tick", threads=3)
    move(g.pid, mount())
    agent.wait_for_repair("escape")
    assert {(cgroup_of(tid), allowed(tid)) for tid in threads(g.pid)} == {(g.cgroup, "2-3")}
    assert agent.violations() == {"escape": 1}


def test_move_to_another_container_is_an_escape(agent):
    g = agent.run("--cpus", "2")
    s = agent.run()
    move(s.pid, g.cgroup)
    agent.wait_for_repair("escape")
    assert cgroup_of(s.pid) == s.cgroup


@pytest.mark.skipif(V2, reason="on v2 a thread cannot leave alone")
def test_escaped_thread_is_returned(agent):
    g = agent.run("--cpus", "2", threads=2)
    tid = max(threads(g.pid))
    (mount() / "tasks").write_text(str(tid))
    agent.wait_for_repair("escape")
    assert cgroup_of(tid) == g.cgroup


def test_child_cgroup_belongs_to_its_container(agent):
    s = agent.run(mode="tick")
    child = s.cgroup / "inner"
    child.mkdir()
    move_in = [(child / "cgroup.procs", str(s.pid))]
    if V2:
        steps = [*move_in, (s.cgroup / "cgroup.subtree_control", "+cpuset"),
                 (child / "cpuset.cpus", "3")]
    else:
        steps = [(child / "cpuset.mems", "0"), (child / "cpuset.cpus", "3"), *move_in]
    for file, value in steps:
        file.write_text(value)

    assert agent.run("--cpus", "2").first_cpus == {2, 3}
    assert allowed(s.pid) == "4-7"
    assert not agent.violations()

    move(s.pid, mount())
    agent.wait_for_repair("escape")
    assert cgroup_of(s.pid) == child
    (child / "without-controllers").mkdir()
    s.kill()
    wait_for("its cgroups to go", lambda: not s.cgroup.parent.exists())


def test_workload_may_narrow_itself(agent):
    g = agent.run("--cpus", "2", mode="tick")
    os.sched_setaffinity(g.pid, {3})
    agent.run("--cpus", "1").kill()
    agent.run()
    assert allowed(g.pid) == "3"
    assert not agent.violations()


def test_entering_a_container_is_no_violation(agent):
    g = agent.run("--cpus", "2")
    for _ in range(20):
        with subprocess.Popen([WORKLOAD, "spin", "2"], stdout=subprocess.PIPE) as visitor:
            visitor.stdout.readline()
            move(visitor.pid, g.cgroup)
            visitor.kill()
    assert not agent.violations()


def test_exclusive_container_is_never_throttled(agent):
    g = agent.run("--cpus", "2", mode="spin", threads=2)
    wait_for("G to burn CPU", lambda: cpu_seconds(g.pid) > 1)
    for cgroup in (g.cgroup, g.cgroup.parent):
        assert (quota(cgroup), cpu_stat(cgroup, "nr_throttled")) == (None, 0)

    for cgroup in (g.cgroup, g.cgroup.parent):
        (twin(cgroup, "cpu") / QUOTA_FILE).write_text("200000")
        wait_for("the quota to be lifted again", lambda: quota(cgroup) is None)


def test_repeats_are_held_back_in_the_kernel(agent):
    g = agent.run("--cpus", "2", mode="tick", threads=4)
    agent.process.send_signal(signal.SIGSTOP)
    (g.cgroup / "cpuset.cpus").write_text("1")
    switches = context_switches(g.pid)
    wait_for("G to run there", lambda: context_switches(g.pid) > switches + 10)
    agent.process.send_signal(signal.SIGCONT)
    agent.wait_for_repair("reserved_cpu")
    assert agent.violations() == {"drift": 1, "reserved_cpu": 1}
    assert agent.counter("events_deduplicated_total") > 0


def test_rival_is_answered_at_a_bounded_rate(agent):
    g = agent.run("--cpus", "2", "--name", "fought")
    other = agent.run("--cpus", "2")
    done = threading.Event()

    def rival():
        with open(g.cgroup / "cpuset.cpus", "wb", buffering=0) as file:
            while not done.is_set():
                file.write(b"2-3")

    thread = threading.Thread(target=rival)
    thread.start()
    try:
        wait_for("a conflict", lambda: 'container="fought"' in agent.get("/metrics")[1], 120)
        (other.cgroup / "cpuset.cpus").write_text("0-7")
        wait_for("the other container", lambda: allowed(other.pid) == "4-5")
    finally:
        done.set()
        thread.join()
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    wait_for("the contested container", lambda: allowed(g.pid) == "2-3")


@pytest.mark.parametrize("kind, wrong", [("reserved_cpu", "0"), ("foreign_cpu", "2")])
def test_scheduler_alone_triggers_the_repair(agent_with, kind, wrong):
    agent = agent_with(*STRICT, *NO_SWEEP, "--write-watch=false")
    agent.run("--cpus", "2")
    # Guaranteed, or on v2 the fence would keep it off exclusive CPUs whatever its cpuset.
    s = agent.run("--cpus", "3500m", mode="spin")
    for round_ in (1, 2):
        (s.cgroup / "cpuset.cpus").write_text(wrong)
        agent.wait_for_repair(kind, round_)
        assert allowed(s.pid) == "4-7"
    assert agent.repairs() == agent.violations() == {"drift": 2, kind: 2}
    assert agent.gauge("sweeps_total") == 0


def test_sweep_alone_repairs_a_sleeper(agent_with):
    agent = agent_with(*STRICT, *FAST_SWEEP, "--write-watch=false")
    g = agent.run("--cpus", "2")
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift")
    assert allowed(g.pid) == "2-3"


def test_sqpoll_thread_is_named_and_confined(agent_with):
    agent = agent_with(*STRICT, *FAST_SWEEP, "--write-watch=false")
    agent.run("--cpus", "2")
    s = agent.run(mode="sqpoll")
    agent.wait_for_log(r"(reserved|foreign)_cpu: .*\(iou-sqp-\d+\).*repaired.*reset its affinity")
    assert {allowed(tid) for tid in threads(s.pid)} == {"4-7"}
    assert len(threads(s.pid)) == 2
    assert "drift" not in agent.repairs()


def test_escape_is_only_reported_on_request(agent_with):
    agent = agent_with(*STRICT, *FAST_SWEEP, "--on-escape", "report")
    g = agent.run("--cpus", "2", threads=2)
    outside = make_cgroup(agent.root / "outside")
    move(g.pid, outside)
    agent.wait_for_log("escape: .*not repaired: --on-escape is report")
    agent.wait_for_sweeps()
    assert cgroup_of(g.pid) == outside
    assert (agent.violations(), agent.repairs()) == ({"escape": 1}, {})
