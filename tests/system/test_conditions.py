"""Placed, Alone and FromStart, for pods, `run` and plain cgroups."""
import os

import pytest
from agent import NO_SWEEP, RESERVED, STRICT
from machine import allowed, make_cgroup, move, wait_for
from pinning import BATCH, pin
from pod_tree import Pod


def conditions(agent, name):
    return {each["type"]: each["status"] for each in agent.container(name)["conditions"]
            if each["type"] != "MemoryLocal"}


@pytest.mark.core
def test_a_workload_of_run_has_them_all_until_it_hides_a_cpu(own_agent, no_shared_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    g = agent.run("--cpus", "2", "--name", "g")
    assert conditions(agent, "g") == {"Placed": True, "Alone": False, "FromStart": True}
    agent.restart(*RESERVED, *NO_SWEEP, "--shield", "host")
    assert conditions(agent, "g") == {"Placed": True, "Alone": True, "FromStart": True}

    os.sched_setaffinity(g.pid, {2})
    assert "g is not placed: it can use only CPUs 2 of its 2-3" in agent.cli("status").stdout
    assert agent.gauge(
        'container_condition{namespace="host",pod="g",container="g",type="Placed"}') == 0
    g.kill()
    wait_for("the shield to go", lambda: allowed(1) == "0-7")


def test_a_pod_that_has_waited_is_late_also_for_the_next_agent(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent")
    holder = agent.run("--cpus", "5")
    Pod(agent, "db").start("late", 2000)
    wait_for("its container", lambda: agent.container("late"))
    assert conditions(agent, "late") == {"Placed": False, "Alone": False, "FromStart": False}
    holder.kill()
    wait_for("its CPUs", lambda: conditions(agent, "late")["Placed"])
    agent.restart()
    assert conditions(agent, "late") == {"Placed": True, "Alone": False, "FromStart": False}


def test_an_older_process_that_is_moved_into_a_pinned_cgroup_is_late(own_agent, job):
    agent, old = own_agent.start(*RESERVED, *NO_SWEEP), job("other")
    cgroup = make_cgroup(BATCH / "a")
    pin(agent, "a", "--cpus", "2")
    assert conditions(agent, "batch/a")["FromStart"] is None
    move(old.pid, cgroup)
    assert conditions(agent, "batch/a") == {"Placed": True, "Alone": False, "FromStart": False}
    agent.cli("unpin", "cgroup/batch/a")
