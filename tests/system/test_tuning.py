"""What an owner asks for beside its CPUs, by option and by CRI-O's annotations."""
import os
import secrets
import shutil
import signal
from pathlib import Path

import pytest
from agent import FAST_SWEEP, NO_SWEEP, RESERVED, STRICT
from host_settings import host_settings, resume_latency
from intruders import Hog, events, wait_for_event
from machine import allowed, make_cgroup, mount, read, remove_cgroup, threads, wait_for
from nri import Runtime, pair
from pod_tree import Pod

pytestmark = pytest.mark.slow

MIXED = (*STRICT, *FAST_SWEEP, "--mixed-cpus", "1,7")
FOR_PODS = (*MIXED, "--allocator", "agent", "--tuning-namespaces", "telco")
DPDK = {"cpu-shared.crio.io/main": "enable", "irq-load-balancing.crio.io": "housekeeping",
        "cpu-c-states.crio.io": "max_latency:20", "cpu-freq-governor.crio.io": "performance"}


def environment(workload):
    entries = Path(f"/proc/{workload.pid}/environ").read_text().split("\0")
    return {each for each in entries if each.startswith(("CPUWARDEN_", "OPENSHIFT_"))}


def latencies():
    return [read(resume_latency(cpu)) for cpu in range(2, 6)]


@pytest.mark.core
def test_housekeeping_thread_on_a_mixed_cpu_is_no_violation(own_agent):
    agent = own_agent.start(*MIXED)
    g = agent.run("--cpus", "2", "--name", "g", "--cpu-shared", mode="spin", threads=2)
    assert g.first_cpus == {1, 2, 3, 7} and environment(g) == {
        "CPUWARDEN_CPUS=2-3", "CPUWARDEN_MIXED_CPUS=1,7",
        "OPENSHIFT_ISOLATED_CPUS=2-3", "OPENSHIFT_SHARED_CPUS=1,7"}
    poller, housekeeper = threads(g.pid)
    os.sched_setaffinity(poller, {2})
    os.sched_setaffinity(housekeeper, {1})
    Hog(housekeeper).wait_until_it_has_run(0.2)
    assert "4-6" in agent.cli("run", "--cpus", "3", "--", "printenv", "CPUWARDEN_CPUS").stdout
    assert "among --mixed-cpus" in agent.cli("run", "--cpuset", "7", "--", "true").stderr
    agent.wait_for_sweeps()
    assert agent.violations() == {} and "reserved_request" not in agent.log

    agent.stop(signal.SIGKILL)
    (agent.state / "checkpoint.json").unlink()
    agent.start().wait_for_sweeps()
    shown = agent.container("g")
    assert (shown["cpus"], shown["mixed_cpus"], allowed(housekeeper)) == ("2-3", "1,7", "1")
    assert "g: mixed CPUs 1,7; cpu-shared=enable" in agent.cli("status").stdout
    assert agent.gauge('container_cpus{namespace="host",pod="g",container="g"}') == 2
    (g.cgroup / "cpuset.cpus").write_text("2-3")
    agent.wait_for_repair("drift")
    assert read(g.cgroup / "cpuset.cpus") == "1-3,7"


