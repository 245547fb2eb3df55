"""Taking over a running node from a release."""
import json
import os
from contextlib import closing
from pathlib import Path

import invariants
import pytest
from agent import FAST_SWEEP, STRICT, start_workload
from host_settings import host_settings
from intruders import Hog, events
from machine import (QUOTA_FILE, V2, WORKLOAD, allowed, cgroup_of, cpus, make_cgroup, mount, move,
                     quota, read, remove_cgroup, wait_for)
from pod_tree import Pod
from releases import claim, the_release, wait_for_record_of_claims

from tests.released.record import COMMIT, EARLIER_COMMITS

FLAGS = (*STRICT, *FAST_SWEEP, "--allocator", "agent")
IRQ_MASKS = [Path("/proc/irq/default_smp_affinity"), Path("/sys/devices/virtual/workqueue/cpumask")]


@pytest.fixture
def service(own_agent, no_shared_agent):
    """A host cgroup with CPUs of its own choice. The shields go however the test ends."""
    cgroup = make_cgroup(mount() / "host.slice")
    (cgroup / "cpuset.cpus").write_text("1-6")
    yield cgroup
    own_agent.stop()
    own_agent.cli("uninstall")
    remove_cgroup(cgroup)


def placements(agent):
    """The status, without what an agent counts from its start."""
    status = json.loads(agent.cli("status", "-o", "json").stdout)
    keys = ("namespace", "pod", "name", "pod_uid", "qos", "cpus", "placement")
    return {**{key: status[key] for key in ("mode", "reserved", "shared", "exclusive")},
            **{name: status["shields"][name]["enabled"] for name in ("host", "irq")},
            **{each["cgroup"]: [each[key] for key in keys] for each in status["containers"]}}


def settings(agent, service):
    """What an agent may change. A v2 cpuset with tasks cannot be emptied again, so its effect."""
    pods = agent.root / "kubepods"
    files = [*IRQ_MASKS, *Path("/proc/irq").glob("*/smp_affinity_list"),
             *(mount("cpu") / pods.relative_to(mount())).rglob(QUOTA_FILE)]
    cgroups = [service, *(file.parent for file in pods.rglob("cpuset.cpus"))]
    return {**{file: read(file) for file in files}, "pid 1": (cgroup_of(1), allowed(1)),
            **{cgroup: invariants.effective(cgroup) for cgroup in cgroups}}


def attributes():
    return {(path, name): os.getxattr(path, name) for path in mount().rglob("*")
            for name in os.listxattr(path) if name.startswith("trusted.cpuwarden.")}


def take_over(agent):
    """Starts this build, which may write no cpuset."""
    with closing(invariants.Stillness()) as stillness:
        for file in mount().rglob("cpuset.cpus"):
            stillness.watch(file.parent)
        agent.start().wait_for_sweeps()
        stillness.check()
    assert (agent.violations(), agent.gauge("cpuset_writes_total")) == ({}, 0)
    assert not (agent.state / "checkpoint.json.rejected").exists()


def start_task(agent, cgroup):
    agent.workloads.append(start_workload(WORKLOAD, "sleep", "1"))
    move(agent.workloads[-1].pid, make_cgroup(cgroup))
    return agent.workloads[-1]


@pytest.mark.parametrize("commit", [
    pytest.param(COMMIT, marks=pytest.mark.core),
    *(pytest.param(each, marks=pytest.mark.once) for each in EARLIER_COMMITS)],
    ids=lambda commit: commit[:7])
def test_nothing_moves_and_all_can_be_undone(own_agent, service, commit):
    agent, pod = own_agent, Pod(own_agent, "pinned")
    _, pinned = pod.start("POD"), pod.start("main", 2000)
    web = Pod(agent, "web", "burstable").start("main", 500, cpuset="1-7")
    Pod(agent, "batch", "besteffort").start("main")
    original = settings(agent, service)

    with the_release(agent, *FLAGS, "--shield", "host,irq", commit=commit):
        db = agent.run("--cpus", "1", "--name", "db", "--memory", "64Mi")
        promised = allowed(db.pid)
        assert agent.cli("resize", "db", "--cpus", "2").returncode == 0
        part = agent.run("--cpus", "500m", "--name", "part")
        agent.run("--name", "rest", threads=2)
        invariants.check(agent)
        status = placements(agent)
    handed = settings(agent, service)
    exclusive = cpus(status["exclusive"])
    assert len(exclusive) == 4 and quota(pinned.cgroup) is None
    assert not handed[service] & exclusive and handed[IRQ_MASKS[0]] != original[IRQ_MASKS[0]]
    assert not V2 or not handed[web.cgroup.parent.parent] & exclusive, "there is no fence"

    take_over(agent)
    invariants.check(agent)
    assert placements(agent) == status and settings(agent, service) == handed

    # Only the checkpoint knows that it started with one of its two CPUs.
    resized = agent.cli("resize", "db", "--cpus", "1")
    assert (resized.stderr, allowed(db.pid)) == ("", promised)

    agent.stop()
    assert agent.cli("uninstall").returncode == 0
    assert settings(agent, service) == original
    assert [(allowed(each.pid), quota(each.cgroup)) for each in (db, part)] == [
        ("0-7", 100000), ("0-7", 50000)]
    assert not any(path.exists() for path in (agent.pins, agent.state, mount() / "cpuwarden-host"))
    assert not [path for path in mount().rglob("*")
                if "trusted.cpuwarden.original" in os.listxattr(path)]


