"""One wrong act is one violation, also while nothing is repaired."""
import invariants
import pytest
from agent import FAST_SWEEP, STRICT
from intruders import frozen
from machine import V2, allowed, cgroup_of, mount, move, wait_for
from pod_tree import Pod, write_kubelet_checkpoint

BUSY = ("tick", "20")
pytestmark = pytest.mark.slow


def expect(agent, violations):
    wait_for(f"{violations}", lambda: agent.violations().keys() == violations.keys())
    for _ in range(3):
        agent.wait_for_sweeps()
    assert (agent.violations(), agent.repairs()) == (violations, {})


@pytest.mark.parametrize("mode", ["paused", "observing"])
def test_one_write_and_one_move_count_once_each(own_agent, mode):
    agent, pod = own_agent, Pod(own_agent, "db")
    main = pod.start("main", 2000, cpuset="2-3", command=BUSY)
    other = Pod(agent, "web", "burstable").start("web", cpuset="4-7", command=BUSY)
    write_kubelet_checkpoint(agent, "static", "4-7", {pod.uid: {"main": "2-3"}})
    agent.start(*STRICT, *FAST_SWEEP, *["--observe"] * (mode == "observing"))
    if mode == "paused":
        assert agent.cli("pause").returncode == 0
    agent.wait_for_record(other)

    (main.cgroup / "cpuset.cpus").write_text("4-5")
    move(other.pid, mount())
    once = {"drift": 1, "foreign_cpu": 1, "escape": 1}
    expect(agent, once)
    if mode == "paused":
        assert agent.cli("resume").returncode == 0
        wait_for("the repairs", lambda: agent.repairs() == once)
        assert (allowed(main.pid), cgroup_of(other.pid)) == ("2-3", other.cgroup)
        assert agent.violations() == once


def test_change_that_a_pause_holds_back_is_no_drift_but_a_write_is(own_agent):
    agent = own_agent.start(*STRICT, *FAST_SWEEP, "--allocator", "agent")
    g, s = agent.run("--cpus", "2"), agent.run()
    assert agent.cli("pause").returncode == 0
    g.kill()
    new = Pod(agent, "web", "burstable").start("main", command=BUSY)
    wait_for("both to be noticed",
             lambda: agent.container("main") and not agent.status()["exclusive"])
    expect(agent, {})

    (s.cgroup / "cpuset.cpus").write_text("6")
    expect(agent, {"drift": 1})
    assert agent.cli("resume").returncode == 0
    wait_for("the changes", lambda: allowed(s.pid) == allowed(new.pid) == "2-7")
    assert agent.violations() == agent.repairs() == {"drift": 1}


@pytest.mark.skipif(not V2, reason="v1 refuses to narrow a parent")
@pytest.mark.parametrize("is_paused", [False, True])
def test_one_write_above_many_containers_counts_once(own_agent, is_paused):
    agent = own_agent.start(*STRICT, *FAST_SWEEP)
    pods = [[agent.run("--cpus", "1", "--pod", pod, "--name", name) for name in "abc"]
            for pod in "pq"]
    if is_paused:
        assert agent.cli("pause").returncode == 0
    with frozen(agent):
        for pod in pods:
            (pod[0].cgroup.parent / "cpuset.cpus").write_text("0")
    wait_for("an event for each", lambda: agent.log.count("drift:") == 6)
    assert agent.cli("resume").returncode == 0
    invariants.check(agent)
    assert agent.violations()["drift"] == agent.repairs()["drift"] == 2


def test_move_that_a_sweep_sees_halfway_counts_once_and_has_its_mover(own_agent):
    agent = own_agent.start(*STRICT, "--cpu-manager-reconcile-period", "10ms")
    g = agent.run("--cpus", "2", threads=10)
    for _ in range(50):
        move(g.pid, mount())
        wait_for("its return", lambda: cgroup_of(g.pid) == g.cgroup)
    wait_for("the log", lambda: agent.log.count("escape:") >= 50)
    assert agent.violations() == {"escape": 50} and "writer unknown" not in agent.log


def test_kubelets_delay_is_no_drift_until_it_has_missed_its_passes(own_agent):
    agent, pod, web = own_agent, Pod(own_agent, "db"), Pod(own_agent, "web", "burstable")
    web.start("POD", command=BUSY)
    sharer = web.start("main", cpuset="2-7", command=BUSY)
    write_kubelet_checkpoint(agent, "static", "2-7")
    agent.start(*STRICT, "--cpu-manager-reconcile-period", "3s", "--observe")
    write_kubelet_checkpoint(agent, "static", "4-7", {pod.uid: {"main": "2-3"}})
    wait_for("the news", lambda: agent.status()["exclusive"] == "2-3")
    (sharer.cgroup / "cpuset.cpus").write_text("4-7")
    agent.wait_for_sweeps()
    assert not agent.violations()

    write_kubelet_checkpoint(agent, "static", "6-7", {pod.uid: {"main": "2-5"}})
    agent.wait_for_log("drift: default/web/main: cpuset was '4-7', not 6-7")
    assert agent.violations()["drift"] == 1
