"""Nodes that are not laid out as kubeadm does, or do not fit the agent's step."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from machine import CPUWARDEN, allowed, wait_for
from nri import Runtime
from pod_tree import Pod, write_kubelet_checkpoint

pytestmark = [pytest.mark.once, pytest.mark.slow]

HEADER = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
K3S = Path("/var/lib/rancher/k3s/agent/etc/kubelet.conf.d")
K3S_CONFIG = Path("/etc/rancher/k3s/config.yaml")
OBSERVE_INSTEAD = ("--on-mismatch", "observe")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def k3s(no_shared_agent):
    write(K3S / "00-k3s-defaults.conf", HEADER)
    yield
    for folder in ("/var/lib/rancher", "/etc/rancher"):
        shutil.rmtree(folder, ignore_errors=True)


def test_hosts_absolute_links_are_followed_from_a_pod(own_agent, k3s, tmp_path):
    agent, disk = own_agent, tmp_path
    for name in ("kubelet", "runtime", "nri"):
        (agent.home / name).symlink_to(disk)
    write(disk / "settings", HEADER + "reservedSystemCPUs: 0-1\n")
    shutil.move(K3S, disk / "drop-ins")
    K3S.symlink_to(disk / "drop-ins")
    (K3S / "10-ours.conf").symlink_to(disk / "settings")
    pod = Pod(agent, "db")
    main = pod.start("main", 2000)
    shutil.move(agent.home / "io.containerd.runtime.v2.task", disk)

    def decide(shared, own):
        write_kubelet_checkpoint(agent, "static", shared, {pod.uid: {"main": own}})
        shutil.move(agent.home / "cpu_manager_state", disk / "draft")
        (disk / "draft").rename(disk / "cpu_manager_state")

    decide("4-7", "2-3")
    runtime = Runtime(disk / "nri.sock")
    # In the pod's own files there is nothing where the links lead.
    pod_like = ["unshare", "--mount", "--cgroup", "sh", "-c",
                f'mount -t tmpfs none {disk} && exec "$@"', "sh"]
    agent.start(*NO_SWEEP, "--allocator", "kubelet", "--kubelet-dir", f"{agent.home}/kubelet",
                "--runtime-state-dir", f"{agent.home}/runtime",
                "--nri-socket", f"{agent.home}/nri/nri.sock", wrapper=pod_like)
    assert (allowed(main.pid), agent.status()["reserved"]) == ("2-3", "0-1")
    assert "cannot see which CPUs" not in agent.log
    runtime.accept()
    runtime.close()
    decide("2-5", "6-7")
    wait_for("kubelet's new decision", lambda: allowed(main.pid) == "6-7")


def test_k3s_kubelet_arg_is_read_or_asked_for(own_agent, k3s):
    write_kubelet_checkpoint(own_agent, "none")
    refused = own_agent.cli("agent", "--allocator", "agent")
    assert refused.returncode == 1 and "k3s's --kubelet-arg flags" in refused.stderr
    write(K3S_CONFIG, "kubelet-arg:\n  - reserved-cpus=6-7\n")
    assert own_agent.start("--allocator", "agent").status()["reserved"] == "6-7"


def test_reservation_that_comes_is_taken_up_and_one_that_goes_is_kept(own_agent, k3s):
    write_kubelet_checkpoint(own_agent, "none")
    agent = own_agent.start("--allocator", "agent", *OBSERVE_INSTEAD, "--on-bad-settings", "keep")
    assert agent.status()["mode"] == "observing" and agent.get("/readyz")[0] == 200
    write(K3S_CONFIG, "kubelet-arg:\n  - reserved-cpus=6-7\n")
    assert agent.process.wait(60) == 1 and "CPUs are reserved now" in agent.log
    agent.start()
    K3S_CONFIG.unlink()
    agent.restart()
    assert [agent.status()[key] for key in ("mode", "reserved")] == ["enforcing", "6-7"]
    assert agent.get("/readyz")[0] == 503


@pytest.mark.parametrize("shared, reserved", [("4-7", "0-1"), ("0-1,4-7", "0")])
def test_follower_needs_no_reservation(own_agent, k3s, shared, reserved):
    write(K3S_CONFIG, "kubelet-arg: cpu-manager-policy=static\n")
    pod = Pod(own_agent, "db")
    main = pod.start("main", 2000)
    write_kubelet_checkpoint(own_agent, "static", shared, {pod.uid: {"main": "2-3"}})
    agent = own_agent.start("--allocator", "kubelet")
    assert (allowed(main.pid), allowed(agent.process.pid)) == ("2-3", reserved)
    assert f"takes them to be '{reserved}'" in agent.log


@pytest.mark.parametrize("allocator, policy, cause", [
    ("kubelet", "none", "there is nothing to follow"),
    ("agent", "static", "two allocators would fight"),
    ("agent", "newer", "unknown")])
def test_node_that_does_not_fit_observes_until_it_does(own_agent, allocator, policy, cause):
    main = Pod(own_agent, "db").start("main", 2000)
    write_kubelet_checkpoint(own_agent, policy, "2-7")
    agent = own_agent.start(*STRICT, *FAST_SWEEP, *OBSERVE_INSTEAD, "--allocator", allocator)
    agent.wait_for_log(f"only observing on this node: .*{cause}")
    agent.wait_for_sweeps()
    assert (agent.status()["mode"], allowed(main.pid)) == ("observing", "0-7")
    assert cause in agent.status()["mismatch"] and cause in agent.cli("status").stdout
    assert agent.get("/readyz")[0] == 200
    checks = json.loads(agent.cli("check", *agent.flags, "-o", "json").stdout)["checks"]
    assert [each["result"] for each in checks if cause in each["message"]] == ["warning"]

    write_kubelet_checkpoint(agent, "static" if allocator == "kubelet" else "none", "2-7")
    process, agent.process = agent.process, None
    assert process.wait(30) == 1
    status = agent.start().status()
    assert (status["mode"], status["mismatch"]) == ("enforcing", None)


def test_node_that_reserves_nothing_observes(own_agent, k3s):
    write_kubelet_checkpoint(own_agent, "none")
    status = own_agent.start(*OBSERVE_INSTEAD, "--allocator", "agent").status()
    assert status["mode"] == "observing" and "needs a reserved CPU" in status["mismatch"]


@pytest.mark.parametrize("in_node, advises_host_pid", [("exec", True), ("unshare --mount", False)])
def test_nested_pid_namespace_gets_its_true_reason(own_agent, in_node, advises_host_pid):
    for command in ("agent", "check"):
        done = subprocess.run(
            ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", f'{in_node} "$@"; exit $?',
             "sh", CPUWARDEN, command, *own_agent.place, "--reserved-cpus", "9"],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 1 and "as under kind" in done.stdout
        assert ("set hostPID" in done.stdout) == advises_host_pid
