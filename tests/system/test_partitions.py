"""The kernel itself keeps others off exclusive CPUs."""
import json
import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import invariants
import pytest
from agent import FAST_SWEEP, NO_SWEEP, RESERVED, start_workload
from host_settings import WORKQUEUES, host_settings, kernel_threads, partitions
from intruders import Hog, events, frozen, traced, wait_for_event
from machine import (WORKLOAD, allowed, cpus, make_cgroup, mount, move, quota, read, remove_cgroup,
                     threads, wait_for)
from pod_tree import Pod, write_kubelet_checkpoint

pytestmark = pytest.mark.latest
PLAIN = (*RESERVED, *NO_SWEEP, "--allocator", "agent", "--nri-socket", "")
SHIELDED = (*PLAIN, "--shield", "partition")
needs_isolcpus = pytest.mark.skipif(read(Path("/sys/devices/system/cpu/isolated")) != "7",
                                    reason="this guest was not booted with isolcpus=7")


def is_on(pid, cpu_list):
    """For a process that has started on the host, and so is to gain no CPU of isolcpus=."""
    isolated = cpus(read(Path("/sys/devices/system/cpu/isolated")))
    return cpus(allowed(pid)) == cpus(cpu_list) - isolated


@pytest.fixture
def service(no_shared_agent):
    """A host cgroup with a process in it. Afterwards nothing of a partition may be left."""
    workqueues = read(WORKQUEUES)
    process = start_workload(WORKLOAD, "sleep")
    process.cgroup = make_cgroup(mount() / "host.slice/a.service")
    move(process.pid, process.cgroup)
    yield process
    process.kill()
    remove_cgroup(mount() / "host.slice")
    assert partitions() == {}
    # The kernel ends a partition some time after its cgroup has been removed.
    wait_for("the host's CPUs", lambda: is_on(1, "0-7"))
    wait_for("the workqueues' CPUs", lambda: read(WORKQUEUES) == workqueues)


def state(workload):
    return tuple(read(workload.cgroup / f"cpuset.cpus.{name}")
                 for name in ("partition", "effective"))


def wait_for_partition(workload, cpu_list, kind="root"):
    wait_for(f"a partition of {cpu_list}", lambda: state(workload) == (kind, cpu_list))


def make_partition_as_crio_does(cgroup, cpu_list, kind="isolated"):
    for each in [*reversed(cgroup.relative_to(mount()).parents[:-1]), cgroup]:
        file = mount() / each / "cpuset.cpus.exclusive"
        file.write_text(",".join(map(str, cpus(read(file)) | cpus(cpu_list))))
    (cgroup / "cpuset.cpus.partition").write_text(kind)


@pytest.mark.parametrize("shield", ["host", "partition"])
def test_with_no_agent_every_cpuset_is_given_every_cpu(service, own_agent, shield):
    agent = own_agent.start(*PLAIN, "--shield", shield)
    pod = Pod(agent, "g")
    owner, sidecar = pod.start("main", 2000, command=("tick",)), pod.start("sidecar", 100)
    neighbour = Pod(agent, "s", "burstable").start("main", 100)
    wait_for("the placement", lambda: allowed(owner.pid) == "2-3"
             and state(sidecar) == ("member", "0-1,4-7") and is_on(1, "0-1,4-7"))
    agent.stop(signal.SIGKILL)

    with ExitStack() as stack:
        hogs = [stack.enter_context(Hog.start(cgroup=cgroup))
                for cgroup in (sidecar.cgroup, neighbour.cgroup, service.cgroup, mount())]
        with traced({2, 3}) as seconds:
            for file in mount().glob("*/**/cpuset.cpus"):
                file.write_text("0-7")
            for hog in hogs:
                with suppress(OSError):
                    os.sched_setaffinity(hog.pid, {2, 3})
            for hog in hogs:
                hog.wait_until_it_has_run(0.2)
    stolen = {tid: time for tid, time in seconds.items() if tid not in threads(owner.pid)}
    if shield == "partition":
        assert owner.pid in seconds and not stolen and state(owner) == ("root", "2-3")
    else:
        assert all(stolen.get(hog.pid, 0) > 0.1 for hog in hogs), stolen
    assert agent.cli("uninstall").returncode == 0