@pytest.mark.once
def test_idle_siblings_are_nobodys_through_a_resize_and_a_restart(own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    sharer = agent.run()
    g = agent.run("--cpus", "1", "--name", "g", "--idle-siblings")
    assert (g.first_cpus, allowed(sharer.pid)) == ({2}, "0-1,4-7")
    assert agent.cli("resize", "g", "--cpus", "3").returncode == 0
    agent.restart()
    assert (allowed(g.pid), agent.container("g")["idle_cpus"]) == ("2,4,6", "3,5,7")
    assert allowed(sharer.pid) == "0-1"
    assert "3 by host/g/g" in agent.cli("run", "--cpuset", "3", "--", "true").stderr
    g.kill()
    wait_for("all CPUs back", lambda: allowed(sharer.pid) == "0-7")


@pytest.mark.once
@pytest.mark.parametrize("by", ["release", "uninstall", "the next agent"])
def test_idle_states_and_interrupts_are_put_back_exactly(own_agent, irqs, by):
    resume_latency(3).write_text("77")
    before, irq = host_settings(), irqs[0]
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    g = agent.run("--cpus", "3", "--cpu-c-states", "disable", "--irq-load-balancing",
                  "housekeeping")
    assert "CPUWARDEN_HOUSEKEEPING_CPUS=2-3" in environment(g)
    h = agent.run("--cpus", "1", "--cpu-c-states", "max_latency:5", "--irq-load-balancing",
                  "disable")
    agent.run("--cpus", "2")
    assert (latencies(), read(irq)) == (["n/a", "n/a", "n/a", "5"], "0-3,6-7")

    if by == "release":
        g.kill()
        wait_for("g's to be put back", lambda: latencies() == ["0", "77", "0", "5"])
        assert read(irq) == "0-4,6-7"
        h.kill()
        wait_for("h's CPU", lambda: agent.status()["exclusive"] == "6-7")
    else:
        agent.stop(signal.SIGKILL)
        shutil.rmtree(agent.state)
    if by == "uninstall":
        assert agent.cli("uninstall").returncode == 0
    elif by == "the next agent":
        agent.end_workloads()
        agent.start()
    assert host_settings() == before and not list(agent.state.glob("shield-*"))
    resume_latency(3).write_text("0")


@pytest.mark.once
def test_pin_takes_options_from_the_command_and_from_its_file(own_agent, no_shared_agent):
    cgroup, file = make_cgroup(mount() / "feed"), own_agent.home / "feed.yaml"
    file.write_text("")
    agent = own_agent.start(*MIXED, "--workloads", str(file))
    try:
        assert agent.cli("pin", "cgroup/feed", "--cpus", "2").returncode == 0
        pinned = agent.cli("pin", "cgroup/feed", "--cpus", "2", "--idle-siblings", "--cpu-shared")
        assert "has CPUs 2,4" in pinned.stdout
        agent.stop(signal.SIGKILL)
        shutil.rmtree(agent.pins)
        (agent.state / "checkpoint.json").unlink()
        agent.start()
        assert (read(cgroup / "cpuset.cpus"), agent.status()["exclusive"]) == ("1-2,4,7", "2-5")

        file.write_text("{target: cgroup/feed, cpus: 2, cpu-c-states: max_latency:9}")
        assert agent.cli("reload").returncode == 0
        assert (read(cgroup / "cpuset.cpus"), latencies()) == ("2-3", ["9", "9", "0", "0"])
        file.write_text("")
        assert agent.cli("reload").returncode == 0 and latencies() == ["0"] * 4
    finally:
        remove_cgroup(cgroup)


@pytest.mark.once
def test_what_cannot_be_done_is_refused_before_anything_changes(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    for command, words in {
        "run --cpus 2 --cpu-shared -- true": "cpu-shared cannot be done: the agent has no --mixed",
        "pin cgroup/none --cpus 2 --cpu-shared": "the agent has no --mixed-cpus",
        "run --cpus 500m --idle-siblings -- true": "only a container with CPUs of its own",
        "run --cpus 4 --idle-siblings -- true": "with a whole core for each, but only 3 are free",
        "run --cpus 2 --cpu-c-states 5 -- true": "use disable|enable|max_latency:N",
    }.items():
        result = agent.cli(*command.split())
        assert result.returncode and words in result.stderr, result
    assert agent.status()["exclusive"] == "" and agent.status()["pins"] == []


@pytest.mark.once
def test_annotations_count_only_in_listed_namespaces_and_not_under_crio(own_agent, irqs):
    before = host_settings()
    agent = own_agent.start(*FOR_PODS, "--shield", "irq")
    pods = [Pod(agent, "listed", namespace="telco", annotations=DPDK),
            Pod(agent, "unlisted", annotations=DPDK),
            Pod(agent, "crio", namespace="telco", crio=True, annotations=DPDK)]
    listed = pods[0].start("main", 2000)
    sidecar = pods[0].start("sidecar", 100)
    wait_for("its CPUs", lambda: (allowed(listed.pid), allowed(sidecar.pid)) == ("1-3,7", "4-7"))
    refusal = wait_for_event(agent, "tuning_refusal", "main")
    assert refusal["message"].startswith("cpu-freq-governor cannot be done")

    unlisted, crios = pods[1].start("other", 1000), pods[2].start("crios", 1000)
    wait_for("their CPUs", lambda: (allowed(unlisted.pid), allowed(crios.pid)) == ("6", "4"))
    assert set(agent.container("other")["tuning_refused"].values()) == {
        "its namespace is not among --tuning-namespaces"}
    assert (latencies(), read(irqs[0])) == (["20", "20", "0", "0"], "0-5,7")
    assert {each["container"]["name"] for each in events(agent)
            if each["kind"] == "tuning_refusal"} == {"main", "other"}

    agent.end_workloads()
    for pod in pods:
        pod.delete()
    wait_for("all to be put back", lambda: host_settings() == before)


@pytest.mark.once
@pytest.mark.parametrize("name", ["containerd", "cri-o"])
def test_nri_gives_the_variables_and_keeps_the_annotations_in_the_bundle(own_agent, name):
    runtime = Runtime(own_agent.home / "nri.sock", name)
    agent = own_agent.start(*FOR_PODS, "--nri-socket", str(own_agent.home / "nri.sock"))
    runtime.accept()
    pod = Pod(agent, "dpdk", namespace="telco", annotations=DPDK)
    answer = runtime.ask("CreateContainer", pod,
                         f"/{pod.cgroup.relative_to(mount())}/{secrets.token_hex(32)}", milli=3000)
    runtime.close()
    assert pair("CPUWARDEN_CPUS", "2-3,6") in answer
    assert {each in answer for each in (
        b"1-3,6-7", pair("OPENSHIFT_ISOLATED_CPUS", "2-3,6"),
        pair("OPENSHIFT_SHARED_CPUS", "1,7"), pair("OPENSHIFT_HOUSEKEEPING_CPUS", "2-3"),
        pair("cpu-shared.crio.io", "enable"),
        pair("cpu-c-states.crio.io", "max_latency:20"))} == {name == "containerd"}
