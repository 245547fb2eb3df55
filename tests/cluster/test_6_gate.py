"""No owner starts without its CPUs: while the agent is away, and after a reboot."""
import os
import signal

import pytest
from claims import claiming, cpus, slices, wait_for_offer
from kubelet import CHECKPOINT
from kubelet_node import HAS_REBOOTED
from pods import Container, Pod, burstable, exclusive, guaranteed, witness
from warden import GATE, SETTLED, STATIC_KUBELET, held_by_systemd

pytestmark = [pytest.mark.step("allocate"), pytest.mark.once]
HELD = "waits for its exclusive CPUs, because the agent on guest is away"


def check_it_began_on(node, agent, pod, cpu_list):
    node.wait_running(pod)
    assert node.seen_by(pod)["self"] == node.container(pod).allowed_cpus() == cpu_list
    assert agent.conditions(pod)["FromStart"][0] and "PlacedLate" not in agent.reasons(pod)


@pytest.mark.short
def test_only_an_owner_waits_for_the_agent(node, agent):
    agent.put_gate_in_force()
    agent.send_away()
    poller = witness("poller", guaranteed("2"))
    node.create(poller)
    node.run(fraction := exclusive("fraction", "500m"))
    agent.wait_for_event(poller, HELD)
    assert not node.log(poller)
    agent.install()
    check_it_began_on(node, agent, poller, "4-5")
    agent.wait_for_event(fraction, "its request is not a whole number")


def test_restart_is_held_when_the_agent_misses_the_runtimes_two_seconds(node, agent):
    agent.put_gate_in_force()
    poller = witness("poller", guaranteed("2"))
    node.run(poller)
    crashed, pid = node.container(poller), node.container(agent.pod, "agent").pid
    os.kill(pid, signal.SIGSTOP)
    try:
        os.kill(crashed.pid, signal.SIGKILL)
        agent.wait_for_event(poller, HELD)
        node.run(Pod("system", [Container(resources=guaranteed("1"))], namespace="kube-system"))
    finally:
        os.kill(pid, signal.SIGCONT)
    node.wait_for("its replacement", lambda: node.container(poller).id != crashed.id)
    check_it_began_on(node, agent, poller, "4-5")


def test_paused_agent_shows_whom_the_gate_holds(node, agent):
    agent.put_gate_in_force()
    poller = witness("poller", guaranteed("2"))
    assert agent.cli("pause").returncode == 0
    try:
        node.create(poller)
        agent.wait_for_event(poller, HELD)
        node.run(exclusive("system", "1", namespace="kube-system"))
        assert [each["pod"] for each in agent.status()["waiting"]] == ["poller"]
        assert agent.conditions(poller)["Placed"][1] == "it waits to start: the agent is paused"
    finally:
        agent.cli("resume")
    check_it_began_on(node, agent, poller, "4-5")
    assert not agent.status()["waiting"]


def test_observer_lifts_the_gate_and_is_quiet_beside_a_kubelet_that_pins_nothing(node, agent):
    agent.put_gate_in_force()
    warnings = agent.warnings()
    agent.install(step="observe")
    assert not list(GATE.parent.glob("*"))
    free = witness("free", guaranteed("2"))
    node.run(free)
    assert (node.seen_by(free)["self"], agent.warnings()) == ("0-7", warnings)
    node.container(free).write_cpus("1")
    agent.wait_for_event(free, "cpuset was '1'")
    node.delete(free)
    agent.install()
    agent.wait_for_metric("gate_in_force", 1)


def test_static_kubelet_takes_over_and_no_owner_moves(node, agent):
    """Left to itself, kubelet would give the second CPU 4."""
    first, second = witness("first", guaranteed("2")), witness("second", guaranteed("1"))
    node.run(first)
    node.run(second)
    node.delete(first)
    running = node.container(second)
    node.wait_for("its CPUs", lambda: agent.status()["exclusive"] == "2-3,6")
    state = agent.exec("status", "-o", "kubelet-state")
    try:
        node.kubelet.stop()
        CHECKPOINT.write_text(state)
        node.restart_kubelet(**STATIC_KUBELET)
        agent.install(step="follow-kubelet")
        after = witness("after", guaranteed("2"))
        node.run(after)
        assert node.seen_by(after)["self"] == "4-5"
        agent.wait_for_cpus("2-3", "7", "7")
        agent.install(step="remove")
        assert agent.cpus() == ("2-3", "7", "7")
        assert (node.container(second), running.allowed_cpus()) == (running, "6")
        for cgroup in (running.cgroup(), running.cgroup().parent):
            assert (cgroup / "cpu.max").read_text().startswith("max")
            assert not os.listxattr(cgroup / "cpu.max")
        assert held_by_systemd(running.cgroup()) == "6" and not GATE.exists()
    finally:
        node.delete(*(each for each in node.pods if each not in agent.pods))
        agent.wait_for_cpus(*SETTLED)
        node.restart_kubelet(remove_checkpoint=True)


def go_down_with_a_claim_and_a_poller(node, warden):
    node.delete(*warden.pods)
    wait_for_offer(node, 3, 4)
    # It fits either NUMA node, and the scheduler tries those in no fixed order.
    pods = (claiming(node, "claimant", burstable("100m"), cpus(3, numa=0)),
            witness("poller", guaranteed("2")))
    for pod in pods:
        node.run(pod)
    assert [node.seen_by(pod)["self"] for pod in pods] == ["1-3", "4-5"]
    node.reboot_after_the_tests()


@pytest.mark.step("reboot")
def test_claim_and_poller_come_back_after_a_reboot_and_can_leave_the_step(node, warden):
    """Alone on the node, the plain pod would take CPUs that the claim needs."""
    if not HAS_REBOOTED:
        go_down_with_a_claim_and_a_poller(node, warden)
        pytest.skip("it goes on in the second boot")

    claimant, poller = node.find_pods("default")
    for pod in (claimant, poller):
        node.wait_for(f"{pod.name} to start again", lambda: [
            "running" in each["state"] and each["restartCount"]
            for each in node.status(pod)["containerStatuses"]] == [1])
    check_it_began_on(node, warden, claimant, "1-3")
    check_it_began_on(node, warden, poller, "4-5")
    assert warden.status()["gate"] == {"enabled": True, "in_force": True, "problem": None}

    with pytest.raises(AssertionError, match="delete the pods with claims"):
        warden.begin_rollout(step="remove")
    warden.install(step="allocate")
    assert node.container(claimant).allowed_cpus() == "1-3"
    node.delete(claimant)
    node.wait_for("kubelet to withdraw the offer", lambda: not slices(node))
