"""Where an owner's memory is, and keeping it on the NUMA nodes of its CPUs."""
import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent import NO_SWEEP, RESERVED
from machine import make_cgroup, mount, read, threads, wait_for
from pinning import BATCH, pin
from puppets import MIB, condition, huge_pages, mib_by_node, nodes_allowed, run, start_in

pytestmark = pytest.mark.slow


def local(agent, name="g"):
    return condition(agent.container(name), "MemoryLocal")


def shown_mib(agent, key, name="g"):
    return {each["node"]: each[key] // MIB for each in agent.container(name)["memory"] or ()
            if each[key] >= 4 * MIB}


def has_note(cgroup):
    return bool(os.listxattr(cgroup / "cpuset.mems"))


@pytest.mark.core
@pytest.mark.parametrize("limit", [(), ("--memory", "512Mi")], ids=["sampled", "counted"])
def test_far_huge_pages_show_everywhere(agent_with, limit):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    with huge_pages(16, 0):
        g = run(agent, "--cpuset", "4-5", "--name", "g", *limit)
        g("touch 64")
        wait_for("its memory", lambda: shown_mib(agent, "bytes").get(1, 0) in range(62, 68))
        assert local(agent)["status"] is True
        g("huge 32")
        wait_for("its huge pages", lambda: shown_mib(agent, "huge_bytes") == {0: 32})
        assert mib_by_node(g.pid, huge=True) == {0: 32} and local(agent)["status"] is False

        assert "on node 0 (32 MiB in huge pages)" in agent.cli("status").stdout
        assert "g is far from its memory" in agent.cli("audit").stdout
        assert "far from their memory: 1" in agent.cli("top", "--count", "1").stdout
        names = 'namespace="host",pod="g",container="g"'
        metrics = agent.metrics()
        assert metrics[f'container_memory_bytes{{{names},numa_node="0",pages="huge"}}'] == 32 * MIB
        assert metrics[f'container_condition{{{names},type="MemoryLocal"}}'] == 0
        g.kill()


