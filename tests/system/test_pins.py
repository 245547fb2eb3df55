"""Cgroups that are pinned by their path."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from agent import NO_SWEEP, RESERVED
from intruders import Hog, stolen
from machine import (QUOTA_FILE, V2, allowed, cgroup_of, make_cgroup, move, quota, read,
                     remove_cgroup, twin, wait_for)
from pinning import BATCH, notes, pin, pins


@pytest.mark.core
def test_a_cgroup_gets_all_that_a_pod_gets_and_unpin_puts_it_back(job, own_agent):
    agent, task, cgroup = own_agent.start(*RESERVED, *NO_SWEEP), job("a"), BATCH / "a"
    (cgroup / "cpuset.cpus").write_text("1-6")
    (twin(cgroup, "cpu") / QUOTA_FILE).write_text("150000")
    sharer = agent.run("--cpus", "500m")
    assert pin(agent, "a", "--cpus", "2") == allowed(task.pid) == "2-3"
    assert (allowed(sharer.pid), quota(cgroup)) == ("0-1,4-7", 150000)

    (cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift")
    task.cgroup = cgroup
    agent.wait_for_record(task)
    move(task.pid, make_cgroup(BATCH / "elsewhere"))
    agent.wait_for_repair("escape")
    assert (allowed(task.pid), cgroup_of(task.pid)) == ("2-3", cgroup)
    with Hog.start(2):
        wait_for("its meter", lambda: stolen(agent, "batch/a")["host"] > 0)

    assert agent.cli("unpin", "cgroup/batch/a").returncode == 0
    assert (allowed(task.pid), allowed(sharer.pid), notes()) == ("1-6", "0-7", [])
    assert agent.cli("unpin", "cgroup/batch/a").returncode == 1


@pytest.mark.core
def test_a_pin_outlives_its_cgroup_and_the_state_directory(job, own_agent):
    agent, first, second = own_agent, job("a"), job("b")
    agent.start(*RESERVED, *NO_SWEEP, "--data-dir", str(agent.home / "data"))
    assert (pin(agent, "a", "--cpus", "2"), pin(agent, "b", "--cpus", "2")) == ("2-3", "4-5")
    first.kill(), second.kill()
    remove_cgroup(BATCH)
    assert agent.run("--cpus", "2").first_cpus == {6, 7}

    agent.end_workloads()
    agent.stop(signal.SIGKILL)
    shutil.rmtree(agent.state)
    second = job("b")
    agent.start()
    assert allowed(second.pid) == "4-5" and pins(agent) == {"a": "2-3", "b": "4-5"}
    first = job("a")
    wait_for("its CPUs", lambda: allowed(first.pid) == "2-3")
    assert agent.gauge("placement_delay_seconds_count") == 1

    agent.stop()
    assert json.loads(agent.cli("uninstall", *agent.flags, "-o", "json").stdout)["pins"] == 2
    assert (allowed(first.pid), allowed(second.pid), notes()) == ("0-7", "0-7", [])
    assert not (agent.home / "data").exists()


@pytest.mark.once
def test_a_record_of_version_1_is_read_and_one_that_cannot_be_is_left_alone(job, own_agent):
    agent, task = own_agent, job("a")
    agent.state.mkdir(mode=0o700)
    record, text = agent.state / "pins.json", read(Path(__file__).with_name("pins-1.json"))
    record.write_text(text.replace('"version": 1', '"version": 2'))
    refused = agent.cli("agent", *RESERVED)
    assert refused.returncode == 1 and f"{record}: it has version 2" in refused.stderr

    record.write_text(text)
    agent.start(*RESERVED)
    assert allowed(task.pid) == "6-7" and json.loads(read(record)) == json.loads(text)


@pytest.mark.core
def test_a_refusal_changes_nothing(job, own_agent):
    agent, task, other = own_agent.start(*RESERVED), job("a"), job("b")
    job("caged/c")
    (BATCH / "caged/c/cpuset.cpus").write_text("0-1")
    (BATCH / "caged/cpuset.cpus").write_text("0-1")
    pin(agent, "a", "--cpuset", "2-3")
    for target, flags, cause in [
            ("batch/b", ("--cpuset", "3-4"), "3 by host/cgroup/batch/a"),
            ("batch/b", ("--cpus", "5"), "only 4 are free"),
            ("batch/a", ("--cpus", "7"), "and has 2, but only 4 are free"),
            ("batch/b", ("--cpus", "1", "--device", "eth9"), 'no device "eth9"'),
            ("batch", ("--cpus", "1"), "pins cannot nest"),
            ("batch/caged/c", ("--cpus", "1"), "cgroup /batch/caged above it allows only CPUs"),
            ("batch/none", ("--cpus", "1"), "No such file"),
            (agent.root.name, ("--cpus", "1"), "in or above the pods")]:
        refused = agent.cli("pin", f"cgroup/{target}", *flags)
        assert refused.returncode == 1 and cause in refused.stderr
        assert pins(agent) == {"a": "2-3"} and agent.status()["exclusive"] == "2-3"
    assert (allowed(task.pid), allowed(other.pid)) == ("2-3", "0-7")
    assert agent.container("batch/a")["cpus"] == "2-3"

    if not V2:
        assert "on cgroup v1 systemd" in agent.cli("pin", "unit/redis", "--cpus", "1").stderr
    agent.cli("pause")
    assert "paused" in agent.cli("pin", "cgroup/batch/b", "--cpus", "1").stderr
    assert "paused" in agent.cli("unpin", "cgroup/batch/a").stderr


@pytest.mark.once
def test_unpin_takes_back_the_controller_that_the_pin_needed(job, own_agent):
    agent, task = own_agent.start(*RESERVED), job("a")
    (BATCH / "cgroup.subtree_control").write_text("-cpuset")
    assert pin(agent, "a", "--cpus", "2") == allowed(task.pid)
    agent.cli("unpin", "cgroup/batch/a")
    assert (read(BATCH / "cgroup.subtree_control"), notes()) == ("cpu", [])


@pytest.mark.core
def test_the_shield_keeps_a_pins_ancestors_wide_and_narrows_its_siblings(job, own_agent):
    agent, task, sibling = own_agent, job("a"), job("b")
    agent.start(*RESERVED, *NO_SWEEP, "--shield", "host")
    try:
        os.sched_setaffinity((bound := job("bound")).pid, {1})
        owner = agent.run("--cpuset", "6-7")
        assert allowed(task.pid) == "0-5"
        assert pin(agent, "a", "--cpus", "2") == allowed(task.pid) == "2-3"
        assert (allowed(sibling.pid), allowed(1)) == ("0-1,4-5", "0-1,4-5")
        late = job("late")
        wait_for("a new sibling to be narrowed", lambda: allowed(late.pid) == "0-1,4-5")

        agent.cli("unpin", "cgroup/batch/a")
        assert {allowed(each.pid) for each in (task, sibling, late)} == {"0-5"}
        owner.kill()
        wait_for("the shield to lift", lambda: allowed(1) == "0-7")
        assert {allowed(each.pid) for each in (task, sibling, late)} == {"0-7"}
        agent.status()  # the pass is over
        assert allowed(bound.pid) == "1"
    finally:
        agent.stop()
        agent.cli("uninstall")


@pytest.mark.once
def test_a_reload_is_whole_or_not_at_all(job, own_agent):
    agent, file, first, second = own_agent, own_agent.home / "pins.yaml", job("a"), job("b")

    def declare(**requests):
        file.write_text("".join(f"- {{target: cgroup/batch/{name}, {request}}}\n"
                                for name, request in requests.items()))
        return agent.cli("reload")

    declare(a="cpus: two")
    refused = agent.cli("agent", *RESERVED, "--workloads", str(file))
    assert refused.returncode == 2 and f"{file}:1: cpus cannot be 'two'" in refused.stderr
    assert f"{file}:1: cpus" in agent.cli("check", "--workloads", str(file)).stdout

    declare(a="cpus: 2", b="cpuset: 2-3")
    agent.start(*RESERVED, "--workloads", str(file))
    assert (allowed(first.pid), allowed(second.pid)) == ("4-5", "2-3")
    assert str(file) in agent.cli("unpin", "cgroup/batch/a").stderr
    for requests, cause in [({"b": "cpus: 1", "c": "cpus: 6"}, ":2: cgroup/batch/c: batch/c asks"),
                            ({"a": "cpus: 2", "c": "cpuset: 5"}, "5 by host/cgroup/batch/a"),
                            ({"c": "cpus: 1", "c/d": "cpus: 1"}, "pins cannot nest")]:
        assert cause in declare(**requests).stderr
        assert pins(agent) == {"a": "4-5", "b": "2-3"}

    assert declare(a="cpuset: 2-3", b="cpuset: 4-5").returncode == 0
    assert (allowed(first.pid), allowed(second.pid)) == ("2-3", "4-5")

    agent.cli("pause")
    declare(b="cpus: 2")
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("will be reloaded when the agent resumes")
    assert allowed(first.pid) == "2-3"
    agent.cli("resume")
    wait_for("the reload", lambda: pins(agent) == {"b": "4-5"})
    assert allowed(first.pid) == "0-7"


@pytest.mark.once
def test_a_stopped_pin_gets_a_cpu_back_that_was_offline(job, own_agent):
    agent, task = own_agent.start(*RESERVED), job("a")
    online = Path("/sys/devices/system/cpu/cpu7/online")
    pin(agent, "a", "--cpuset", "6-7")
    task.kill()
    remove_cgroup(BATCH)
    try:
        online.write_text("0")
        wait_for("the loss", lambda: "offline" in (agent.status()["pins"][0]["problem"] or ""))
    finally:
        online.write_text("1")
    wait_for("its CPUs", lambda: pins(agent) == {"a": "6-7"})


@pytest.mark.once
def test_a_pin_prefers_its_devices_node_or_says_why_not(job, own_agent):
    agent, _ = own_agent.start(*RESERVED), (job("a"), job("b"))
    assert pin(agent, "a", "--cpus", "2", "--device", "eth1") == "4-5"
    far = agent.cli("pin", "cgroup/batch/b", "--cpus", "4", "--device", "eth1")
    assert "CPUs 2-3 are not on the device's NUMA node 1, which had too few" in far.stderr


@pytest.mark.once
def test_pin_warns_of_rules_that_do_not_fit_the_threads(job, own_agent):
    agent, _ = own_agent.start(*RESERVED), (job("a"), job("a"))
    command = ("pin", "cgroup/batch/a", "--cpus", "2", "--dry-run", "--thread")
    assert "its rules give 2 threads a CPU each, and only 1 can have one" in agent.cli(
        *command, "workload=own", "--thread", "*=rest").stderr
    assert "none of its threads has the name 'wrokload' now" in agent.cli(
        *command, "wrokload=own").stderr
    assert "threads a CPU" not in (said := agent.cli(*command, "workload=own").stderr)
    assert "has the name" not in said
