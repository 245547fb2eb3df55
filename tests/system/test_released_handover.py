"""Taking over a running node from the last release."""
import json
import os
from contextlib import closing, contextmanager
from pathlib import Path

import invariants
import pytest
from agent import FAST_SWEEP, STRICT
from machine import (BUILD, QUOTA_FILE, V2, allowed, cgroup_of, cpus, make_cgroup, mount, move,
                     quota, read, remove_cgroup, wait_for)
from pod_tree import Pod

from tests.released.record import COMMIT

RELEASED = BUILD / "commits" / COMMIT / "cpuwarden"
FLAGS = (*STRICT, *FAST_SWEEP, "--allocator", "agent")
IRQ_MASKS = [Path("/proc/irq/default_smp_affinity"), Path("/sys/devices/virtual/workqueue/cpumask")]

pytestmark = pytest.mark.skipif(not RELEASED.exists(),
                                reason=f"commit {COMMIT[:7]} is not in this checkout's history")


@contextmanager
def the_release(agent, *flags):
    """Its clients too, since the control protocol is private to a release."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("agent.CPUWARDEN", str(RELEASED))
        agent.start(*flags)
        assert RELEASED.samefile(f"/proc/{agent.process.pid}/exe")
        yield
        agent.stop()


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


@pytest.mark.core
def test_nothing_moves_and_all_can_be_undone(own_agent, service):
    agent, pod = own_agent, Pod(own_agent, "pinned")
    _, pinned = pod.start("POD"), pod.start("main", 2000)
    web = Pod(agent, "web", "burstable").start("main", 500, cpuset="1-7")
    Pod(agent, "batch", "besteffort").start("main")
    original = settings(agent, service)

    with the_release(agent, *FLAGS, "--shield", "host,irq"):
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

    with closing(invariants.Stillness()) as stillness:
        for file in mount().rglob("cpuset.cpus"):
            stillness.watch(file.parent)
        agent.start()
        agent.wait_for_sweeps()
        invariants.check(agent)
        stillness.check()
    assert placements(agent) == status and settings(agent, service) == handed
    assert (agent.violations(), agent.gauge("cpuset_writes_total")) == ({}, 0)
    assert not (agent.state / "checkpoint.json.rejected").exists()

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