def test_pods_runs_and_pins_are_partitions_through_resize_restart_and_release(service, own_agent):
    [verdict] = [each for each in json.loads(own_agent.cli(
        "check", *SHIELDED, "-o", "json").stdout)["checks"] if each["name"] == "partitions"]
    assert verdict["result"] == "ok"
    agent = own_agent.start(*SHIELDED)
    sharer = agent.run("--name", "sharer")
    g = agent.run("--cpus", "1", "--name", "g")
    assert (g.first_cpus, state(g)) == ({2}, ("root", "2")) and is_on(1, "0-1,3-7")
    for count, own, others in (("2", "2-3", "0-1,4-7"), ("1", "2", "0-1,3-7")):
        assert agent.cli("resize", "g", "--cpus", count).returncode == 0
        assert (state(g), allowed(sharer.pid)) == (("root", own), others) and is_on(1, others)
        assert set(partitions().values()) >= {own, f"root {own} /{agent.root.name}/cpuwarden"}
    pod = Pod(agent, "p")
    container = pod.start_under_crun("main", 1000)
    wait_for_partition(container, "3")
    invariants.check(agent)
    for _ in range(2):
        pinned = agent.cli("pin", "cgroup/host.slice/a.service", "--cpus", "2")
        assert (pinned.returncode, state(service)) == (0, ("root", "4-5"))
        assert all("one core" in line for line in pinned.stderr.splitlines())
    assert agent.violations() == {} and "warning" not in agent.log

    before = partitions()
    agent.restart()
    status = agent.status()
    assert (partitions(), status["withheld"], status["exclusive"]) == (before, [], "2-5")
    assert [each.get("partition") for each in status["containers"]].count("root") == 3
    assert agent.gauge('container_partition{namespace="default",pod="p",container="main"}') == 1
    assert agent.gauge("partition_fallback") == 0 and not (mount() / "cpuwarden-host").exists()

    assert agent.cli("unpin", "cgroup/host.slice/a.service").returncode == 0
    agent.end_workloads()
    pod.delete()
    wait_for("all CPUs back", lambda: not agent.status()["exclusive"])
    assert partitions() == {} and agent.violations() == {} and "warning" not in agent.log


def test_each_wrong_write_is_one_drift_with_its_writer(service, own_agent):
    agent = own_agent.start(*SHIELDED)
    g, h = (agent.run("--cpus", "2", "--name", name) for name in "gh")
    writes = [(g.cgroup / "cpuset.cpus.partition", "member", "was 'member'"),
              (g.cgroup / "cpuset.cpus.exclusive", "2", "was on CPUs '2'"),
              (g.cgroup / "cpuset.cpus", "0-7", "cpuset was '0-7'"),
              (agent.root / "cpuset.cpus.exclusive", "\n", "was 'root invalid"),
              (g.cgroup.parent / "cgroup.subtree_control", "-cpuset", "cpuset was ''")]
    for count, (file, text, words) in enumerate(writes, 1):
        file.write_text(text)
        agent.wait_for_repair("drift", count)
        wait_for_partition(g, "2-3")
        wait_for_partition(h, "4-5")
        wait_for(words, lambda: any(words in each["message"]
                                    and each["writer"]["pid"] == os.getpid()
                                    for each in events(agent) if each["kind"] == "drift"))
        assert agent.violations()["drift"] == count

    agent.forget_the_past()
    agent.cli("pause")
    (g.cgroup / "cpuset.cpus.partition").write_text("member")
    agent.wait_for_log("not repaired: would make it again")
    assert state(g)[0] == "member" and agent.status()["shields"]["partition"]["unmovable"] == 1
    agent.cli("resume")
    wait_for_partition(g, "2-3")
    agent.wait_for_repair("drift")
    assert agent.violations() == agent.repairs() == {"drift": 1}


@pytest.mark.slow
def test_hotplug(service, own_agent):
    switch = Path("/sys/devices/system/cpu/cpu2/online")
    agent = own_agent.start(*SHIELDED)
    g = agent.run("--cpus", "1", "--name", "g")
    try:
        with frozen(agent):
            switch.write_text("0")
            switch.write_text("1")
            assert "invalid" in state(g)[0]
        wait_for_partition(g, "2")
        agent.forget_the_past()
        switch.write_text("0")
        wait_for_partition(g, "3")
    finally:
        switch.write_text("1")
    wait_for("CPU 2", lambda: agent.status()["shared"] == "0-2,4-7")
    assert read(agent.root / "cpuset.cpus.exclusive") == "3" and "drift" not in agent.violations()
    invariants.check(agent)


