"""A change to the pins happens whole or not at all, and moves no more than it must."""
import os
import signal
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from agent import FAST_SWEEP, NO_SWEEP, RESERVED
from hindrances import full_disk
from invariants import Stillness
from machine import V2, allowed, cpus, mount, move, read, remove_cgroup, wait_for
from pinning import BATCH, declare, events, notes, pin, pins
from pod_tree import Pod, write_kubelet_checkpoint

ALLOCATE = (*RESERVED, "--allocator", "agent")
pytestmark = [pytest.mark.once, pytest.mark.slow]


def start_beside_kubelet(agent, *flags):
    write_kubelet_checkpoint(agent, "none")
    return agent.start(*ALLOCATE, *flags)


def start_waiting_pod(agent, milli):
    task = Pod(agent, "waiting").start("main", milli)
    wait_for("it to wait", lambda: (agent.container("main") or {}).get("placement") == "unplaced")
    return task


@contextmanager
def nothing_changes(agent, *records):
    """Not even for a moment: no cpuset is written, no record replaced and nothing counted."""
    def state():
        counters = {name: value for name, value in agent.metrics().items()
                    if any(word in name for word in ("pinning_", "violations_", "cpuset_writes"))}
        stamps = [(each.stat().st_ino, each.stat().st_mtime_ns)
                  for each in (agent.state / "checkpoint.json", *records)]
        # The test's own processes pass over the pins' CPUs.
        told = [each for each in events(agent) if each["kind"] != "intrusion"]
        return agent.status()["pins"], counters, stamps, notes(), told

    before = state()
    with closing(Stillness()) as stillness:
        for file in mount().glob("*/**/cpuset.cpus"):
            stillness.watch(file.parent)
        yield
        assert state() == before
        stillness.check()


@pytest.mark.core
def test_a_refusal_after_the_ledger_has_agreed_changes_nothing(job, own_agent):
    agent, file, db, _ = own_agent, own_agent.home / "pins.yaml", job("caged/db"), job("other")
    job("caged/declared")
    for each in ("caged/db", "caged/declared", "caged"):
        (BATCH / each / "cpuset.cpus").write_text("0-4")
    declare(file, **{"caged/declared": "cpuset: '4'"})
    start_beside_kubelet(agent, *NO_SWEEP, "--workloads", str(file), "--shield", "host")
    try:
        pin(agent, "caged/db", "--cpuset", "2-3")
        agent.run("--cpuset", "5-6")
        start_waiting_pod(agent, 2000)

        with nothing_changes(agent, agent.state / "pins.json"):
            refused = agent.cli("pin", "cgroup/batch/caged/db", "--cpuset", "7")
            assert refused.returncode == 1 and "/batch/caged above it allows only" in refused.stderr
            assert agent.cli("pin", "cgroup/batch/other", "--cpus", "2").returncode == 1
            declare(file, **{"caged/declared": "cpuset: '7'", "other": "cpuset: '4'"})
            refused = agent.cli("reload")
            assert f"{file}:1: cgroup/batch/caged/declared: cgroup /batch/caged" in refused.stderr
        assert allowed(db.pid) == "2-3"
    finally:
        agent.stop()
        agent.cli("uninstall")


def test_a_full_disk_refuses_each_change_whole(job, small_disk, own_agent):
    agent, file = own_agent, own_agent.home / "pins.yaml"
    for name in "abcd":
        job(name)
    declare(file, a="cpus: 1")
    agent.start(*RESERVED, *NO_SWEEP, "--data-dir", str(small_disk), "--workloads", str(file))
    pin(agent, "b", "--cpus", "1")

    with full_disk(small_disk, 0), nothing_changes(agent, small_disk / "pins.json"):
        declare(file, c="cpus: 1")
        for command in (["reload"], ["pin", "cgroup/batch/d", "--cpus", "1"],
                        ["pin", "cgroup/batch/b", "--cpus", "2"], ["unpin", "cgroup/batch/b"]):
            refused = agent.cli(*command)
            assert refused.returncode == 1 and "No space left" in refused.stderr


