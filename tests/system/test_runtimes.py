"""Kata, gVisor, CRI-O and OpenShift, laid out as their sources say."""
import json
import os
import secrets

import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT, start_workload
from machine import (V2, WORKLOAD, allowed, cgroup_of, make_cgroup, mount, move, quota, read,
                     remove_cgroup, twin, wait_for)
from nri import Runtime
from pod_tree import Pod, write_kubelet_checkpoint

ALLOCATE = (*STRICT, *NO_SWEEP, "--allocator", "agent")
FOLLOW = (*STRICT, *FAST_SWEEP, "--allocator", "kubelet")
MANAGEMENT = {"target.workload.openshift.io/management": '{"effect": "PreferredDuringScheduling"}'}
pytestmark = pytest.mark.slow


def placements(agent):
    return {f"{each['pod']}/{each['name']}": each["placement"]
            for each in agent.status()["containers"]}


@pytest.mark.parametrize("options", [
    {"shim": "kata-v2"}, {"shim": "runsc-v1"},
    {"crio": True, "annotations": {"io.kubernetes.cri-o.RuntimeHandler": "kata"}}])
def test_follower_leaves_a_sandbox_on_its_containers_cpus(own_agent, options):
    pod = Pod(own_agent, "vm", **options)
    sandbox = pod.start("POD", cpuset="2-3")
    write_kubelet_checkpoint(own_agent, "static", "4-7", {pod.uid: {"main": "2-3"}})
    agent = own_agent.start(*FOLLOW)
    agent.wait_for_log("default/vm/POD: is left alone: its pod runs in a sandbox")
    assert (allowed(sandbox.pid), placements(agent)) == ("2-3", {"vm/POD": "unmanaged"})

    # As gVisor does, to start its helpers.
    move(sandbox.pid, mount())
    agent.wait_for_sweeps()
    assert (cgroup_of(sandbox.pid), agent.violations()) == (mount(), {})


def test_allocator_has_a_sandbox_share_unless_it_has_cpus_already(own_agent):
    pinned = Pod(own_agent, "old", shim="kata-v2").start("POD", cpuset="6-7")
    new = Pod(own_agent, "new", shim="kata-v2").start("POD")
    for start in (lambda: own_agent.start(*ALLOCATE), own_agent.restart):
        start()
        assert (allowed(pinned.pid), allowed(new.pid)) == ("6-7", "2-7")
        assert placements(own_agent) == {"old/POD": "unmanaged", "new/POD": "shared"}
        own_agent.wait_for_log("refusal: default/new/POD: its pod runs in a sandbox")


@pytest.fixture
def runtime(own_agent):
    runtime = Runtime(own_agent.home / "nri.sock")
    own_agent.start(*ALLOCATE, "--nri-socket", str(own_agent.home / "nri.sock"))
    runtime.accept()
    yield runtime
    runtime.close()


def absent_cgroup(pod):
    return f"/{pod.cgroup.relative_to(mount())}/{secrets.token_hex(32)}"


@pytest.mark.once
def test_sandboxed_container_gets_no_cpus_and_none_is_refused_for_its_cgroup(own_agent, runtime):
    by_shim = Pod(own_agent, "shim", shim="runsc-v1")
    for pod, signs in ((Pod(own_agent, "handler"), {"handler": "kata-qemu"}),
                       (by_shim, {"handler": "safe", "sandbox_id": by_shim.create("POD").name})):
        cgroup = f"/{pod.create('main', 2000).relative_to(mount())}"
        for method in ("CreateContainer", "StartContainer"):
            assert b"2-" not in runtime.ask(method, pod, cgroup, milli=2000, **signs)
    assert (own_agent.status()["exclusive"], placements(own_agent)) == ("", {})

    unknown = Pod(own_agent, "unknown", "burstable")
    cgroup = absent_cgroup(unknown)
    assert b"2-7" in runtime.ask("CreateContainer", unknown, cgroup)
    assert b"cpuwarden" not in runtime.ask("StartContainer", unknown, cgroup)


@pytest.mark.once
def test_nri_keeps_a_management_pod_where_crio_put_it(own_agent, runtime):
    pod = Pod(own_agent, "etcd", "burstable", crio=True, annotations=MANAGEMENT)
    assert b"2-7" not in runtime.ask("CreateContainer", pod, absent_cgroup(pod), cpus="0-1")
    assert b"2-7" in runtime.ask("CreateContainer", pod, absent_cgroup(pod))


@pytest.mark.parametrize("weights", [(79, 157), (174, 303)] if V2 else [(2048, 4096)])
def test_resize_that_crio_forgets_stands_and_one_that_was_missed_is_made_up(
        own_agent, runtime, weights):
    pod = Pod(own_agent, "db", crio=True)
    main = pod.start("main", 2000)
    cgroup = f"/{main.cgroup.relative_to(mount())}"
    weight = twin(main.cgroup, "cpu") / ("cpu.weight" if V2 else "cpu.shares")
    wait_for("its CPUs", lambda: allowed(main.pid) == "2-3")
    runtime.ask("UpdateContainer", pod, cgroup, milli=2000, wanted_milli=4000)

    for applied, count in ((weights[1], 4), (weights[0], 2)):
        weight.write_text(str(applied))
        runtime.restart()
        runtime.ask("Synchronize", pod, cgroup, milli=2000)
        assert len(os.sched_getaffinity(main.pid)) == count