@pytest.mark.parametrize("by", ["uninstall", "agent"])
def test_all_is_undone_after_a_crash(service, own_agent, by):
    before = host_settings()
    agent = own_agent.start(*SHIELDED, "--shield", "irq")
    agent.cli("pin", "cgroup/host.slice/a.service", "--cpus", "1")
    pod = Pod(agent, "p")
    ending = pod.start("main", 1000)
    wait_for_partition(ending, "3")
    g = agent.run("--cpus", "3", "--cpu-load-balancing", "disable", "--irq-load-balancing",
                  "housekeeping")
    assert state(g) == ("isolated", "4-6") and int(read(WORKQUEUES), 16) & 0x4c == 0
    agent.run("--cpus", "500m")
    agent.stop(signal.SIGKILL)
    ending.kill()
    pod.delete()
    if by == "agent":
        g.kill()
        agent.start(*PLAIN)
        assert allowed(service.pid) == "2"
        agent.cli("unpin", "cgroup/host.slice/a.service")
    else:
        assert "took the shields down" in agent.cli("uninstall").stdout
        assert allowed(g.pid) == "0-7"
    assert host_settings() == before


@pytest.mark.slow
def test_partitions_of_crio_and_of_the_workload_are_left_alone(service, own_agent):
    agent = own_agent.start(*RESERVED, *FAST_SWEEP, "--allocator", "agent", "--shield", "partition")
    notes = {"cpu-load-balancing.crio.io": "disable"}
    crios = Pod(agent, "crio", crio=True, annotations=notes).start("crio", 1000)
    wait_for("its CPU", lambda: allowed(crios.pid) == "2")
    assert partitions() == {}
    make_partition_as_crio_does(crios.cgroup, "2")

    with frozen(agent):
        unannounced = Pod(agent, "other").start("other", 1000, cpuset="3")
        make_partition_as_crio_does(unannounced.cgroup, "3")
    wait_for("its CPU", lambda: (agent.container("other") or {}).get("partition") == "foreign")

    g = Pod(agent, "g").start("g", 2000)
    wait_for_partition(g, "4-5")
    with frozen(agent):
        for name in ("pollers", "rest"):
            (g.cgroup / name).mkdir()
        move(g.pid, g.cgroup / "rest")
        (g.cgroup / "cgroup.subtree_control").write_text("+cpuset")
    make_partition_as_crio_does(g.cgroup / "pollers", "5")
    before = partitions()
    agent.wait_for_sweeps()
    assert (partitions(), agent.violations(), agent.status()["withheld"]) == (before, {}, [])
    assert read(g.cgroup / "pollers/cpuset.cpus.partition") == "isolated"

    # Linux keeps workqueues off the CPUs of an isolated partition whose parent has been undone.
    (g.cgroup / "pollers/cpuset.cpus.partition").write_text("root")
    agent.stop()
    assert agent.cli("uninstall").returncode == 0
    assert (state(crios), state(unannounced)) == (("isolated", "2"), ("isolated", "3"))
    assert read(agent.root / "cpuset.cpus.exclusive") == "2-3"


@pytest.mark.slow
def test_host_shield_covers_an_owner_that_cannot_be_a_partition(service, own_agent):
    agent = own_agent
    (make_cgroup(agent.root) / "cpuset.cpus").write_text("0-7")
    beside = make_cgroup(agent.root / "beside")
    (beside / "cpuset.cpus.exclusive").write_text("3")
    agent.start(*RESERVED, *FAST_SWEEP, "--shield", "partition")
    assert "cannot be made a partition" in agent.cli("run", "--cpus", "2", "--", "true").stderr
    wait_for("its CPUs", lambda: not agent.status()["exclusive"])
    g = agent.run("--cpus", "2", "--name", "g")
    assert "beside beside it claims CPUs 3" in wait_for_event(agent, "no_partition", "g")["message"]
    assert (state(g), quota(g.cgroup)) == (("member", "2-3"), None)
    assert is_on(service.pid, "0-1,4-7")
    assert agent.gauge('shield_unmovable{shield="partition"}') == 1

    (beside / "cpuset.cpus.exclusive").write_text("\n")
    wait_for_partition(g, "2-3")
    wait_for("the host shield to go", lambda: not (mount() / "cpuwarden-host").exists())


@pytest.mark.slow
def test_ancestor_that_is_a_partition_keeps_its_cpus(service, own_agent):
    pods = make_cgroup(own_agent.root / "kubepods")
    (pods / "cpuset.cpus.partition").write_text("root")
    agent = own_agent.start(*SHIELDED)
    g = Pod(agent, "g").start("g", 2000)
    assert "is a partition itself" in wait_for_event(agent, "no_partition", "g")["message"]
    assert (allowed(g.pid), read(pods / "cpuset.cpus.exclusive")) == ("2-3", "")
    agent.stop()
    assert agent.cli("uninstall").returncode == 0


