"""Tasks that leave their container: those that must come back, and those that may stay away."""
from contextlib import ExitStack
from pathlib import Path

import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from hindrances import no_entry
from intruders import frozen
from machine import (THREADS_FILE, V2, allowed, cgroup_of, forks, make_cgroup, mount, move, read,
                     threads, wait_for)
from pod_tree import Pod

pytestmark = pytest.mark.core

FLAGS = (*STRICT, "--allocator", "agent")


@pytest.fixture
def agent(agent_with):
    return agent_with(*FLAGS, *NO_SWEEP)


def places(pid):
    return {tid: cgroup_of(tid) for tid in threads(pid)}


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


def test_each_thread_returns_to_its_own_cgroup(agent):
    g = agent.run("--cpus", "2", threads=4)
    for tid in sorted(threads(g.pid))[1:3]:
        child = g.cgroup / str(tid)
        if V2:
            child.mkdir()
            (child / "cgroup.type").write_text("threaded")
        (make_cgroup(child) / THREADS_FILE).write_text(str(tid))
    before = places(g.pid)
    assert len(set(before.values())) == 3
    for count in (1, 2):
        move(g.pid, mount())
        wait_for("each thread", lambda: places(g.pid) == before)
        assert agent.violations() == agent.repairs() == {"escape": count}


def test_process_whose_first_thread_has_exited_is_returned(agent):
    g = agent.run("--cpus", "2", mode="headless", threads=2)
    wait_for("a zombie", lambda: ") Z" in read(Path(f"/proc/{g.pid}/stat")))
    tid = max(threads(g.pid))
    home = cgroup_of(tid)  # on v1 a zombie shows the root
    move(g.pid, mount())
    agent.wait_for_repair("escape")
    assert home.is_relative_to(agent.tree)
    assert (cgroup_of(tid), agent.violations()) == (home, {"escape": 1})


def test_return_that_fails_is_logged_counted_and_tried_again(agent):
    g = agent.run("--cpus", "2")
    with ExitStack() as stack:
        with frozen(agent):
            move(g.pid, mount())
            stack.enter_context(no_entry(g.cgroup))
        agent.wait_for_log("escape: .*cannot write cgroup.procs of cgroup")
        wait_for("more attempts", lambda: agent.counter("write_errors_total") >= 3)
        assert (agent.status()["exclusive"], agent.repairs()) == ("2-3", {})
    agent.wait_for_repair("escape")
    assert (cgroup_of(g.pid), agent.violations()) == (g.cgroup, {"escape": 1})
    assert agent.log.count("cannot write cgroup.procs") == 1


def test_kernel_thread_is_left_alone(agent):
    g = agent.run("--cpus", "2")
    [kswapd] = [int(each.parent.name) for each in Path("/proc").glob("[0-9]*/comm")
                if read(each) == "kswapd0"]
    move(kswapd, g.cgroup)
    move(kswapd, mount())
    move(g.pid, mount())
    wait_for("the escape after it", lambda: cgroup_of(g.pid) == g.cgroup)
    assert (cgroup_of(kswapd), agent.violations()) == (mount(), {"escape": 1})


def test_task_that_leaves_before_its_container_is_known_is_returned(own_agent):
    agent = own_agent.start(*FLAGS, *NO_SWEEP)
    with frozen(agent):
        main = Pod(agent, "db").start("main", 2000)
        move(main.pid, mount())
    agent.wait_for_repair("escape")
    assert cgroup_of(main.pid) == main.cgroup
    wait_for("its CPUs", lambda: allowed(main.pid) == "2-3")


def test_privileged_container_may_leave_and_so_may_its_children(own_agent):
    agent = own_agent.start(*FLAGS, *FAST_SWEEP)
    helper = Pod(agent, "csi", "besteffort").start("main", command=("fork", "2"), privileged=True)
    wait_for("its CPUs", lambda: allowed(helper.pid) == "2-7")
    move(helper.pid, mount())
    agent.wait_for_log("escape: default/csi/main: .*its container is privileged")
    goal = forks() + 200
    wait_for("its children", lambda: forks() > goal, 120)
    agent.wait_for_sweeps()
    assert cgroup_of(helper.pid) == mount()
    assert (agent.violations(), agent.repairs()) == ({"escape": 1}, {})


def test_escape_is_only_reported_on_request(agent_with):
    agent = agent_with(*FLAGS, *FAST_SWEEP, "--on-escape", "report")
    g = agent.run("--cpus", "2", mode="crowd", threads=2)
    outside = make_cgroup(agent.root / "outside")
    move(g.pid, outside)
    agent.wait_for_log("escape: .*not repaired: --on-escape is report")
    agent.wait_for_sweeps()
    assert (cgroup_of(g.pid), agent.status()["exclusive"]) == (outside, "2-3")
    assert (agent.violations(), agent.repairs()) == ({"escape": 1}, {})