@pytest.mark.once
def test_far_device_makes_the_condition_false(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    run(agent, "--cpuset", "4-5", "--name", "g", "--device", "eth0")
    wait_for("the condition", lambda: local(agent)["status"] is False)
    assert "devices is on NUMA node 0" in local(agent)["message"]


@pytest.mark.core
def test_binding_is_there_from_the_start_follows_a_resize_and_is_repaired(own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP, "--mems", "local")
    g = run(agent, "--cpus", "2", "--name", "g")
    assert (g.first_nodes, run(agent, "--cpus", "500m").first_nodes) == ("0", "0-1")
    assert run(agent, "--cpuset", "7", "--mems", "none").first_nodes == "0-1"
    assert run(agent, "--cpuset", "6", "--mems", "0").first_nodes == "0"

    assert agent.cli("resize", "g", "--cpus", "4").returncode == 0
    wait_for("both nodes", lambda: nodes_allowed(g.pid) == "0-1")
    os.sched_setaffinity(g.pid, {4})
    g("touch 64")
    assert mib_by_node(g.pid)[1] >= 64
    assert agent.cli("resize", "g", "--cpus", "2").returncode == 0
    wait_for("one node", lambda: nodes_allowed(g.pid) == "0")
    assert mib_by_node(g.pid)[1] == 0 and agent.violations() == {}

    (g.cgroup / "cpuset.mems").write_text("0-1")
    agent.wait_for_repair("drift")
    agent.wait_for_log(rf"cpuset.mems was '0-1', not 0 \(by pid {os.getpid()}")
    agent.restart()
    assert nodes_allowed(g.pid) == "0" and agent.container("g")["tuning"] == {"mems": "local"}
    agent.restart(*RESERVED, *NO_SWEEP)
    wait_for("the default to end", lambda: nodes_allowed(g.pid) == "0-1")
    assert agent.violations() == {}


@pytest.mark.core
@pytest.mark.parametrize("by", ["unpin", "uninstall"])
def test_running_workloads_pages_follow_it_and_the_binding_is_undone(batch, own_agent, by):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    cgroup = make_cgroup(BATCH / "db")
    with huge_pages(8, 8):
        g = start_in(agent, cgroup, "taskset", "-c", "2")
        g("touch 64")
        g("huge 16")
        assert mib_by_node(g.pid)[0] >= 64
        pin(agent, "db", "--cpuset", "4-5", "--mems", "local", "--force")
        wait_for("the binding", lambda: nodes_allowed(g.pid) == "1")
        assert (mib_by_node(g.pid)[0], mib_by_node(g.pid, huge=True)) == (0, {1: 16})
        wait_for("the condition", lambda: local(agent, "batch/db")["status"])

        if by == "uninstall":
            agent.stop(signal.SIGKILL)
        assert agent.cli(by, *(["cgroup/batch/db"] if by == "unpin" else [])).returncode == 0
        assert nodes_allowed(g.pid) == "0-1" and not has_note(cgroup)
        assert mib_by_node(g.pid)[0] == 0
        g.kill()


@pytest.mark.once
def test_nodes_that_its_manager_has_set_are_left_alone(batch, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    cgroup = make_cgroup(BATCH / "db")
    (cgroup / "cpuset.mems").write_text("0")
    g = start_in(agent, cgroup)
    done = agent.cli("pin", "cgroup/batch/db", "--cpuset", "4-5", "--mems", "local")
    assert "its manager has chosen its memory nodes" in done.stderr
    assert "mems" in agent.container("batch/db")["tuning_refused"]
    assert agent.cli("unpin", "cgroup/batch/db").returncode == 0
    assert (read(cgroup / "cpuset.mems"), nodes_allowed(g.pid)) == ("0", "0")


@pytest.mark.once
def test_cpus_are_chosen_where_the_memory_has_room_or_refused(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    large = ("--cpus", "1", "--mems", "local", "--memory", "1100Mi")
    assert {run(agent, *large).first_nodes for _ in range(2)} == {"0", "1"}
    before = agent.status()["exclusive"]
    refused = agent.cli("run", *large, "--", "true")
    assert refused.returncode == 125 and "it needs 1.1 GiB of memory" in refused.stderr
    assert "does not exist" in agent.cli("run", "--cpus", "1", "--mems", "2", "--", "true").stderr
    assert agent.status()["exclusive"] == before


@pytest.mark.once
def test_huge_pages_in_use_need_room_too(batch, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    with huge_pages(8, 2):
        g = start_in(agent, make_cgroup(BATCH / "db"), "taskset", "-c", "2")
        g("huge 16")
        pin(agent, "db", "--cpuset", "4-5", "--force")
        refused = agent.cli("pin", "cgroup/batch/db", "--cpuset", "4-5", "--mems", "local")
        assert "needs 16 MiB of huge pages of 2 MiB, and there is room for 4.0" in refused.stderr
        assert (nodes_allowed(g.pid), agent.container("batch/db")["tuning"]) == ("0-1", {})
        g.kill()


def is_moving_pages(agent):
    def is_in_the_call(tid):
        return "migrate_pages" in read(Path(f"/proc/{tid}/stack"))

    return any(map(is_in_the_call, threads(agent.process.pid)))


@contextmanager
def stuck_writes(cgroup):
    """Gives a file. Pages that the cgroup writes back to it cannot migrate until the end."""
    file = Path("/var/tmp/stuck")
    # A file's writeback is charged to the cgroup that first changes it.
    subprocess.run(["dd", "if=/dev/zero", f"of={file}", "bs=64k", "count=1", "conv=fsync",
                    "oflag=direct", "status=none"], check=True,
                   preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))
    disk = f"{os.major(file.stat().st_dev)}:{os.minor(file.stat().st_dev)}"
    (cgroup / "io.max").write_text(f"{disk} wbps=2")
    try:
        yield file
    finally:
        (cgroup / "io.max").write_text(f"{disk} wbps=max")


@pytest.mark.once
def test_migration_holds_up_no_repair_and_no_answer(batch, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    other = run(agent, "--cpuset", "6-7", "--name", "other")
    cgroup = make_cgroup(BATCH / "db")
    g = start_in(agent, cgroup, "taskset", "-c", "2")
    g("touch 64")
    for above in (mount(), BATCH):
        (above / "cgroup.subtree_control").write_text("+io +memory")
    with stuck_writes(cgroup) as file:
        g(f"flush {file}")
        pin(agent, "db", "--cpuset", "4-5", "--mems", "local", "--force")
        wait_for("the migration", lambda: is_moving_pages(agent))

        (other.cgroup / "cpuset.cpus").write_text("6")
        agent.wait_for_repair("drift")
        assert run(agent, "--cpuset", "3", "--mems", "local").first_nodes == "0"
        assert json.loads(agent.cli("status", "-o", "json").stdout)["exclusive"] == "3-7"
        assert agent.cli("unpin", "cgroup/batch/db").returncode == 0
        assert is_moving_pages(agent)
    wait_for("its end", lambda: not is_moving_pages(agent))
    agent.stop()
    assert nodes_allowed(g.pid) == "0-1" and not has_note(cgroup)
