"""What an operator learns from kubectl alone, on a real node."""
import json
import os
import shlex
import signal
import subprocess

import pytest
from claims import API, claiming, cpus, wait_for_offer
from control_plane import ClientError, kubectl
from guides import commands
from pods import SPIN, Container, Pod, burstable, exclusive, guaranteed
from warden import BUILD

CPUNODE = "/apis/fleet.cpuwarden/v1/cpunodes/guest"
BURN = "import time\nwhile time.process_time() < 1: pass"
pytestmark = pytest.mark.once


@pytest.fixture(scope="session", autouse=True)
def reader(shared_node):
    shared_node.api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
        "metadata": {"name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}],
        "roleRef": {"kind": "ClusterRole", "name": "cpuwarden-view"}})


def ask(*words):
    """As a user who may read CPUNodes, and nothing else. Each row by the headings."""
    headings, *rows = kubectl(*words, "--as=reader").split("\n\n")[0].splitlines() or [""]
    return [dict(zip(headings.split(), row.split(None, len(headings.split()) - 1))) for row in rows]


def status(node):
    return (node.api.get(CPUNODE) or {}).get("status", {})


def entry(node, pod):
    containers = status(node).get("containers", [])
    return next((each for each in containers if each["pod"] == pod.name), {})


def stall_of(node, pod):
    return sum(each["microseconds"] for each in status(node).get("stalls", [])
               if each["pod"] == pod.name)


def stall(node, pod):
    """Once the pod spins, a real-time job of the host's takes its CPU for a moment."""
    node.wait_for("its load", lambda: entry(node, pod).get("busyPercent", 0) > 50)
    subprocess.run(["systemd-run", "--quiet", "--scope", "--collect", "--unit=nightly", "taskset",
                    "-c", entry(node, pod)["cpus"], "chrt", "-f", "1", "python3", "-c", BURN],
                   check=True)
    node.wait_for("its stall", lambda: stall_of(node, pod) > 100000)


@pytest.mark.short
@pytest.mark.step("allocate")
def test_five_questions_of_a_fleet(node, agent):
    poller = Pod("poller", [Container(resources=guaranteed("1"), command=SPIN)])
    fraction = exclusive("fraction", "500m")
    node.run(poller, fraction)
    stall(node, poller)

    assert [(each["NUMA"], each["FREE-CORES"], each["FREE-CPUS"])
            for each in ask("cpuwarden", "cores")] == [("1", "1", "3"), ("0", "0", "0")]
    [victim] = ask("cpuwarden", "victims", "poller")
    assert (victim["CAUSE"], victim["AUTHOR"]) == ("host", "nightly.scope (python3)")
    pods = {each["POD"]: each for each in ask("cpuwarden", "pods", "-A")}
    assert pods.keys() == {"guaranteed", "poller", "fraction"}
    assert [pods["poller"][key] for key in ("CPUS", "NUMA", "PLACED", "MEMORY-LOCAL")] == [
        "4", "1", "yes", "yes"]
    assert pods["fraction"]["STATE"] == "Sharing" and "whole number" in pods["fraction"]["REASON"]
    assert int(pods["guaranteed"]["BUSY"].rstrip("%")) < 20
    [line] = ask("get", "cpunodes")
    assert [line[key] for key in ("NAME", "STEP", "EXCLUSIVE", "FREE-CORES")] == [
        "guest", "allocate", "3", "1"]
    assert 15 < int(line["BUSY%"]) < 50 and "ms default/" in line["WORST-STALL"]
    assert agent.metric('free_cores{numa_node="1"}') == 1
    assert agent.metric('exclusive_busy_seconds_total{numa_node="1"}') > 1

    agent.wait_for_event(poller, "by processes of the host: nightly.scope (python3). Add host to "
                                 "the Helm value shields")
    with pytest.raises(ClientError, match="create pods/exec in the namespace cpuwarden"):
        kubectl("cpuwarden", "why", "poller", "--as=reader")
    assert "nightly.scope (python3)" in kubectl("cpuwarden", "why", "poller", "--since=10m")
    for command in commands("fleet.md"):
        print("$", command.text)
        print(kubectl(*shlex.split(command.text.replace("node-1", "guest"))[1:]))


@pytest.mark.step("allocate")
def test_plugin_runs_commands_in_the_agent(node, agent):
    node.wait_for("this agent", lambda: status(node).get("agent", {}).get("pod") == agent.pod.name)
    assert json.loads(kubectl("cpuwarden", "audit", "guest", "-o", "json"))["cpus"] == "2-3"
    assert "guaranteed" in kubectl("cpuwarden", "top", "guest", "--count", "1")
    assert "Burstable" in kubectl("cpuwarden", "why", "burstable", "-c", "main")
    with pytest.raises(ClientError, match="no record of 'default/gone'"):
        kubectl("cpuwarden", "why", "gone", "--node", "guest")


