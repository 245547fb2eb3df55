"""What operators see: status, maps, metrics, and errors."""
import json
import os
import re
import shutil
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT
from machine import CPUWARDEN, allowed, cpusets_written_quietly, mount, threads, wait_for
from pod_tree import write_kubelet_checkpoint

HOSTILE_NAME = 'a"b\\c\n\x1b[31m'


@pytest.fixture
def agent(agent_with):
    return agent_with(*STRICT, *NO_SWEEP)


def dump(agent, name):
    output = subprocess.check_output(["bpftool", "map", "dump", "pinned", agent.pins / "v1" / name])
    return {entry["key"]: entry["value"] for entry in json.loads(output)}


def test_status(agent):
    g = agent.run("--cpus", "2", "--pod", "db", "--name", "main")
    agent.run("--name", HOSTILE_NAME)
    status = json.loads(agent.cli("status", "-o", "json").stdout)
    assert (status["reserved"], status["shared"]) == ("0-1", "4-7")
    assert status["containers"][0].items() >= {
        "namespace": "host", "pod": "db", "name": "main", "cpus": "2-3", "exclusive": True,
        "cgroup": str(g.cgroup)}.items()
    assert status["containers"][1]["name"] == HOSTILE_NAME

    table = agent.cli("status").stdout
    assert table.splitlines()[-3].split() == "db/main exclusive 2-3".split()
    assert table.splitlines()[-1].startswith("db/main: memory ")
    assert "\x1b" not in table


@pytest.mark.smoke
def test_pinned_maps_are_readable(agent):
    g = agent.run("--cpus", "2", "--pod", "db", "--name", "main")
    identifier = g.cgroup.stat().st_ino
    assert dump(agent, "cgroups") == {identifier: {
        "container": "host/db/main", "allowed_cpus": "2-3", "allowed_mask": [0b1100] + [0] * 15}}
    owners = dump(agent, "cpus")
    assert owners[3] == {
        "pool": "CW_POOL_EXCLUSIVE", "owner": "host/db/main", "owner_cgroup_id": identifier}
    assert (owners[0]["pool"], owners[4]["pool"]) == ("CW_POOL_RESERVED", "CW_POOL_SHARED")


@pytest.mark.once
def test_metrics_and_probes(agent):
    g = agent.run("--cpus", "2")
    (g.cgroup / "cpuset.cpus").write_text("2-4")
    agent.wait_for_repair("drift")
    lint = subprocess.run(["promtool", "check", "metrics"], input=agent.get("/metrics")[1],
                          capture_output=True, text=True)
    assert (lint.returncode, lint.stderr) == (0, "")
    assert agent.counter('repair_latency_seconds_bucket{kind="drift",le="+Inf"}') == 1
    assert agent.metrics().items() >= {
        'pool_cpus{pool="shared"}': 4, "cpu_manager_shared_pool_size_millicores": 4000,
        "cpu_manager_exclusive_cpu_allocation_count": 2,
        'cpu_manager_allocation_per_numa{numa_node="0"}': 2}.items()
    assert [agent.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


@pytest.mark.once
@pytest.mark.parametrize("path", ["/metrics", "/healthz", "/readyz", "/other"])
def test_head_is_answered_without_a_body(agent, path):
    with socket.create_connection(("127.0.0.1", agent.port), timeout=30) as connection:
        connection.sendall(f"HEAD {path} HTTP/1.1\r\nConnection: close\r\n\r\n".encode())
        headers, body = connection.makefile("rb").read().split(b"\r\n\r\n")
    assert (int(headers.split()[1]), body) == (agent.get(path)[0], b"")


def test_agent_keeps_to_the_reserved_cpus(agent):
    tids = threads(agent.process.pid)
    assert {allowed(tid) for tid in tids} == {"0-1"}
    assert os.SCHED_FIFO in [os.sched_getscheduler(tid) for tid in tids]


@pytest.mark.once
def test_control_socket_is_roots_alone(agent):
    path = Path(agent.socket[1])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "use sudo" in agent.cli("status", user=65534).stderr

    agent.state.chmod(0o755)
    path.chmod(0o666)
    done = agent.cli("status", user=65534)
    path.chmod(0o600)
    assert done.returncode == 1 and "only root may use the control socket" in done.stderr


@pytest.mark.once
@pytest.mark.parametrize("line", [b"nonsense\n", b'{"command": "run", "qos": 9}\n', b"x" * 65536],
                         ids=["not JSON", "bad field", "too long"])
def test_bad_request_gets_an_error(agent, line):
    with socket.socket(socket.AF_UNIX) as stalled, socket.socket(socket.AF_UNIX) as client:
        stalled.connect(agent.socket[1])
        client.connect(agent.socket[1])
        client.sendall(line)
        assert "error" in json.loads(client.makefile().readline())


@pytest.mark.once
def test_second_agent_is_refused(agent):
    for flags, cause in [([], "another agent is running on the state"),
                         (["--state-dir", str(agent.home / "other")], "another agent owns cgroup")]:
        done = agent.cli("agent", *flags)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and cause in done.stderr
    assert agent.run("--cpus", "2").first_cpus == {2, 3}
    assert dump(agent, "cgroups")


HIDE_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "sh"]


