"""Settings that change under a running agent, or are bad when it starts."""
import json
import os
import secrets
import subprocess

import invariants
import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from intruders import events
from machine import CPUWARDEN, allowed, mount, threads, wait_for
from nri import Runtime
from pod_tree import Pod

pytestmark = [pytest.mark.once, pytest.mark.slow]
KEEP = ("--on-bad-settings", "keep")


def reserve(agent, cpus, more=""):
    """Returns the flags that name the file."""
    (agent.home / "config.yaml").write_text(
        f"reservedSystemCPUs: '{cpus}'\ncpuManagerPolicyOptions: {{strict-cpu-reservation: true}}\n"
        + more)
    return "--config", str(agent.home / "config.yaml")


def reserved(agent):
    return tuple(agent.status()[key] for key in ("reserved", "reserved_waiting"))


@pytest.mark.core
def test_file_is_followed_and_no_owner_moves(own_agent):
    agent = own_agent.start(*reserve(own_agent, "0-1"))
    g, s = agent.run("--cpus", "2", "--name", "g"), agent.run("--name", "s")
    reserve(agent, "3-4")
    wait_for("the new reservation", lambda: reserved(agent) == ("4", "3"))
    assert [allowed(pid) for pid in (g.pid, s.pid)] == ["2-3", "0-1,5-7"]
    assert {allowed(tid) for tid in threads(agent.process.pid)} == {"4"}
    assert agent.container("s")["reason"] == "BestEffort: it is not Guaranteed"
    invariants.check(agent)

    reserve(agent, "90")
    wait_for("the fault", lambda: "90 are not online" in (agent.status()["bad_settings"] or ""))
    assert agent.get("/readyz")[0] == 200
    g.kill()
    wait_for("CPU 3 to be reserved", lambda: reserved(agent) == ("3-4", ""))
    assert [(each["kind"], each["before"], each["after"]) for each in events(agent)
            if each["kind"] != "intrusion"] == [
        ("placement", None, "2-3"), ("bad_settings", None, None), ("release", "2-3", "")]

    reserve(agent, "0", "cgroupDriver: systemd\n")
    agent.wait_for_log("cgroupDriver has changed, which takes effect when the agent next starts")
    assert reserved(agent) == ("0", "") and not agent.status()["bad_settings"]
    assert not agent.violations()


def test_bad_settings_leave_the_last_good_ones_enforced_and_the_agent_not_ready(own_agent):
    agent, flags = own_agent, (*KEEP, *reserve(own_agent, "0-1"))
    assert agent.cli("agent", *flags, "--sheild=irq").returncode == 2, "there are none yet"
    g = agent.start(*flags).run("--cpus", "2")

    reserve(agent, "0-1", "topologyManagerPolicy: singel\n")
    for more, cause in (["--sheild=irq"], "--sheild"), ([], "singel"):
        agent.restart(*flags, *more)
        assert cause in agent.status()["bad_settings"] and reserved(agent) == ("0-1", "")
        assert (agent.get("/readyz")[0], agent.get("/healthz")[0]) == (503, 200)
    (g.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift")

    reserve(agent, "0")
    wait_for("readiness", lambda: agent.get("/readyz")[0] == 200)
    agent.restart(*flags, "--metrics-address", "nonsense")
    assert reserved(agent) == ("0", ""), "the mended ones are the last good ones now"
    agent.stop()
    assert agent.cli("agent", *flags[2:], "--sheild=irq").returncode == 2


@pytest.mark.parametrize("later", [
    ("--observe",), (*KEEP, "--allocator", "kubelet", "--on-mismatch", "observe")])
def test_bad_settings_never_bring_back_flags_that_a_later_agent_replaced(own_agent, later):
    agent = own_agent.start(*KEEP)
    agent.restart(*later)
    assert agent.status()["mode"] == "observing"
    agent.stop()
    process = agent.launch(*later, *KEEP, "--sheild=irq")
    wait_for("its verdict", lambda: process.poll() or "ready:" in agent.log, 120)
    assert process.poll() == 2
    agent.process = None


def test_check_takes_the_running_agents_flags(own_agent):
    def check(*flags):
        command = [CPUWARDEN, "check", "-o", "json", *agent.socket, *flags]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
        return next(each["message"] for each in report["checks"] if each["name"] == "cpus")

    agent = own_agent.start(*reserve(own_agent, "0-2"))
    assert "reserved '0-2'" in check()
    assert "reserved '0'" in check("--reserved-cpus", "0")


def test_late_owner_is_told_so_and_its_runtime_is_not_blamed(own_agent):
    pollers = [Pod(own_agent, name, qos).start("main", 2000)
               for name, qos in (("late", ""), ("sharer", "burstable"))]
    for each in pollers:
        os.sched_setaffinity(each.pid, {1})
    agent = own_agent.start(*STRICT, *FAST_SWEEP, "--allocator", "agent")
    agent.wait_for_sweeps()
    assert {(each["container"]["pod"], each["kind"]) for each in events(agent)
            if each["kind"] != "intrusion"} - {("sharer", "reserved_request")} == {
        ("late", "placement"), ("late", "late_placement")}


def test_cpus_follow_the_memory_that_kubelet_chose(own_agent):
    runtime = Runtime(own_agent.home / "nri.sock")
    found = Pod(own_agent, "found").start("main", 1000, mems="1")
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent",
                            "--nri-socket", str(own_agent.home / "nri.sock"))
    runtime.accept()
    pod = Pod(agent, "new")
    cgroup = f"/{pod.cgroup.relative_to(mount())}/{secrets.token_hex(32)}"
    answer = runtime.ask("CreateContainer", pod, cgroup, milli=2000, mems="1")
    runtime.close()
    assert allowed(found.pid) == "4" and b"6-7" in answer
