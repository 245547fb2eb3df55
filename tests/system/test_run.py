"""`cpuwarden run` and `resize`, and the cgroups that the agent keeps for them."""
import os
import re
import signal
import subprocess
import sys

import churn
import pytest
from agent import FAST_SWEEP, NO_SWEEP, RESERVED
from machine import (V2, WORKLOAD, allowed, cgroup_of, cpus, has_shares, make_cgroup, move, quota,
                     read, threads, twin, wait_for)


@pytest.fixture
def agent(agent_with):
    return agent_with(*RESERVED, *FAST_SWEEP)


def shape(agent, workload):
    path = str(workload.cgroup.relative_to(agent.tree))
    return re.sub(r"[0-9a-f]{16}", "ID", re.sub(r"pod[-_0-9a-f]{36}", "podUID", path))


@pytest.mark.smoke
def test_each_class_gets_its_cpus_cgroup_shares_and_quota(agent):
    best_effort = agent.run()
    fractional = agent.run("--cpus", "500m")
    burstable = agent.run("--cpus", "2", "--qos", "burstable")
    assert best_effort.first_cpus == cpus("0-7")
    exclusive = agent.run("--cpus", "2")
    assert exclusive.first_cpus == {2, 3}

    for workload, path, cpu_list, shares, limit in [
        (best_effort, "kubepods/besteffort/podUID/ID", "0-1,4-7", 2, None),
        (fractional, "kubepods/podUID/ID", "0-1,4-7", 512, 50000),
        (burstable, "kubepods/burstable/podUID/ID", "0-1,4-7", 2048, 200000),
        (exclusive, "kubepods/podUID/ID", "2-3", 2048, None),
    ]:
        assert (shape(agent, workload), allowed(workload.pid)) == (path, cpu_list)
        assert cgroup_of(workload.pid, "cpu") == twin(workload.cgroup, "cpu")
        for cgroup in (workload.cgroup, workload.cgroup.parent):
            assert has_shares(cgroup, shares) and quota(cgroup) == limit
    assert has_shares(agent.tree / "kubepods/burstable", 2048)
    assert has_shares(agent.tree / "kubepods", 6 * 1024)
    if V2:
        assert read(agent.tree / "kubepods/burstable/cpuset.cpus") == "0-1,4-7"

    exclusive.kill()
    wait_for("the pool to grow", lambda: allowed(best_effort.pid) == "0-7")
    wait_for("the pod's cgroup to go", lambda: not twin(exclusive.cgroup.parent, "cpu").exists()
             and not exclusive.cgroup.parent.exists())


def test_stdio_status_signals_and_user_pass_through(agent):
    done = agent.cli("run", "--user", "nobody", "--", "sh", "-c", "cat; id -un >&2; exit 7",
                     input="hello")
    assert (done.returncode, done.stdout, done.stderr) == (7, "hello", "nobody\n")
    assert agent.cli("run", "--", "/no/such/program").returncode == 127
    workload = agent.run()
    workload.process.terminate()
    assert workload.process.wait() == -signal.SIGTERM


def test_inherited_affinity_is_dropped(agent):
    done = agent.cli("run", "--cpus", "2", "--", "nproc",
                     preexec_fn=lambda: os.sched_setaffinity(0, {2}))
    assert done.stdout == "2\n"


def test_memory_controller_is_joined_only_on_request(agent):
    plain = agent.run()
    if V2:
        assert not (plain.cgroup / "memory.max").exists()
    else:
        assert cgroup_of(plain.pid, "memory") == cgroup_of(os.getpid(), "memory")
    limited = agent.run("--memory", "64Mi")
    cgroup = cgroup_of(limited.pid, "memory")
    assert read(cgroup / ("memory.max" if V2 else "memory.limit_in_bytes")) == str(64 << 20)
    limited.kill()
    wait_for("its cgroup to go", lambda: not cgroup.parent.exists())


def test_ended_pod_that_cannot_go_yet_gets_the_least_share(agent):
    g = agent.run("--cpus", "2")
    pod = g.cgroup.parent
    with subprocess.Popen([WORKLOAD, "sleep"], stdout=subprocess.DEVNULL) as squatter:
        move(squatter.pid, twin(make_cgroup(pod / "squat"), "cpu"))
        g.kill()
        try:
            wait_for("the share to be cut", lambda: has_shares(pod, 2))
            assert agent.status()["exclusive"] == ""
        finally:
            squatter.kill()
    wait_for("the pod's cgroup to go", lambda: not pod.exists() and not twin(pod, "cpu").exists())


def test_restarted_container_keeps_its_cpus(agent):
    agent.run("--pod", "p", "--name", "sidecar", "--cpus", "100m")
    agent.run("--pod", "p", "--name", "main", "--cpus", "2").kill()
    assert agent.run("--cpus", "2").first_cpus == {4, 5}
    assert agent.run("--pod", "p", "--name", "main", "--cpus", "2").first_cpus == {2, 3}