@pytest.mark.once
@pytest.mark.parametrize("wrapper, flags, status, cause", [
    ([], ["--no-such-flag"], 2, "unknown option --no-such-flag"),
    ([], ["--reserved-cpus", "9"], 2, "9"),
    ([], ["--config", "/no/such/file"], 2, "/no/such/file"),
    ([], ["--on-escape", "kill"], 2, "use auto|return|report"),
    ([], ["--cgroup-root", "/a/../.."], 2, "plain path"),
    ([], ["--pin-dir", "/run/pins"], 2, "not on a BPF file system"),
    ([], ["--metrics-address", "9743"], 2, "is not HOST:PORT"),
    ([], ["--allocator", "kubelet"], 1, "nothing to follow"),
    (["setpriv", "--reuid", "65534"], [], 1, "use sudo"),
    (["setpriv", "--bounding-set", "-bpf,-sys_admin"], [], 1, "not allowed to load BPF"),
    (HIDE_BTF, [], 1, "CONFIG_DEBUG_INFO_BTF"),
])
def test_bad_start_gets_one_line_and_changes_nothing(own_agent, wrapper, flags, status, cause):
    done = subprocess.run([*wrapper, CPUWARDEN, "agent", *own_agent.place, *flags],
                          capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1) and cause in done.stderr
    assert not any(path.exists() for path in (own_agent.state, own_agent.pins, own_agent.root))


@pytest.mark.once
def test_check_finds_k3s_and_gives_warnings(own_agent):
    drop_ins = Path("/var/lib/rancher/k3s/agent/etc/kubelet.conf.d")
    drop_ins.mkdir(parents=True)
    (drop_ins / "00-defaults.conf").write_text(
        "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
        "kubeReserved: {cpu: 1060m}\n")
    write_kubelet_checkpoint(own_agent, "none")
    isolated = own_agent.home / "isolated"
    isolated.write_text("6-7\n")
    script = f'mount --bind {isolated} /sys/devices/system/cpu/isolated && exec "$@"'
    done = subprocess.run(["unshare", "-m", "sh", "-c", script, "sh", CPUWARDEN, "check",
                           *own_agent.place, "--reserved-cpus", "0-3"],
                          capture_output=True, text=True)
    shutil.rmtree("/var/lib/rancher")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    for start in ("ok kernel", "failed runtime", "warning nri", "warning isolcpus",
                  "warning allocatable the scheduler may ask this node for 6 whole CPUs",
                  f"kubeReserved.cpu 1060m {drop_ins}/00-defaults.conf:3"):
        assert any(line.startswith(start) for line in lines), done.stdout


def test_works_with_no_flags():
    def cli(*arguments):
        return subprocess.run([CPUWARDEN, *arguments], capture_output=True, text=True)

    subprocess.run(["umount", "--lazy", "/sys/fs/bpf"], check=True)
    with subprocess.Popen([CPUWARDEN, "agent"]) as agent:
        try:
            wait_for("the agent", lambda: cli("status").returncode == 0, 120)
            assert json.loads(cli("status", "-o", "json").stdout)["reserved"] == "0"
            assert cli("run", "--cpus", "2", "--", "nproc").stdout == "2\n"
            assert Path("/sys/fs/bpf/cpuwarden/v1/cgroups").exists()
        finally:
            agent.terminate()
    assert cli("uninstall").returncode == 0
    assert not (mount() / "cpuwarden").exists()


@pytest.mark.smoke
def test_host_loads_no_library_of_a_clusters_and_hears_nothing_of_its_own_writes(agent):
    g = agent.run("--cpus", "1")
    assert not re.findall(r"libssl|libcrypto\.|libnghttp2",
                          Path(f"/proc/{agent.process.pid}/maps").read_text())
    assert f"/{g.cgroup.relative_to(mount())}/cpuset.cpus" in cpusets_written_quietly(
        agent.process.pid)
