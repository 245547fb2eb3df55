"""A change happens whole or not at all, and reaches the kernel before anything slow is done."""
import os
import signal

import invariants
import pytest
from agent import NO_SWEEP, STRICT
from control import Request
from hindrances import lowest_quota, no_new_cgroup
from intruders import wait_for_event
from machine import V2, allowed, has_shares, make_cgroup, quota, read, wait_for
from pod_tree import Pod

pytestmark = pytest.mark.core

FLAGS = (*STRICT, *NO_SWEEP, "--allocator", "agent")

only_v2 = pytest.mark.skipif(not V2, reason="v1 refuses to narrow a parent")


def withhold(agent, cpu_list):
    """From above the pod trees, where the agent widens nothing."""
    (agent.root / "cpuset.cpus").write_text(cpu_list)


def promises(agent):
    return agent.status()["exclusive"], read(agent.state / "checkpoint.json")


@only_v2
def test_resize_that_the_kernel_refuses_is_undone(own_agent):
    agent = own_agent.start(*FLAGS)
    g = agent.run("--cpus", "2", "--name", "db")
    before = promises(agent)
    withhold(agent, "0-3,6-7")

    done = agent.cli("resize", "db", "--cpus", "4")
    assert done.returncode == 1 and "Infeasible: cannot apply CPUs 2-5" in done.stderr
    assert (promises(agent), read(g.cgroup / "cpuset.cpus")) == (before, "2-3")
    assert has_shares(g.cgroup, 2048) and agent.container("db")["missing_cpus"] == 0
    assert not quota(g.cgroup)

    withhold(agent, "0-7")
    assert agent.cli("resize", "db", "--cpus", "4").returncode == 0
    invariants.check(agent)


def test_resize_whose_quota_is_refused_is_undone(own_agent):
    agent = own_agent.start(*FLAGS)
    s = agent.run("--cpus", "2", "--qos", "burstable", "--name", "web")
    with lowest_quota(s.cgroup):
        done = agent.cli("resize", "web", "--cpus", "1")
    assert done.returncode == 1 and "Invalid argument" in done.stderr
    for _ in ("first", "restarted"):
        for cgroup in (s.cgroup, s.cgroup.parent):
            assert has_shares(cgroup, 2048) and quota(cgroup) == 200000
        assert has_shares(s.cgroup.parent.parent, 2048)
        agent.restart()


def test_resize_that_a_crash_cuts_short_is_undone(own_agent):
    agent = own_agent.start(*FLAGS)
    g = agent.run("--cpus", "2", "--name", "db")
    draft = agent.state / "checkpoint.json.new"
    os.mkfifo(draft)
    request = Request(agent, command="resize", name="db", cpu_milli=4000)
    request.send()
    wait_for("half of the change", lambda: allowed(g.pid) == "2-5")
    agent.stop(signal.SIGKILL)
    request.end()
    draft.unlink()

    agent.start()
    wait_for("the old amount", lambda: allowed(g.pid) == "2-3" and has_shares(g.cgroup, 2048))
    invariants.check(agent)
    assert agent.container("db")["missing_cpus"] == 0


@only_v2
def test_run_that_cannot_start_leaves_its_pod_as_it_was(own_agent):
    agent = own_agent.start(*FLAGS)
    g = agent.run("--cpus", "2", "--pod", "p", "--name", "first")
    before = promises(agent)
    with no_new_cgroup(agent):
        assert agent.cli("run", "--cpus", "2", "--pod", "p", "--", "true").returncode == 125
    assert promises(agent) == before and has_shares(g.cgroup.parent, 2048)
    invariants.check(agent)


@only_v2
def test_pod_that_the_kernel_refuses_shares_until_it_can_be_placed(own_agent):
    agent = own_agent.start(*FLAGS)
    withhold(agent, "0-1,4-7")
    main = Pod(agent, "db").start("main", 2000)

    assert "withholds some of the CPUs" in wait_for_event(agent, "refusal", "main")["message"]
    assert (agent.container("main")["placement"], quota(main.cgroup)) == ("unplaced", 200000)
    assert agent.status()["exclusive"] == "" and "main" not in promises(agent)[1]

    withhold(agent, "0-7")
    wait_for("its CPUs", lambda: allowed(main.pid) == "2-3", 60)
    invariants.check(agent)
    assert agent.counter("cpu_manager_pinning_errors_total") == 1


@pytest.mark.skipif(V2, reason="on v2 a parent's cpuset always bounds its children's")
def test_nobody_gets_cpus_that_a_sharer_cannot_leave(own_agent):
    agent = own_agent.start(*FLAGS)
    stuck, other = agent.run("--name", "stuck"), agent.run()
    # Deeper than the agent follows, so it stays on its CPUs, and holds its ancestors there.
    make_cgroup(stuck.cgroup.joinpath(*"d" * 60))
    before = promises(agent)

    done = agent.cli("run", "--cpus", "2", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert "stuck cannot be moved off CPUs 2-3" in done.stderr
    assert (promises(agent), allowed(other.pid)) == (before, "2-7")
    agent.wait_for_log("cannot write cpuset.cpus of cgroup .*: Device or resource busy")


@pytest.mark.once
def test_running_container_is_confined_before_the_checkpoint_is_saved(own_agent):
    agent = own_agent.start(*FLAGS)
    sharer = agent.run()
    # Opening it to write waits for a reader, as a stalled disk would.
    draft = agent.state / "checkpoint.json.new"
    os.mkfifo(draft)
    try:
        main = Pod(agent, "db").start("main", 2000)
        wait_for("its placement", lambda: (allowed(main.pid), allowed(sharer.pid),
                                           quota(main.cgroup)) == ("2-3", "4-7", None))
        assert "main" not in read(agent.state / "checkpoint.json")
    finally:
        reader = os.open(draft, os.O_RDONLY | os.O_NONBLOCK)
    try:
        agent.status()
    finally:
        os.close(reader)
