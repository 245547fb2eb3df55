"""What a pin finds when it begins, and what it leaves behind when it ends."""
import os
import signal
from pathlib import Path

import pytest
from agent import NO_SWEEP, RESERVED, start_workload
from machine import (V2, WORKLOAD, allowed, cgroup_of, make_cgroup, mount, move, read,
                     remove_cgroup, threads, wait_for)

pytestmark = pytest.mark.core
TOP = mount() / "managed"
DB = TOP / "db"


@pytest.fixture
def agent(no_shared_agent, own_agent):
    make_cgroup(TOP)
    declare(own_agent, None)
    yield own_agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(own_agent.home / "pins.yaml"))
    own_agent.end_workloads()
    remove_cgroup(TOP)


def declare(agent, request):
    (agent.home / "pins.yaml").write_text(
        f"{{target: cgroup/managed/db, {request}}}" if request else "[]")


def reload(agent, request):
    declare(agent, request)
    done = agent.cli("reload")
    assert done.returncode == 0, done.stderr


def start(agent, cgroup, *arguments):
    task = start_workload(WORKLOAD, *(arguments or ("sleep", "1")))
    agent.workloads.append(task)
    task.cgroup = make_cgroup(cgroup)
    move(task.pid, cgroup)
    return task


@pytest.mark.parametrize("chosen", ["4-5", "2"])
def test_cpuset_that_a_manager_writes_into_a_new_cgroup_is_put_back(agent, chosen):
    reload(agent, "cpuset: '2'")
    if V2:
        (TOP / "cgroup.subtree_control").write_text("+cpuset")
    DB.mkdir()
    file = DB / "cpuset.cpus"
    wait_for("the placement", lambda: read(file) == "2")
    agent.status()  # the agent has taken the event of its own write
    (DB / "cpuset.mems").write_text("0")
    file.write_text(chosen)
    wait_for("the note", lambda: os.getxattr(file, "trusted.cpuwarden.original").rstrip(b"\0")
             == chosen.encode())
    task = start(agent, DB)
    wait_for("its CPU", lambda: allowed(task.pid) == "2")

    reload(agent, None)
    assert (allowed(task.pid), agent.violations()) == (chosen, {})


def wait_for_a_return(agent):
    """Escapes are answered in order, so all that the pin's scan has found are answered then."""
    witness = start(agent, DB)
    agent.wait_for_record(witness)
    move(witness.pid, mount())
    wait_for("the witness", lambda: cgroup_of(witness.pid) == DB)


@pytest.mark.parametrize("agent_is", ["running", "restarted after", "down", "down at the end too"])
def test_task_that_left_between_two_pins_has_not_escaped(agent, agent_is):
    leavers = [start(agent, DB, *each) for each in (("sleep", "3"), ("headless", "2"))]
    crowd = start(agent, DB, "crowd", "2")
    reload(agent, "cpus: 2")
    agent.wait_for_record(crowd)
    if agent_is == "down at the end too":
        agent.stop(signal.SIGKILL)
        declare(agent, None)
        agent.start()
    else:
        reload(agent, None)
    agent.status()  # the scan that was asked for before this has run

    if agent_is.startswith("down"):
        agent.stop(signal.SIGKILL)
    for task in (*leavers, crowd):
        move(task.pid, make_cgroup(TOP / "batch"))
    stayer = start(agent, DB)
    if agent_is == "running":
        reload(agent, "cpus: 2")
    else:
        agent.stop(signal.SIGKILL)
        declare(agent, "cpus: 2")
        agent.start()
    agent.wait_for_record(stayer)
    wait_for_a_return(agent)
    assert {cgroup_of(max(threads(task.pid))) for task in (*leavers, crowd)} == {TOP / "batch"}
    assert agent.violations() == {"escape": 1}


def test_escape_outlasts_a_restart_and_a_new_request_but_not_its_pin(agent):
    stayer, task = start(agent, DB), start(agent, DB)
    reload(agent, "cpus: 2")
    agent.wait_for_record(task)
    agent.stop(signal.SIGKILL)
    move(task.pid, mount())
    declare(agent, "cpus: 3")
    agent.start()
    wait_for("its return", lambda: cgroup_of(task.pid) == DB)
    assert (allowed(task.pid), allowed(stayer.pid)) == ("2-4", "2-4")

    agent.restart(*agent.flags, "--on-escape", "report")
    move(task.pid, mount())
    agent.wait_for_log("not repaired: --on-escape is report")
    reload(agent, None)
    reload(agent, "cpus: 2")
    agent.restart(*agent.flags[:-2])
    wait_for_a_return(agent)
    assert cgroup_of(task.pid) == mount()


@pytest.mark.skipif(V2, reason="on v2 the kernel moves no task out of a cpuset")
@pytest.mark.parametrize("agent_is", ["running", "down"])
def test_loss_of_the_only_cpu_is_no_escape(agent, agent_is):
    task, online = start(agent, DB, "sleep", "3"), Path("/sys/devices/system/cpu/cpu2/online")
    reload(agent, "cpus: 1")
    agent.wait_for_record(task)
    assert allowed(task.pid) == "2"
    try:
        if agent_is == "down":
            agent.stop()
        online.write_text("0")
        if agent_is == "down":
            wait_for("the kernel's move", lambda: cgroup_of(task.pid) == TOP)
            agent.start()
        wait_for("its return", lambda: {(cgroup_of(tid), allowed(tid))
                                        for tid in threads(task.pid)} == {(DB, "3")})
        assert agent.violations() == {}
    finally:
        online.write_text("1")
