"""The agent works on while systemd or an engine hangs."""
import secrets
import select
import socket
import subprocess

import pytest
from agent import NO_SWEEP, RESERVED
from machine import CPUWARDEN, V2, allowed, mount, wait_for
from nri import Runtime
from peers import hung_bus
from pinning import declare, pin, pins
from pod_tree import Pod

pytestmark = pytest.mark.once


def begin(agent, command, *arguments):
    return subprocess.Popen([CPUWARDEN, command, *agent.socket, *arguments],
                            stderr=subprocess.PIPE, text=True)


@pytest.mark.core
def test_nri_is_answered_and_the_watchdog_fed_while_commands_wait(job, docker, own_agent):
    agent, runtime = own_agent, Runtime(own_agent.home / "nri.sock")
    job("a"), docker.run("db")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(agent.home / "notify"))
        manager.settimeout(30)
        agent.start(*RESERVED, *NO_SWEEP, "--allocator", "agent", "--nri-socket",
                    str(agent.home / "nri.sock"),
                    wrapper=["env", f"NOTIFY_SOCKET={agent.home}/notify", "WATCHDOG_USEC=2000000"])
        runtime.accept()

        with docker.hung(), hung_bus() as bus:
            waiting = [begin(agent, "pin", "docker/db", "--cpuset", "7")]
            if V2:
                waiting.append(begin(agent, "pin", "unit/redis", "--cpuset", "6"))
            assert select.select([bus], [], [], 30)[0]
            pod = Pod(agent, "web")
            cgroup = f"/{pod.cgroup.relative_to(mount())}/{secrets.token_hex(32)}"
            assert b"2-3" in runtime.ask("CreateContainer", pod, cgroup, milli=2000)
            assert pin(agent, "a", "--cpus", "2") == "4-5"
            while select.select([manager], [], [], 0)[0]:
                manager.recv(100)
            assert manager.recv(100) == b"WATCHDOG=1"
            assert [each.poll() for each in waiting] == [None] * len(waiting)
            # One whose client has gone is not carried out when the answer comes.
            waiting[0].kill()
            waiting[0].wait()

        for each in waiting[1:]:
            assert each.wait(60) == 1 and "systemd" in each.stderr.read()
        assert "lists no container" in agent.cli("pin", "docker/none", "--cpus", "1").stderr
        assert pins(agent) == {"a": "4-5"}
    runtime.close()


@pytest.mark.skipif(not V2, reason="no unit can be pinned on cgroup v1")
def test_a_hung_bus_at_start_costs_only_the_declared_units(job, own_agent):
    agent, file, task = own_agent, own_agent.home / "pins.yaml", job("a")
    declare(file, a="cpus: 2")
    with file.open("a") as more:
        more.write("- {target: unit/one, cpus: 1}\n- {target: unit/two, cpus: 1}\n")
    with hung_bus():
        agent.start(*RESERVED, "--workloads", str(file))
        wait_for("its CPUs", lambda: allowed(task.pid) == "2-3")
        assert ["not answered" in (each["problem"] or "") for each in agent.status()["pins"]] == [
            False, True, True]
