"""Kubelet says where a pod's devices are, and the agent works on while it waits to hear."""
import json
import secrets
import socket

import pytest
from agent import NO_SWEEP, STRICT
from intruders import frozen
from machine import allowed, mount, wait_for
from nri import Runtime
from pod_resources import HANGS, hung_kubelet, kubelet_with_devices
from pod_tree import Pod

ALLOCATE = (*STRICT, *NO_SWEEP, "--allocator", "agent")
pytestmark = pytest.mark.once


def start_with_nri(agent):
    runtime = Runtime(agent.home / "nri.sock")
    agent.start(*ALLOCATE, "--nri-socket", str(agent.home / "nri.sock"))
    runtime.accept()
    return runtime


def begin_creation(runtime, pod):
    cgroup = f"/{pod.cgroup.relative_to(mount())}/{secrets.token_hex(32)}"
    runtime.begin("CreateContainer", pod, cgroup, milli=2000)


@pytest.mark.core
@pytest.mark.parametrize("how", HANGS)
def test_others_are_served_and_nri_is_answered_while_kubelet_hangs(own_agent, how):
    agent, runtime = own_agent, start_with_nri(own_agent)
    pod = Pod(agent, "db")
    with hung_kubelet(agent.home, how), socket.socket(socket.AF_UNIX) as client:
        client.connect(agent.socket[1])
        agent.status()  # The earlier client has now been accepted too.
        with frozen(agent):
            begin_creation(runtime, pod)
            client.sendall(b'{"command": "status"}\n')
        # This came second, and is answered before the container has its CPUs.
        assert json.loads(client.makefile().readline())["exclusive"] == ""
        assert b"2-3" in runtime.answer()
        agent.wait_for_log("it does not answer; CPUs are chosen without regard to devices")

        unannounced = Pod(agent, "cache").start("main", 2000)
        wait_for("its CPUs", lambda: allowed(unannounced.pid) == "4-5")
    runtime.close()


def test_agent_starts_while_kubelet_hangs_and_adopts_in_place(own_agent):
    old = Pod(own_agent, "old").start("main", 2000, cpuset="6-7")
    with hung_kubelet(own_agent.home):
        agent = own_agent.start(*ALLOCATE)
    assert allowed(old.pid) == agent.status()["exclusive"] == "6-7"


@pytest.mark.core
def test_cpus_follow_the_devices_however_a_container_is_found(own_agent):
    """Left to itself, the policy would begin with 2-3, on NUMA node 0."""
    agent = own_agent
    old, announced, unannounced = (Pod(agent, name) for name in ("old", "announced", "other"))
    first = old.start("main", 2000)
    with kubelet_with_devices(agent.home, 1, old, announced, unannounced):
        runtime = start_with_nri(agent)
        assert allowed(first.pid) == "4-5"

        begin_creation(runtime, announced)
        assert b"6-7" in runtime.answer()

        announced.delete()
        last = unannounced.start("main", 2000)
        wait_for("its CPUs", lambda: allowed(last.pid) != "0-7")
        assert allowed(last.pid) == "6-7"
    runtime.close()
