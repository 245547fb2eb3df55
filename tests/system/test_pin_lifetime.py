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
