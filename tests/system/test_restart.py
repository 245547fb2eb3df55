"""What survives the agent: its death, a pause, and its removal."""
import shutil
import signal

import invariants
import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT, start_workload
from intruders import frozen
from machine import (QUOTA_FILE, V2, WORKLOAD, allowed, cgroup_of, make_cgroup, mount, move, quota,
                     read, twin, wait_for)
from pod_tree import write_kubelet_checkpoint


def test_restart_moves_nothing_and_cleans_up(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    gone = agent.run("--cpus", "2")
    g = agent.run("--cpus", "2", "--name", "g")
    escaped = agent.run("--cpus", "1")
    kubelets = make_cgroup(agent.root / "kubepods/pod1234")
    agent.stop(signal.SIGKILL)
    gone.kill()
    move(escaped.pid, mount())
    assert allowed(g.pid) == "4-5"

    agent.start()
    assert allowed(g.pid) == agent.container("g")["cpus"] == "4-5"
    assert agent.status()["shared"] == "2-3,7"
    assert not gone.cgroup.parent.exists() and kubelets.exists()
    agent.wait_for_repair("escape")
    assert cgroup_of(escaped.pid) == escaped.cgroup


def test_empty_shared_pool_falls_back_to_reserved_cpus(own_agent):
    agent = own_agent.start(*STRICT, *FAST_SWEEP)
    s = agent.run(mode="tick")
    g = agent.run("--cpus", "6")
    for _ in ("first", "restarted"):
        assert (allowed(g.pid), allowed(s.pid)) == ("2-7", "0-1")
        agent.wait_for_log("warning: the shared pool is empty")
        agent.wait_for_sweeps()
        assert agent.gauge("shared_pool_exhausted") == 1 and not agent.violations()
        if _ == "first":
            agent.restart()
    assert agent.gauge("cpuset_writes_total") == 0
    g.kill()
    wait_for("S to leave the reserved CPUs", lambda: allowed(s.pid) == "2-7")


def test_pause_stops_writes_and_survives_a_restart(own_agent):
    agent = own_agent.start(*STRICT, *FAST_SWEEP)
    g = agent.run("--cpus", "2")
    ending, s = agent.run("--cpus", "1"), agent.run(mode="tick")
    assert agent.cli("pause").returncode == 0
    ending.kill()
    agent.wait_for_sweeps()
    assert (allowed(s.pid), ending.cgroup.exists(), agent.violations()) == ("5-7", True, {})
    agent.restart()
    agent.wait_for_sweeps()
    assert (allowed(s.pid), agent.status()["mode"], agent.violations()) == ("5-7", "paused", {})
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_sweeps()
    assert (allowed(g.pid), agent.violations(), agent.repairs()) == ("0-7", {"drift": 1}, {})
    assert "paused" in agent.cli("run", "--", "true").stderr

    assert agent.cli("resume").returncode == 0
    wait_for("the repairs", lambda: (allowed(g.pid), allowed(s.pid)) == ("2-3", "4-7"))
    wait_for("the ended one's cgroup to go", lambda: not ending.cgroup.exists(), 60)


def test_uninstall_keeps_a_quota_that_was_set_since(own_agent):
    agent = own_agent.start(*STRICT)
    g = agent.run("--cpus", "2")
    agent.stop()
    (twin(g.cgroup, "cpu") / QUOTA_FILE).write_text("150000")
    assert agent.cli("uninstall").returncode == 0
    assert quota(g.cgroup) == 150000


def test_uninstall_frees_what_runs_and_removes_the_rest(own_agent):
    agent = own_agent.start(*STRICT)
    g, s = agent.run("--cpus", "2", "--name", "db"), agent.run()
    assert agent.cli("resize", "db", "--cpus", "3").returncode == 0
    refused = agent.cli("uninstall")
    assert refused.returncode == 1 and "another agent" in refused.stderr
    assert allowed(g.pid) == "2-4"

    agent.stop()
    assert agent.cli("uninstall").returncode == 0
    assert (allowed(g.pid), allowed(s.pid), quota(g.cgroup)) == ("0-7", "0-7", 300000)
    assert not agent.pins.exists() and not agent.state.exists()
    agent.end_workloads()
    wait_for("the tree to go", lambda: agent.cli("uninstall") and not agent.tree.exists())


@pytest.mark.core
@pytest.mark.skipif(V2, reason="on v2 no descendant is written")
def test_v1_descendants_get_their_cpus_back(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    s = agent.run()
    children = [make_cgroup(s.cgroup / name) for name in ("all", "all/too", "some", "changing")]
    (s.cgroup / "some/cpuset.cpus").write_text("3-4")

    def theirs():
        return [read(child / "cpuset.cpus") for child in children]

    g = agent.run("--cpus", "2")
    assert theirs() == ["4-7", "4-7", "4", "4-7"]
    (s.cgroup / "changing/cpuset.cpus").write_text("6")
    agent.restart()
    g.kill()
    wait_for("them to grow", lambda: theirs() == ["2-7", "2-7", "3-4", "6"])

    agent.run("--cpus", "2")
    agent.stop()
    assert agent.cli("uninstall").returncode == 0
    assert theirs() == ["0-7", "0-7", "3-4", "6"]


@pytest.mark.once
def test_state_directory_that_is_removed_comes_back(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    g = agent.run("--cpus", "2")
    assert agent.cli("pause").returncode == 0
    with frozen(agent):
        shutil.rmtree(agent.state)
        refused = agent.cli("uninstall")
        assert refused.returncode == 1 and "another agent" in refused.stderr
    wait_for("the socket", lambda: agent.cli("status").returncode == 0)
    invariants.check(agent)

    agent.restart()
    assert (allowed(g.pid), agent.status()["mode"]) == ("2-3", "paused")
    agent.stop()
    shutil.rmtree(agent.state)
    assert agent.cli("uninstall").returncode == 0
    assert (allowed(g.pid), quota(g.cgroup)) == ("0-7", 200000)


@pytest.mark.once
def test_agent_is_on_reserved_cpus_before_it_loads_bpf(own_agent):
    process = own_agent.launch(*STRICT)
    wait_for("the directory for its maps", own_agent.pins.exists, 120)
    assert allowed(process.pid) == "0-1"
    own_agent.wait_for_log("ready:")


@pytest.mark.once
def test_only_our_own_flags_are_bad_usage(own_agent):
    """After status 2 systemd does not start the agent again."""
    agent = own_agent
    assert agent.cli("agent", "--reserved-cpus", "90").returncode == 2
    write_kubelet_checkpoint(agent, "none")
    kubelet = shutil.copy(WORKLOAD, agent.home / "kubelet")
    agent.workloads.append(start_workload(kubelet, "sleep", "1", "--config=/not/yet.yaml"))
    failed = agent.cli("agent", *STRICT)
    assert failed.returncode == 1 and "/not/yet.yaml" in failed.stderr
