"""What survives the agent: its death, a pause, and its removal."""
import signal

from agent import FAST_SWEEP, NO_SWEEP, STRICT
from machine import allowed, cgroup_of, make_cgroup, mount, move, quota, wait_for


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
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    agent.restart()
    agent.wait_for_sweeps()
    assert (allowed(g.pid), agent.status()["mode"]) == ("0-7", "paused")
    # This agent cannot know that S differs only because of the pause.
    assert (agent.violations(), agent.repairs()) == ({"drift": 2}, {})
    assert "paused" in agent.cli("run", "--", "true").stderr

    assert agent.cli("resume").returncode == 0
    wait_for("the repairs", lambda: (allowed(g.pid), allowed(s.pid)) == ("2-3", "4-7"))
    wait_for("the ended one's cgroup to go", lambda: not ending.cgroup.exists(), 60)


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