@pytest.fixture
def crio(own_agent):
    runtime = Runtime(own_agent.home / "nri.sock", "cri-o")
    own_agent.start(*ALLOCATE, "--on-unplaceable", "share", "--tuning-namespaces", "default",
                    "--nri-socket", str(own_agent.home / "nri.sock"))
    runtime.accept()
    yield runtime
    runtime.close()


@pytest.mark.once
@pytest.mark.parametrize("key", ["cpu-quota.crio.io", "irq-load-balancing.crio.io", "other"])
def test_crio_is_not_left_to_tune_the_shared_cpus(own_agent, crio, key):
    pod = Pod(own_agent, "big", crio=True, annotations={key: "disable"})
    answer = crio.ask("CreateContainer", pod, absent_cgroup(pod), milli=7000)
    assert (b"2-7" if key == "other" else b"remove those annotations") in answer


@pytest.mark.once
def test_update_under_crio_keeps_the_mixed_cpus(own_agent, crio):
    pod = Pod(own_agent, "dpdk", crio=True, annotations={"cpu-shared.crio.io/main": "enable"})
    cgroup = absent_cgroup(pod)
    assert b"2-3" in crio.ask("CreateContainer", pod, cgroup, milli=2000)
    assert b"1-3" in crio.ask("UpdateContainer", pod, cgroup, milli=2000, wanted_milli=2000,
                              variable="OPENSHIFT_SHARED_CPUS=1")


def test_follower_leaves_what_openshift_pins(own_agent):
    etcd = Pod(own_agent, "etcd", "burstable", crio=True, annotations=MANAGEMENT)
    mixed = Pod(own_agent, "dpdk", crio=True, annotations={"cpu-shared.crio.io/main": "enable"})
    pretender = Pod(own_agent, "pretender", "burstable", annotations=MANAGEMENT)
    workloads = [etcd.start("main", cpuset="0-1", spec_cpus="0-1"),
                 mixed.start("POD", cpuset="0-1", spec_cpus="0-1"),
                 mixed.start("main", 2000, cpuset="1-3"), mixed.start("side"),
                 pretender.start("main", spec_cpus="0-1")]
    write_kubelet_checkpoint(own_agent, "static", "4-7", {mixed.uid: {"main": "2-3"}})
    agent = own_agent.start(*FOLLOW)
    agent.wait_for_sweeps()
    assert [allowed(each.pid) for each in workloads] == ["0-1", "0-1", "1-3", "4-7", "4-7"]
    assert (agent.gauge('containers{placement="unmanaged"}'), agent.violations()) == (3, {})


def test_conmon_shares_and_may_start_its_container(own_agent):
    agent = own_agent.start(*ALLOCATE)
    pod = Pod(agent, "db", crio=True)
    cgroup = pod.create("main", 2000)
    monitors = make_cgroup(pod.cgroup / f"crio-conmon-{cgroup.name}.scope")
    agent.workloads += [conmon := start_workload(WORKLOAD, "sleep"),
                        child := start_workload(WORKLOAD, "sleep")]
    for each in (conmon, child):
        move(each.pid, monitors)
    wait_for("conmon", lambda: agent.container("conmon:main"))
    move(child.pid, cgroup)
    wait_for("their CPUs", lambda: (allowed(conmon.pid), allowed(child.pid)) == ("0-1,4-7", "2-3"))
    assert (cgroup_of(child.pid), agent.violations()) == (cgroup, {})


def test_follower_keeps_the_quotas_in_a_pods_own_pool(own_agent):
    pod = Pod(own_agent, "pool")
    workloads = [pod.start(name, 2000, cpuset="2-3") for name in "ab"]
    data = json.dumps({"policyName": "static", "defaultCpuSet": "4-7",
                       "entries": {pod.uid: {"a": "2-3", "b": "2-3"}},
                       "podEntries": {pod.uid: {"cpuSet": "2-3"}}})
    checksum = 2166136261
    for byte in f"(string){data}".encode():
        checksum = (checksum ^ byte) * 16777619 % 2**32
    (own_agent.home / "cpu_manager_state").write_text(
        json.dumps({"data": data, "dataChecksum": checksum}))
    own_agent.start(*FOLLOW)
    assert [(allowed(each.pid), quota(each.cgroup)) for each in workloads] == [("2-3", 200000)] * 2


def test_host_shield_passes_over_a_sandbox_at_the_root(no_shared_agent, own_agent):
    sandbox = make_cgroup(mount() / "kubepods-pod1.slice:cri-containerd:c0ffee")
    try:
        (sandbox / "cpuset.cpus").write_text("2-3")
        agent = own_agent.start(*ALLOCATE, "--shield", "host")
        agent.run("--cpuset", "2-3", "--force")
        assert (allowed(1), read(sandbox / "cpuset.cpus")) == ("0-1,4-7", "2-3")
    finally:
        own_agent.stop()
        own_agent.cli("uninstall")
        remove_cgroup(sandbox)