@pytest.mark.parametrize("flags, cause", [
    (["--cpus", "5"], "asks for 5 exclusive CPUs, but only 4 are free"),
    (["--cpus", "1", "--name", "held"], "held/held is running already"),
    (["--pod", "held", "--name", "other"], "pod held is Guaranteed"),
    (["--cpus", "two"], "--cpus cannot be 'two'"),
    (["--user", "nobody-at-all"], "there is no user"),
    (["--cpus", "1", "--device", "eth9"], "eth9"),
])
def test_refused_request_changes_nothing(agent, flags, cause):
    agent.run("--cpus", "2", "--name", "held")

    def state():
        status = agent.status()
        return (status["shared"], [(each["name"], each["cpus"]) for each in status["containers"]],
                sorted(agent.tree.rglob("cgroup.procs")))

    before = state()
    done = agent.cli("run", *flags, "--", "echo", "ran")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1)
    assert cause in done.stderr
    assert state() == before


@pytest.mark.slow
def test_200_admissions_under_load_raise_no_violation(agent):
    agent.run(mode="spin")
    agent.run("--cpus", "500m", mode="tick", threads=6)
    loops = [subprocess.Popen([sys.executable, churn.__file__, agent.socket[1], "100"])
             for _ in range(2)]
    assert [each.wait(600) for each in loops] == [0, 0]
    agent.wait_for_sweeps()
    assert agent.counter("cpu_manager_pinning_requests_total") == 200
    assert not agent.violations()
    assert agent.counter("write_errors_total") == 0


def test_resize_keeps_the_promised_cpus(own_agent):
    agent = own_agent.start(*RESERVED, *FAST_SWEEP)
    s = agent.run(mode="tick")
    g = agent.run("--cpus", "2", "--name", "db", mode="tick", threads=3)

    def placement():
        return {allowed(tid) for tid in threads(g.pid)}, allowed(s.pid), quota(g.cgroup)

    assert agent.cli("resize", "db", "--cpus", "4").stdout == "db has CPUs 2-5 (exclusive)\n"
    assert placement() == ({"2-5"}, "0-1,6-7", None)
    assert has_shares(g.cgroup, 4096)
    assert not agent.violations()

    agent.restart()
    for size in ("1", "2500m", "7"):
        done = agent.cli("resize", "db", "--cpus", size)
        assert done.returncode == 1 and "Infeasible" in done.stderr
        assert placement() == ({"2-5"}, "0-1,6-7", None)
    assert agent.cli("resize", "db/db", "--cpus", "2").returncode == 0
    assert placement() == ({"2-3"}, "0-1,4-7", None)

    fractional = agent.run("--cpus", "200m", "--name", "small")
    for size, limit in (("700m", 70000), ("300m", 30000)):
        assert agent.cli("resize", "small", "--cpus", size).returncode == 0
        assert quota(fractional.cgroup) == quota(fractional.cgroup.parent) == limit
    assert not agent.violations()


def test_numa_and_device_alignment(agent_with):
    agent = agent_with("--reserved-cpus", "0", "--topology-manager-policy", "single-numa-node",
                       "--cgroup-driver", "systemd", *NO_SWEEP)
    address = os.path.realpath("/sys/class/net/eth1").split("/")[-4:]
    address = next(part for part in reversed(address) if re.fullmatch(r"\w{4}:\w\w:\w\w\.\w", part))
    for device, node in (("eth1", "4-7"), (address, "4-7"), ("eth0", "1-3")):
        near = agent.run("--cpus", "2", "--device", device)
        assert near.first_cpus <= cpus(node)
        near.kill()
    assert shape(agent, near) == "kubepods.slice/kubepods-podUID.slice/cpuwarden-ID.scope"

    assert agent.run("--cpus", "4").first_cpus == cpus("4-7")
    done = agent.cli("run", "--cpus", "1", "--device", "eth1", "--", "true")
    assert done.returncode == 125 and "TopologyAffinityError" in done.stderr
    assert shape(agent, agent.run()) == ("kubepods.slice/kubepods-besteffort.slice/"
                                         "kubepods-besteffort-podUID.slice/cpuwarden-ID.scope")


def test_policy_none_without_qos_cgroups(agent_with):
    agent = agent_with("--cpu-manager-policy", "none", "--cgroups-per-qos=false", *FAST_SWEEP)
    g = agent.run("--cpus", "2")
    assert (shape(agent, g), g.first_cpus, quota(g.cgroup)) == ("ID", cpus("0-7"), 200000)
    (g.cgroup / "cpuset.cpus").write_text("5")
    agent.wait_for_sweeps()
    assert (allowed(g.pid), agent.violations()) == ("5", {})
