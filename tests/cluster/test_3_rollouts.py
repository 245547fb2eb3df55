"""Settings that change or are wrong, and an agent that is away, while the agent allocates."""
import json
import subprocess

import pytest
from control_plane import kubectl
from pods import exclusive, guaranteed, witness
from warden import NAMESPACE, SETTLED

pytestmark = [pytest.mark.step("allocate"), pytest.mark.once]
TAINT = "cpuwarden/not-ready"


def test_why_names_a_stall_from_before_a_rollout(node, agent):
    old = agent.pod
    hog = subprocess.Popen(["taskset", "--cpu-list", "2", "chrt", "--fifo", "1",
                            "awk", "BEGIN { for (i = 0; i < 2e6; i++); }"])
    assert hog.wait() == 0
    agent.set_flags("--log-level=info")
    assert agent.pod.uid != old.uid
    answer = json.loads(agent.exec("why", "default/guaranteed", "-o", "json"))
    [host] = [each for each in answer["losses"] if each["cause"] == "host"]
    assert hog.pid in [each["thread"] for each in host["longest"]]


def test_audit_in_the_agents_pod_sees_the_host(agent):
    report = json.loads(agent.exec("audit", "-o", "json"))
    assert report["cpus"] == "2-3"
    assert report == json.loads(agent.cli("audit", "-o", "json").stdout)


def test_typo_halts_the_rollout_and_pods_are_still_placed_first(node, agent):
    old = agent.pod
    agent.begin_rollout(settings={"cpuManagerPolicyOptions": {"full-pcpu-only": True}})
    node.wait_for("an Event of the node's", lambda: "full-pcpu-only" in kubectl(
        "describe", "node", "guest"), 180)
    assert agent.pod.uid != old.uid
    agent.wait_for_metric("nri_connected", 1)

    g = witness("g", guaranteed("2"))
    node.run(g)
    assert node.seen_by(g)["self"] == "4-5"
    assert agent.cpus() == ("2-3", "6-7", "6-7")
    agent.wait_for_event(agent.pod, "HTTP probe failed with statuscode: 503")
    [state] = node.status(agent.pod)["containerStatuses"]
    assert (state["ready"], state["restartCount"]) == (False, 0)
    assert kubectl(*NAMESPACE, "get", "daemonset", "cpuwarden",
                   "--output=jsonpath={.status.numberReady}") == "0"

    checks = {each["name"]: each for each in json.loads(
        agent.cli("check", "-o", "json").stdout)["checks"]}
    assert "--allocator agent" in checks["agent"]["message"]
    assert checks["settings"]["result"] == "failed" and checks["kubelet"]["result"] == "ok"


def test_new_reservation_moves_no_owner_and_takes_its_cpu_when_it_ends(node, agent):
    def reserved():
        return tuple(agent.status()[key] for key in ("reserved", "reserved_waiting"))

    pod = exclusive("dpdk")
    node.run(pod)
    try:
        first = node.container(agent.pod, "agent").id
        node.restart_kubelet(reservedSystemCPUs="0,4")
        node.wait_for("the new reservation", lambda: reserved() == ("0", "4"), 90)
        assert node.container(agent.pod, "agent").id == first
        agent.wait_for_cpus("2-3", "1,6-7", "1,6-7")

        agent.set_flags("--log-level=info")
        assert node.container(pod).allowed_cpus() == "4-5" and reserved() == ("0", "4")
        assert node.container(agent.pod, "agent").allowed_cpus() == "0"
        agent.wait_for_event(pod, "has exclusive CPUs 4-5")
        assert agent.reasons(pod) == {"ExclusiveCPUsAssigned": "Normal"}

        node.delete(pod)
        node.wait_for("CPU 4 to be reserved", lambda: reserved() == ("0,4", ""), 90)
        agent.wait_for_cpus("2-3", "1,5-7", "1,5-7")
    finally:
        node.restart_kubelet()
    agent.wait_for_cpus(*SETTLED)


@pytest.mark.short
def test_taint_keeps_pods_away_until_they_can_be_placed(node, agent):
    kubectl("taint", "node", "guest", f"{TAINT}:NoSchedule", "other:PreferNoSchedule")
    try:
        agent.install(taint="restore", gate=False)
        node.wait_for("the taint to go", lambda: node.taints() == ["other"], 90)
        check_that_it_may_patch_only_its_taint(node, agent.token())
    finally:
        kubectl("taint", "node", "guest", "other-")

    agent.send_away(taint="restore")
    assert node.taints() == [TAINT]
    patient = witness("patient", guaranteed("2"))
    hasty = witness("hasty", guaranteed("1"), tolerations=[{"key": TAINT, "operator": "Exists"}])
    node.create(patient)
    node.run(hasty)
    agent.wait_for_event(patient, "untolerated taint")
    assert node.seen_by(hasty)["self"] == "0-7"

    agent.install(taint="remove")
    assert node.seen_by(patient)["self"] == "6-7"
    agent.wait_for_event(hasty, "ran before it was placed, and has now been moved to CPUs 4")
    agent.wait_for_event(hasty, "has exclusive CPUs 4")
    assert agent.reasons(hasty) == {"ExclusiveCPUsAssigned": "Normal", "PlacedLate": "Warning"}


def check_that_it_may_patch_only_its_taint(node, token):
    def verdict(name, **patch):
        status, text = node.api.attempt(token, "PATCH", f"/api/v1/nodes/{name}", patch)
        return "allowed" if status == 200 else json.loads(text)["message"].rpartition("may ")[2]

    other, ours = ({"key": "other", "effect": "PreferNoSchedule"},
                   {"key": TAINT, "effect": "NoSchedule"})
    node.api.create("/api/v1/nodes", {"metadata": {"name": "next-door", "labels": {
        "kubernetes.io/os": "none"}}})
    try:
        assert [verdict("guest", spec={"taints": [other, ours]}),
                verdict("next-door", spec={"unschedulable": True}),
                verdict("guest", spec={"taints": [ours]}),
                verdict("guest", spec={"taints": [other, ours | {"effect": "NoExecute"}]}),
                verdict("guest", spec={"unschedulable": True}),
                verdict("guest", metadata={"labels": {"kubernetes.io/arch": None}})] == [
            "allowed", "change only its own node",
            *[f"change only the taint {TAINT}:NoSchedule"] * 2,
            *["change nothing but its taint"] * 2]
    finally:
        node.api.delete("/api/v1/nodes/next-door")