def test_a_pin_grows_and_shrinks_in_place_and_each_change_is_an_event(job, own_agent):
    agent, file, task = own_agent, own_agent.home / "pins.yaml", job("db")
    job("a"), job("b")
    declare(file, a="cpuset: '2'", b="cpuset: '3'")
    agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file))
    assert pin(agent, "db", "--cpus", "2") == "4-5"
    declare(file, a="cpuset: '3'", b="cpuset: '2'")
    assert agent.cli("reload").returncode == 0
    declare(file)
    assert agent.cli("reload").returncode == 0

    assert pin(agent, "db", "--cpus", "4") == allowed(task.pid) == "4-7"
    assert pin(agent, "db", "--cpus", "2") == allowed(task.pid) == "4-5"
    changes = events(agent, "change")
    assert [(each["container"]["name"], each["before"], each["after"]) for each in changes] == [
        ("batch/a", "2", "3"), ("batch/b", "3", "2"),
        ("batch/db", "4-5", "4-7"), ("batch/db", "4-7", "4-5")]
    assert all("its request was changed" in each["message"] for each in changes)
    assert not agent.violations()


def test_a_reload_can_put_a_pin_within_one_that_it_removes(job, own_agent):
    agent, file, task = own_agent, own_agent.home / "pins.yaml", job("outer/inner")
    declare(file, outer="cpuset: 2-3")
    agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file))
    declare(file, **{"outer/inner": "cpuset: 6-7"})
    assert agent.cli("reload").returncode == 0
    assert (pins(agent), allowed(task.pid)) == ({"outer/inner": "6-7"}, "6-7")


def test_a_stopped_pin_has_a_returning_cpu_before_a_pod_that_waits(job, own_agent):
    agent, online = start_beside_kubelet(own_agent), Path("/sys/devices/system/cpu/cpu7/online")
    job("a").kill()
    pin(agent, "a", "--cpuset", "6-7")
    remove_cgroup(BATCH)
    agent.run("--cpuset", "2-5")
    start_waiting_pod(agent, 1000)
    try:
        online.write_text("0")
        wait_for("the loss", lambda: pins(agent) == {"a": "6"})
    finally:
        online.write_text("1")
    wait_for("its CPUs", lambda: pins(agent) == {"a": "6-7"})


@pytest.mark.latest
def test_a_pin_stays_in_a_partition_that_its_manager_makes(job, own_agent):
    agent, task = own_agent.start(*RESERVED, *FAST_SWEEP), job("")
    before = pin(agent, "", "--cpus", "2")
    (BATCH / "cpuset.cpus.partition").write_text("root")
    assert not cpus(read(mount() / "cpuset.cpus.effective")) & cpus(before)
    # Each admission looks for other managers' partitions first, and so does a start.
    agent.run("--cpus", "500m")
    assert (allowed(task.pid), agent.status()["exclusive"]) == (before, before)
    agent.restart()
    assert (allowed(task.pid), agent.status()["exclusive"]) == (before, before)


@pytest.mark.latest
def test_a_refusal_leaves_a_pins_partition_standing(job, own_agent):
    agent, _ = own_agent.start(*RESERVED, *NO_SWEEP, "--shield", "partition"), job("a")
    try:
        pin(agent, "a", "--cpuset", "2-3")
        partition = BATCH / "a/cpuset.cpus.partition"
        with nothing_changes(agent):
            assert agent.cli("pin", "cgroup/batch/a", "--cpus", "20").returncode == 1
        assert read(partition) == "root"
    finally:
        agent.stop()
        agent.cli("uninstall")


@pytest.mark.core
@pytest.mark.parametrize("by", ["agent", "uninstall"])
def test_all_is_put_back_with_the_record_lost(job, own_agent, by):
    agent, file, task, kept = own_agent, own_agent.home / "pins.yaml", job("a"), job("b")
    (BATCH / "a/cpuset.cpus").write_text("1-6")
    declare(file)
    agent.start(*RESERVED, "--workloads", str(file))
    pin(agent, "a", "--cpus", "2")
    declare(file, b="cpus: 2")
    agent.cli("reload")
    agent.stop(signal.SIGKILL)
    os.unlink(agent.state / "pins.json")

    if by == "agent":
        agent.start()
        assert (pins(agent), allowed(kept.pid)) == ({"b": "4-5"}, "4-5")
    else:
        assert agent.cli("uninstall").returncode == 0
        assert (allowed(kept.pid), notes()) == ("0-7", [])
    assert allowed(task.pid) == "1-6"


