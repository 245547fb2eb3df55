"""Wrong cpusets and threads on wrong CPUs, with no sweep to hide a missed event."""
import os
import platform
import subprocess
import time
from contextlib import closing

import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from intruders import frozen, rival
from invariants import Inspections
from machine import (QUOTA_FILE, V2, WORKLOAD, allowed, cgroup_of, context_switches, cpu_seconds,
                     cpu_stat, mount, move, quota, read, threads, twin, wait_for)

pytestmark = pytest.mark.core

# For one container: 500 answers to its events, and a retry every 10 ms for those passed over.
ANSWER_BURST, ANSWERS_A_SECOND = 1000, 600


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
    # Often, so that some wrong write comes while the agent is looking at the right one.
    for _ in range(100):
        (g.cgroup / "cpuset.cpus").write_text("2-3")
        (g.cgroup / "cpuset.cpus").write_text("2-4")
        wait_for("the repair", lambda: allowed(g.pid) == "2-3")
    assert agent.violations() == {"drift": 100}
    assert agent.gauge("cpuset_writes_total") == writes + 100


@pytest.mark.skipif(not V2, reason="v1 has no subtree_control")
@pytest.mark.parametrize("levels", [1, 4])
def test_removed_controller_comes_back(agent, levels):
    g = agent.run("--cpus", "2", "--name", "g")
    for round_ in (1, 2):
        with frozen(agent):
            for parent in g.cgroup.parents[:levels]:
                for child in parent.glob("*/cgroup.subtree_control"):
                    child.write_text("-cpuset")
                (parent / "cgroup.subtree_control").write_text("-cpuset")
            assert not (g.cgroup / "cpuset.cpus").exists()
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


@pytest.mark.skipif(V2, reason="on v2 a cpuset bounds its descendants by itself")
def test_v1_descendants_keep_what_they_can_of_their_cpus(agent):
    s = agent.run()
    cpus = {"a": ("2-5", "4-5"), "a/b": ("2", "4-5"), "a/b/c": ("2", "4-5"), "a/d": ("3,5", "5"),
            "e": ("3", "4-7"), "empty": ("", "")}
    for name, (before, _) in cpus.items():
        (s.cgroup / name).mkdir()
        (s.cgroup / name / "cpuset.cpus").write_text(before + "\n")

    assert agent.run("--cpus", "2").first_cpus == {2, 3}
    assert allowed(s.pid) == "4-7"
    for name, (_, after) in cpus.items():
        assert read(s.cgroup / name / "cpuset.cpus") == after, name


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
    with frozen(agent):
        (g.cgroup / "cpuset.cpus").write_text("1")
        switches = context_switches(g.pid)
        wait_for("G to run there", lambda: context_switches(g.pid) > switches + 10)
    agent.wait_for_repair("reserved_cpu")
    assert agent.violations() == {"drift": 1, "reserved_cpu": 1}
    assert agent.counter("events_deduplicated_total") > 0


@pytest.mark.skipif(platform.machine() == "aarch64",
                    reason="emulated, this guest can be too slow to reach the limit")
def test_rival_is_answered_at_a_bounded_rate(agent):
    g = agent.run("--cpus", "2", "--name", "fought")
    other = agent.run("--cpus", "2")
    conflicts = 'conflicts_total{namespace="host",pod="fought",container="fought"}'
    with closing(Inspections(g.cgroup)) as answers:
        began = time.monotonic()

        def check_rate():
            count, seconds = answers.count(), time.monotonic() - began
            assert count <= ANSWER_BURST + ANSWERS_A_SECOND * seconds, f"in {seconds:.1f} s"

        with rival([g.cgroup], "2-3"):
            wait_for("a conflict", lambda: check_rate() or conflicts in agent.metrics(), 120)
            # The conflict proves that this machine outruns the limit. With the burst spent, an
            # agent that went on at that pace would cross the bound.
            spent = answers.count()
            assert spent >= ANSWER_BURST
            wait_for("more answers", lambda: check_rate() or answers.count() > spent + 3000, 120)
            (other.cgroup / "cpuset.cpus").write_text("0-7")
            wait_for("the other container", lambda: allowed(other.pid) == "4-5")
        print(f"{answers.count()} answers in {time.monotonic() - began:.1f} s")
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    wait_for("the contested container", lambda: allowed(g.pid) == "2-3")


def test_rival_above_a_container_is_answered_at_a_bounded_rate(agent):
    g, other = agent.run("--cpus", "2", "--name", "below"), agent.run("--cpus", "2")
    conflicts = 'conflicts_total{namespace="host",pod="below",container="below"}'
    with rival([twin(g.cgroup.parent, "cpu")], "max" if V2 else "-1", QUOTA_FILE):
        wait_for("a conflict", lambda: conflicts in agent.metrics(), 120)
        (twin(other.cgroup.parent, "cpu") / QUOTA_FILE).write_text("200000")
        wait_for("a repair that is queued", lambda: quota(other.cgroup.parent) is None)
    (twin(g.cgroup.parent, "cpu") / QUOTA_FILE).write_text("200000")
    wait_for("the contested file", lambda: quota(g.cgroup.parent) is None)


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