@pytest.mark.core
def test_pins_claims_and_the_history_go_on(batch, own_agent):
    def answers():
        status = agent.status()
        why = json.loads(agent.cli("why", "db", "-o", "json").stdout)
        return {"pins": [[each[key] for key in ("target", "origin", "cpus", "running")]
                         for each in status["pins"]],
                "owners": {(each["name"], each["cpus"]) for each in why["owners"]},
                "named": hog.pid in [stretch["thread"] for each in why["losses"]
                                     for stretch in each["longest"]],
                "placed": [(each["time"], each["container"]["name"], each["after"])
                           for each in events(agent) if each["kind"] == "placement"]}

    agent, file = own_agent, own_agent.home / "pins.yaml"
    feed, chooser = (start_task(agent, batch / "feed" / name) for name in ("main", "chooser"))
    (batch / "feed/chooser/cpuset.cpus").write_text("2-3")
    for cgroup in (batch / "feed/main", batch / "feed"):
        (cgroup / "cpuset.cpus").write_text("1-6")
    file.write_text("{target: cgroup/batch/later, cpuset: '7'}")
    claim(agent, pod := Pod(agent, "claimant", "burstable"), node=1, count=1)
    original, others = host_settings(), attributes()

    with the_release(agent, *FLAGS, "--workloads", str(file), "--on-bad-settings", "keep"):
        pinned = agent.cli("pin", "cgroup/batch/feed", "--cpuset", "3-4", "--cpu-c-states",
                           "disable")
        assert pinned.returncode == 0, pinned.stderr
        db = pod.start("db", 100, command=("spin",))
        wait_for("its claim", lambda: allowed(db.pid) == "5")
        wait_for_record_of_claims(agent)
        with Hog.start(cpu=5) as hog:
            hog.wait_until_it_has_run(0.2)
        told = wait_for("the loss", lambda: (now := answers())["named"] and now)
    assert len(told["pins"]) == len(told["placed"]) == 2 and allowed(chooser.pid) == "3"
    handed = host_settings()

    # With a bad flag, all that this build knows of its settings is the release's record.
    flags, agent.flags = agent.flags, (*agent.flags, "--sheild=irq")
    take_over(agent)
    assert "--sheild" in agent.status()["bad_settings"]
    assert answers() == told and host_settings() == handed != original

    (db.cgroup / "cpuset.cpus").write_text("0-7")
    (batch / "feed/cpuset.cpus").write_text("0-7")
    later = start_task(agent, batch / "later")
    wait_for("the repairs, and the declared pin's CPU", lambda: [
        allowed(each.pid) for each in (db, feed, later)] == ["5", "3-4", "7"])

    assert agent.cli("unpin", "cgroup/batch/feed").returncode == 0
    assert (allowed(feed.pid), allowed(chooser.pid)) == ("1-6", "2-3")
    agent.stop()
    assert "pod default/claimant has a claim" in agent.cli("uninstall", *flags).stderr
    db.kill()
    remove_cgroup(pod.cgroup)
    assert agent.cli("uninstall", *flags).returncode == 0 and allowed(later.pid) == "0-7"
    assert (host_settings(), attributes()) == (original, others) and not agent.state.exists()


@pytest.mark.latest
def test_partitions_stay_and_can_be_undone(batch, own_agent):
    agent, original = own_agent, host_settings()
    start_task(agent, batch / "feed")
    with the_release(agent, *FLAGS, "--shield", "partition"):
        assert agent.cli("pin", "cgroup/batch/feed", "--cpus", "2").returncode == 0
        db = agent.run("--cpus", "2", "--cpu-load-balancing", "disable")
        wait_for("both partitions", lambda: [
            read(each / "cpuset.cpus.partition") for each in (batch / "feed", db.cgroup)] == [
            "root", "isolated"])
    handed = host_settings()

    take_over(agent)
    assert host_settings() == handed
    agent.stop()
    assert agent.cli("uninstall").returncode == 0
    assert host_settings() == original


@pytest.mark.parametrize("pause", ["paused", pytest.param("paused-by-annotation",
                                                          marks=pytest.mark.once)])
def test_pause_and_task_records_survive(own_agent, pause):
    agent = own_agent
    with the_release(agent, *FLAGS):
        db, leaver = agent.run("--cpus", "2"), agent.run()
        assert agent.cli("pause").returncode == 0
    # The annotation needs an API server. Its file differs from the command's only in name.
    (agent.state / "paused").rename(agent.state / pause)
    outside = make_cgroup(agent.root / "outside")
    move(leaver.pid, outside)
    (db.cgroup / "cpuset.cpus").write_text("0-7")

    agent.start()
    agent.wait_for_sweeps()
    assert (agent.status()["mode"], allowed(db.pid), cgroup_of(leaver.pid)) == (
        "paused", "0-7", outside)

    assert agent.cli("resume").returncode == 0
    wait_for("the drift to be repaired", lambda: allowed(db.pid) == "2-3")
    wait_for("the escape to be repaired", lambda: cgroup_of(leaver.pid) == leaver.cgroup)
    assert agent.repairs()["escape"] == 1