def test_a_declaration_that_cannot_be_met_at_start_costs_only_itself(job, own_agent):
    agent, folder, late = own_agent, own_agent.home / "workloads.d", job("late")
    folder.mkdir()
    job("caged/in")
    for each in ("caged/in", "caged"):
        (BATCH / each / "cpuset.cpus").write_text("0-1")
    declare(folder / "a.yaml")
    agent.start(*RESERVED, *FAST_SWEEP, "--workloads", str(folder))
    filler = agent.run("--cpuset", "4-7")
    declare(folder / "a.yaml", good="cpus: 1", gone="cpus: 1, devices: [eth9]", late="cpus: 3",
            **{"caged/in": "cpus: 1"})
    (folder / "b.conf").touch()
    agent.restart()

    found = {each["target"][len("cgroup/batch/"):]: each for each in agent.status()["pins"]}
    assert (found["good"]["cpus"], found["good"]["problem"]) == ("2", None)
    for name, cause in [("gone", "eth9"), ("late", "only 1 is free"),
                        ("caged/in", "above it allows")]:
        assert found[name]["cpus"] == "" and cause in found[name]["problem"]
    assert allowed(late.pid) == "0-7" and f"{folder}/b.conf is not read" in agent.log

    filler.kill()
    wait_for("the CPUs that came free", lambda: len(cpus(allowed(late.pid))) == 3)
    for each in ("caged", "caged/in"):
        (BATCH / each / "cpuset.cpus").write_text("0-7")
    wait_for("the other to be tried again", lambda: pins(agent)["caged/in"])


@pytest.mark.skipif(not V2, reason="v1 has no controller to pass down")
def test_a_declaration_that_the_kernel_refuses_at_start_costs_only_itself(job, own_agent):
    agent, file, good, bad = own_agent, own_agent.home / "pins.yaml", job("good"), job("other")
    # A cgroup that has tasks both in itself and below cannot pass a controller down.
    job("busy")
    (BATCH / "busy/in").mkdir()
    move(bad.pid, BATCH / "busy/in")
    declare(file, good="cpus: 1", **{"busy/in": "cpus: 1"})
    agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file))
    found = {each["target"]: each for each in agent.status()["pins"]}
    assert "subtree_control" in found["cgroup/batch/busy/in"]["problem"]
    assert found["cgroup/batch/good"]["problem"] is None
    assert (allowed(good.pid), allowed(bad.pid)) == (found["cgroup/batch/good"]["cpus"], "0-7")


@pytest.mark.skipif(not V2, reason="v1 has no controller to pass down")
def test_two_pins_that_leave_together_take_the_controller_with_them(job, own_agent):
    agent, file, _, _ = own_agent, own_agent.home / "pins.yaml", job("a"), job("b")
    (BATCH / "cgroup.subtree_control").write_text("-cpuset")
    declare(file, a="cpus: 1", b="cpus: 1")
    agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file))
    assert (BATCH / "a/cpuset.cpus").exists()
    declare(file)
    assert agent.cli("reload").returncode == 0
    assert not (BATCH / "a/cpuset.cpus").exists()


def test_a_bad_file_and_an_unmet_workload_hold_up_neither_a_restart_nor_a_reload(job, own_agent):
    agent, folder, task = own_agent, own_agent.home / "workloads.d", job("a")
    folder.mkdir()
    declare(folder / "a.yaml", a="cpus: 1")
    declare(folder / "b.yaml", gone="cpus: 1, devices: [eth9]")
    agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(folder))
    (folder / "a.yaml").write_text("- target: [")
    assert agent.cli("reload").returncode == 1
    assert f"{folder}/a.yaml:" in agent.status()["workloads_problem"]
    agent.restart()
    assert allowed(task.pid) == "2" and f"{folder}/a.yaml:" in agent.cli("status").stdout

    (folder / "a.yaml").unlink()
    done = agent.cli("reload")
    assert done.returncode == 0 and "eth9" in done.stderr
    assert (allowed(task.pid), agent.status()["workloads_problem"]) == ("0-7", None)
