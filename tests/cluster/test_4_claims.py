"""The agent serves ResourceClaims. CPU 1 is free on NUMA node 0, and 4-7 on node 1."""
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from claims import API, NUMA_NODE, claiming, cpus, slices, wait_for_offer
from control_plane import kubectl
from devices import GPU_RESOURCE, NIC_DRIVER, gpu_plugin, nic_driver
from pods import Container, burstable, guaranteed, witness
from warden import BUILD, CHART, offline

from tests.released.record import COMMIT

pytestmark = pytest.mark.step("dra")
RELEASED_IMAGE = BUILD / "released-image.tar"


def install_the_release(node, warden):
    """On a node with nothing of this build's, which the release need not understand."""
    node.runtime.import_image(RELEASED_IMAGE)
    warden.send_away()
    for folder in ("/run/cpuwarden", "/var/lib/cpuwarden", "/sys/fs/bpf/cpuwarden"):
        shutil.rmtree(folder)
    warden.begin_rollout(f"{BUILD}/commits/{COMMIT}/{CHART}", image={"tag": "released"})
    warden.wait_for_rollout()
    assert warden.exec("--version") != warden.cli("--version").stdout


@pytest.mark.short
@pytest.mark.once
@pytest.mark.skipif(not RELEASED_IMAGE.exists(), reason="'make released-image' has built none")
def test_rollout_from_the_last_release_keeps_its_claims_and_serves_new_ones(node, agent):
    install_the_release(node, agent)
    wait_for_offer(node, 1, 4)
    old = claiming(node, "old", burstable("100m"), cpus(2))
    node.run(old)
    assert node.seen_by(old)["self"] == "4-5"
    running = node.container(old)

    agent.install()
    assert agent.exec("--version") == agent.cli("--version").stdout
    new = claiming(node, "new", guaranteed("2"), cpus(2))
    node.run(new)
    assert node.seen_by(new)["self"] == "6-7"
    assert node.container(old) == running and running.allowed_cpus() == "4-5"
    assert agent.violations() == 0
    history = map(json.loads, agent.cli("events", "-o", "json").stdout.splitlines())
    assert [each["after"] for each in history
            if each["kind"] == "placement" and each["container"]["pod"] == "old"] == ["4-5"]

    node.delete(old, new)
    node.wait_for("the CPUs back", lambda: agent.status()["exclusive"] == "2-3", 90)


@pytest.mark.once
def test_misfit_is_pending_and_cpus_go_where_the_devices_are(node, agent):
    wait_for_offer(node, 1, 4)
    misfit = claiming(node, "misfit", {}, cpus(5))
    node.create(misfit)
    agent.wait_for_event(misfit, "cannot allocate all claims")

    node.api.create(f"{API}/deviceclasses", {"metadata": {"name": "nic"}, "spec": {"selectors": [
        {"cel": {"expression": f'device.driver == "{NIC_DRIVER}"'}}]}})
    with nic_driver(), gpu_plugin(numa_node=1):
        node.api.create(f"{API}/resourceslices", {"metadata": {"name": "nic"}, "spec": {
            "driver": NIC_DRIVER, "nodeName": "guest",
            "pool": {"name": "guest", "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": "eth1", "attributes": {NUMA_NODE: {"int": 1}}}]}})
        # Left to itself, either would get CPU 1.
        matched = claiming(node, "matched", guaranteed("1"), cpus(1),
                           {"name": "nic", "exactly": {"deviceClassName": "nic"}},
                           constraints=[{"matchAttribute": NUMA_NODE}])
        gpu = witness("gpu", {"limits": {**guaranteed("1")["limits"], GPU_RESOURCE: "1"}})
        node.run(matched)
        node.run(gpu)
        assert (node.seen_by(matched)["self"], node.seen_by(gpu)["self"]) == ("4", "5")
        assert agent.status()["exclusive"] == "2-5", "each is allocated once"
        wait_for_offer(node, 1, 3)
        assert node.status(misfit)["phase"] == "Pending"

        token, [ours, *_] = agent.token(), slices(node)
        assert [node.api.attempt(token, "DELETE", f"{API}/resourceslices/{name}")[0]
                for name in (ours["metadata"]["name"], "nic")] == [200, 422]
        node.delete(misfit, matched, gpu)
    wait_for_offer(node, 1, 4)
    with offline(1, 7):
        wait_for_offer(node, 0, 3)
    wait_for_offer(node, 1, 4)


def test_pods_wait_for_the_agent_and_live_through_restarts(node, agent):
    wait_for_offer(node, 1, 4)
    db = claiming(node, "db", burstable("100m"), cpus(2))
    db.containers = [*db.containers, Container("sidecar")]
    node.run(db)
    assert node.seen_by(db)["self"] == "4-5"
    assert "CPUWARDEN_CPUS=4-5\0" in Path(f"/proc/{node.container(db).pid}/environ").read_text()
    assert re.search('"DRA_CPUSET_[-0-9a-f]{36}=4-5"',
                     (node.container(db).bundle / "config.json").read_text())
    assert node.container(db, "sidecar").allowed_cpus() == "1,6-7"
    agent.wait_for_event(db, "container main: has exclusive CPUs 4-5")

    crashed = node.container(db)
    os.kill(crashed.pid, signal.SIGKILL)
    node.wait_for("its replacement", lambda: node.container(db).id != crashed.id)
    node.wait_running(db)
    assert node.seen_by(db)["self"] == "4-5"
    running = node.container(db)

    # Kubelet deletes every slice of the node as it starts.
    before = {each["metadata"]["uid"] for each in slices(node)}
    node.restart_kubelet()
    node.wait_for("new slices", lambda: not before & {
        each["metadata"]["uid"] for each in slices(node)})
    wait_for_offer(node, 1, 4)

    # The slices outlast the agent by 30 s, so this waits either on the node or before it.
    patient = claiming(node, "patient", guaranteed("2"), cpus(2))
    old = agent.pod
    agent.send_away()
    node.create(patient)
    node.wait_for("it to wait", lambda: {"FailedPrepareDynamicResources", "FailedScheduling"} & {
        each["reason"] for each in node.events(patient)}, 120)
    assert not node.log(patient)
    agent.install()
    assert agent.pod.uid != old.uid
    # Kubelet tries again by itself after a minute or more, and at once for any change.
    kubectl("label", "pod", patient.name, "try=again")
    assert node.seen_by(patient)["self"] == "6-7"

    assert node.container(db) == running and running.allowed_cpus() == "4-5"
    assert agent.reasons(db) == {"ExclusiveCPUsAssigned": "Normal"} and agent.violations() == 0
    wait_for_offer(node, 1, 4)
    node.delete(db, patient)
    node.wait_for("the CPUs back", lambda: agent.status()["exclusive"] == "2-3", 90)
    node.wait_for("no record", lambda: not Path("/var/lib/cpuwarden/claims.json").exists(), 90)