@pytest.mark.step("allocate")
def test_object_follows_the_agent_and_keeps_its_stalls_through_a_rollout(node, agent):
    victim = Pod("victim", [Container(resources=guaranteed("1"), command=SPIN)])
    node.run(victim)
    stall(node, victim)
    node.delete(victim)
    agent.send_away()
    assert status(node)["health"] == "Stopped"
    with pytest.raises(ClientError, match="the agent on guest has stopped"):
        kubectl("cpuwarden", "audit", "guest")

    agent.install()
    node.wait_for("the next agent", lambda: status(node)["health"] != "Stopped")
    assert status(node)["agent"] == {"namespace": "cpuwarden", "pod": agent.pod.name}
    assert stall_of(node, victim) > 100000

    kubectl("annotate", "node", "guest", "cpuwarden/paused=true")
    try:
        node.wait_for("the pause", lambda: status(node)["health"] == "Paused")
    finally:
        kubectl("annotate", "node", "guest", "cpuwarden/paused-")
    node.api.delete(CPUNODE)
    node.wait_for("a new object", lambda: status(node).get("health") not in (None, "Paused"))
    [owner] = node.api.get(CPUNODE)["metadata"]["ownerReferences"]
    assert owner["uid"] == node.api.get("/api/v1/nodes/guest")["metadata"]["uid"]


@pytest.mark.step("allocate")
def test_start_of_a_pod_is_neither_its_load_nor_its_stall(node, agent):
    sleeper = exclusive("sleeper")
    node.run(sleeper)
    node.wait_for("its load", lambda: "busyPercent" in entry(node, sleeper))
    assert entry(node, sleeper)["busyPercent"] < 20
    assert not [each for each in status(node)["stalls"]
                if each["pod"] == "sleeper" and "runc" in each.get("author", "")]


@pytest.mark.step("allocate")
def test_command_that_leaves_only_a_fork_has_its_load_counted(node, agent):
    script = "( while :; do :; done ) >/dev/null 2>&1 & echo $!"
    pid = int(subprocess.check_output(
        [BUILD / "cpuwarden", "run", "--cpus", "2", "--name", "forked", "--", "sh", "-c", script]))
    try:
        node.wait_for("its load", lambda: entry(node, Pod("forked", [])).get("busyPercent", 0) > 25)
    finally:
        os.kill(pid, signal.SIGKILL)
    node.wait_for("its end", lambda: not entry(node, Pod("forked", [])))


@pytest.mark.step("allocate")
def test_condition_that_turns_false_is_an_event(node, agent):
    db = exclusive("db")
    node.run(db)
    node.wait_for("its conditions", lambda: entry(node, db).get("conditions", [{}])[0].get(
        "status") == "True")
    os.sched_setaffinity(node.container(db).pid, {4})
    agent.wait_for_event(db, "main: it can use only CPUs 4 of its 4-5; look for a taskset")
    assert agent.reasons(db)["NotPlaced"] == "Warning"
    node.wait_for("the node's health", lambda: "it can use only" in kubectl(
        "cpuwarden", "pods", "db", "--as=reader"))


@pytest.mark.step("allocate")
def test_agent_places_pods_without_the_type_and_publishes_when_it_is_back(node, agent):
    offset = len(agent.log())
    kubectl("delete", "crd", "cpunodes.fleet.cpuwarden")
    agent.wait_for_log("cannot watch cpunodes", offset)
    db = exclusive("db")
    node.run(db)
    assert node.container(db).allowed_cpus() == "4-5"
    agent.install()
    node.wait_for("its entry", lambda: entry(node, db).get("cpus") == "4-5")


@pytest.mark.step("dra")
def test_claim_has_its_cpus_in_its_status(node, agent):
    def claim():
        [found] = [each for each in node.api.get(f"{API}/resourceclaims")["items"]
                   if each["metadata"]["name"].startswith("both-")]
        return found

    wait_for_offer(node, 1, 4)
    node.run(claiming(node, "both", burstable("100m"), cpus(1, "near", 0), cpus(2, "far", 1)))
    devices = node.wait_for("its status", lambda: claim()["status"].get("devices"))
    assert {each["device"]: each["data"] for each in devices} == {
        "cpudevnuma000": {"container": "main", "cpus": "1"},
        "cpudevnuma001": {"container": "main", "cpus": "4-5"}}

    path = f"{API}/namespaces/default/resourceclaims/{claim()['metadata']['name']}/status"
    unreserved = claim()
    del unreserved["status"]["reservedFor"]
    assert node.api.attempt(agent.token(), "PUT", path, claim())[0] == 200
    assert "may not change" in node.api.attempt(agent.token(), "PUT", path, unreserved)[1]
