"""crun keeps a container's tasks in a subgroup, with a second cpuset and quota."""
import pytest
from agent import NO_SWEEP, STRICT
from intruders import frozen
from machine import V2, allowed, quota, read, wait_for
from pod_tree import Pod, make_subgroup

FLAGS = (*STRICT, *NO_SWEEP, "--allocator", "agent")
pytestmark = pytest.mark.slow


def subgroup(workload):
    return workload.cgroup / "container"


def wait_for_cpus(workload, cpu_list):
    wait_for(f"CPUs {cpu_list}", lambda: cpu_list == allowed(workload.pid)
             == read(subgroup(workload) / "cpuset.cpus") == read(workload.cgroup / "cpuset.cpus"))


@pytest.mark.smoke
def test_subgroup_that_comes_step_by_step_is_placed_and_watched(own_agent):
    agent = own_agent.start(*FLAGS)
    db = Pod(agent, "db").start_under_crun(
        "main", 2000, between=lambda: wait_for("the agent", lambda: agent.container("main")))
    wait_for_cpus(db, "2-3")
    if V2:
        wait_for("no quota", lambda: quota(subgroup(db)) is None)
    assert not agent.violations()

    (subgroup(db) / "cpuset.cpus").write_text("3")
    agent.wait_for_log("cpuset was '3', not 2-3")
    wait_for_cpus(db, "2-3")
    assert agent.violations() == {"drift": 1}


def test_subgroup_that_comes_during_drift_is_found_after_the_repair(own_agent):
    agent = own_agent.start(*FLAGS)
    db = Pod(agent, "db").start("main", 2000)
    wait_for("its CPUs", lambda: allowed(db.pid) == "2-3")
    with frozen(agent):
        (db.cgroup / "cpuset.cpus").write_text("2-5")
        (make_subgroup(db) / "cpuset.cpus").write_text("3")
    wait_for_cpus(db, "2-3")


def test_cpus_from_creation_do_not_stick_and_uninstall_puts_them_back(own_agent):
    agent = own_agent
    web = Pod(agent, "web", "burstable").start_under_crun("web", 500, cpuset="6-7")
    db = Pod(agent, "db").start_under_crun("main", 2000, cpuset="3-6")
    agent.start(*FLAGS)
    assert (allowed(db.pid), allowed(web.pid)) == ("2-3", "4-7")
    assert (quota(subgroup(db)), quota(subgroup(web))) == (None, 50000)

    passing = Pod(agent, "passing")
    workload = passing.start("other", 2000)
    wait_for_cpus(web, "6-7")
    workload.kill()
    passing.delete()
    wait_for_cpus(web, "4-7")
    assert not agent.violations()

    agent.stop()
    assert agent.cli("uninstall").returncode == 0
    assert (allowed(db.pid), allowed(web.pid), quota(subgroup(db))) == ("3-6", "6-7", 200000)


def test_owner_that_has_to_share_gets_its_subgroups_quota_back(own_agent):
    db = Pod(own_agent, "db").start_under_crun("main", 2000)
    agent = own_agent.start(*FLAGS)
    assert quota(subgroup(db)) is None
    # It would keep CPUs that the checkpoint gives it, or that it is found on.
    agent.stop()
    (agent.state / "checkpoint.json").unlink()
    for cgroup in (db.cgroup, subgroup(db)):
        (cgroup / "cpuset.cpus").write_text("0-7")
    agent.start(*FLAGS, "--reserved-cpus", "0-6")
    assert (allowed(db.pid), quota(subgroup(db))) == ("7", 200000)


def test_child_of_that_name_is_a_run_workloads_own(own_agent):
    agent = own_agent.start(*FLAGS)
    child = make_subgroup(agent.run("--cpus", "2"))
    (child / "cpuset.cpus").write_text("3")
    agent.restart()
    assert read(child / "cpuset.cpus") == "3"