@pytest.mark.slow
def test_restarted_container_takes_over_once_the_old_cgroup_has_gone(service, own_agent):
    agent = own_agent.start(*SHIELDED)
    pod = Pod(agent, "g")
    old = pod.start("main", 2000)
    wait_for_partition(old, "2-3")
    new = pod.start("main", 2000)
    wait_for("its CPUs", lambda: allowed(new.pid) == "2-3")
    assert allowed(old.pid) == "2-3"
    old.kill()
    remove_cgroup(old.cgroup)
    wait_for_partition(new, "2-3")
    assert agent.violations() == {} and "warning" not in agent.log


@pytest.mark.slow
def test_kubelets_decisions_are_partitions_too(service, own_agent):
    agent = own_agent
    pod = Pod(agent, "g")
    write_kubelet_checkpoint(agent, "static", "0-3,6-7", {pod.uid: {"main": "4-5"}})
    g = pod.start("main", 2000, cpuset="4-5")
    sharer = Pod(agent, "s", "burstable").start("main", 100, cpuset="0-3,6-7")
    agent.start(*RESERVED, *NO_SWEEP, "--allocator", "kubelet", "--shield", "partition")
    assert state(g) == ("root", "4-5")

    agent.cli("pause")
    write_kubelet_checkpoint(agent, "static", "0-3,5-7", {pod.uid: {"main": "4"}})
    wait_for("the news", lambda: agent.status()["exclusive"] == "4")
    assert state(g) == ("root", "4-5")
    agent.cli("resume")
    # Whether it has a CPU of isolcpus= depends on the affinity that it has inherited.
    wait_for("the sharer", lambda: cpus(allowed(sharer.pid)) | {7} == cpus("0-3,5-7"))
    wait_for_partition(g, "4")
    assert "drift" not in agent.violations() and "cannot apply" not in agent.log


@needs_isolcpus
def test_cpu_of_isolcpus_is_an_isolated_partition(service, own_agent):
    agent = own_agent.start(*SHIELDED)
    assert state(agent.run("--cpuset", "7")) == ("isolated", "7")
    assert state(agent.run("--cpuset", "6")) == ("root", "6")


@needs_isolcpus
def test_pod_beside_the_host_shield_can_use_its_isolated_cpu(service, own_agent):
    agent = own_agent.start(*PLAIN, "--shield", "host")
    Pod(agent, "first").start("main", 2000)
    Pod(agent, "second").start("main", 2000)
    wait_for("the shield", lambda: is_on(1, "0-1,6-7"))
    mixed = Pod(agent, "mixed").start("main", 2000)
    wait_for("both of its CPUs", lambda: allowed(mixed.pid) == "6-7")
    agent.stop()
    assert agent.cli("uninstall").returncode == 0


@pytest.mark.slow
def test_mixed_cpus_and_idle_siblings_are_left_to_the_host_shield(service, own_agent):
    agent = own_agent.start(*SHIELDED, "--mixed-cpus", "1")
    mixed = agent.run("--cpus", "2", "--cpu-shared")
    assert state(mixed) == ("member", "1-3") and is_on(service.pid, "0-1,4-7")
    lone = agent.run("--cpus", "1", "--idle-siblings")
    assert state(lone) == ("root", "4") and is_on(service.pid, "0-1,6-7")
    refusal = agent.cli("run", "--cpus", "1", "--cpu-shared", "--cpu-load-balancing", "disable",
                        "--", "true")
    assert "a container with mixed CPUs can be none" in refusal.stderr
    agent.end_workloads()
    wait_for("all CPUs back", lambda: is_on(service.pid, "0-7"))


def test_kernel_threads_regain_cpus_of_a_partition_that_outlasts_the_shield(service, own_agent):
    before = kernel_threads()
    agent = own_agent.start(*RESERVED, *FAST_SWEEP, "--allocator", "agent", "--nri-socket", "",
                            "--shield", "host")
    feed = start_workload(WORKLOAD, "sleep")
    cgroup = make_cgroup(mount() / "host.slice/feed")
    try:
        move(feed.pid, cgroup)
        assert agent.cli("pin", "cgroup/host.slice/feed", "--cpuset", "2").returncode == 0
        wait_for("the shield", lambda: 2 not in cpus(kernel_threads()["oom_reaper"]))
        make_partition_as_crio_does(service.cgroup, "5", "root")
        assert agent.cli("unpin", "cgroup/host.slice/feed").returncode == 0
        wait_for("its end", lambda: 2 in cpus(kernel_threads()["oom_reaper"]))
    finally:
        feed.kill()
        (service.cgroup / "cpuset.cpus.partition").write_text("member")
    wait_for("the partition's CPU", lambda: kernel_threads() == before)
