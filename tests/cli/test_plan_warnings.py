"""What `plan` must not misread, or must not pass over in silence."""
import json
import resource
import subprocess

import pytest
from planning import BINARY, MACHINE, plan, pod, run, workload

OPTIONS = "--cpu-manager-policy-options"
SINGLE_NODE = ("--topology-manager-policy", "single-numa-node")


def plan_reserving(cpus, pods, *options, topology=MACHINE):
    return plan(pods, "--reserved-cpus", cpus, *options, topology=topology)


def test_a_mirror_pod_is_the_static_pod_of_the_state(tmp_path):
    state = tmp_path / "state"
    state.write_text(json.dumps({"policyName": "static", "defaultCpuSet": "0-5,8-15",
                                 "entries": {"5ca1ab1e": {"main": "6-7"}}, "checksum": 0}))
    mirror = pod("etcd", uid="1-2", phase="Running")
    mirror["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "5ca1ab1e"}
    result = plan([mirror], "--state", state)
    assert result.column("assignments") == [{"main": "6-7"}]
    assert result.column("shared") == ["0-5,8-15"]


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
@pytest.mark.parametrize("status, neighbour, planned", [
    ({}, pod("p", uid="2", phase="Running"), ["p"]),
    (None, pod("p", uid="2", phase="Running"), ["w-0", "p"]),
    ({}, pod("p"), ["w-0", "p"]),
], ids=["dump", "manifest beside a dump", "dump without pods"])
def test_a_dump_lists_the_pods_of_its_workloads(kind, status, neighbour, planned):
    owner = {**workload(kind), "metadata": {"name": "w", "uid": "1"}, "status": status}
    result = plan([owner, neighbour])
    assert result.column("pod") == planned
    assert (f"skipped {kind} default/w" in result.err) == (planned == ["p"])


def test_empty_pod_resources_are_passed_over_with_a_warning():
    db = pod("db")
    db["spec"]["resources"] = {}
    result = plan([db])
    assert result.column("assignments") == [{"main": "2-3"}]
    assert "older versions of Kubernetes make such a pod BestEffort" in result.err


@pytest.mark.parametrize("config, flags, warns", [
    ("cgroupDriver: systemd", (), True),
    ("cgroupDriver: systemd", ("--cpu-manager-policy", "static"), False),
    ("cpuManagerPolicy: static", (), False),
])
def test_a_config_that_names_no_policy(tmp_path, config, flags, warns):
    (tmp_path / "config").write_text(config)
    result = plan([pod("db")], "--config", tmp_path / "config", *flags)
    assert result.status == 0 and ("names no cpuManagerPolicy" in result.err) == warns


def test_a_profile_says_what_is_not_modelled(tmp_path):
    (tmp_path / "profile").write_text(json.dumps({"kind": "PerformanceProfile", "spec": {
        "cpu": {"reserved": "0-3", "offlined": "15"}, "numa": {"topologyPolicy": "restricted"}}}))
    result = run("--topology", MACHINE, "--config", tmp_path / "profile", "-o", "json", "-",
                 stdin=json.dumps(pod("db")).encode())
    assert result.column("assignments") == [{"main": "4-5"}]
    assert "CPUs 15 are not taken offline" in result.err and "Memory Manager" in result.err


@pytest.mark.parametrize("listed_cpus, listed_nodes, warning", [
    (0xf, 1, ""),
    (0xf, 3, "leaves out 1 of the NUMA nodes"),
    (0xff, 1, "leaves out CPUs 4-7"),
])
def test_a_partial_topology(tmp_path, listed_cpus, listed_nodes, warning):
    def sets(cpus, complete_cpus=0, complete_nodes=1):
        return (f'cpuset="{cpus:#x}" complete_cpuset="{complete_cpus or cpus:#x}" '
                f'nodeset="0x1" complete_nodeset="{complete_nodes:#x}"')

    threads = "".join(f'<object type="PU" os_index="{cpu}" {sets(1 << cpu)}/>' for cpu in range(4))
    (tmp_path / "node.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n'
        f'<object type="Machine" os_index="0" {sets(0xf, listed_cpus, listed_nodes)}>'
        f'<object type="NUMANode" os_index="0" {sets(0xf)}/>{threads}</object></topology>\n')
    result = plan([pod("db")], topology=tmp_path / "node.xml")
    assert result.status == 0 and warning in result.err
    assert ("lstopo --disallowed" in result.err) == bool(warning)


def test_half_a_core_despite_full_pcpus_only():
    flags = (*SINGLE_NODE, OPTIONS, "full-pcpus-only=true")
    poor, cured = (plan_reserving(cpus, [pod("a", 6)], *flags) for cpus in ("0,2", "0-3"))
    assert poor.column("assignments") == [{"main": "1,3-7"}]
    assert "shares cores with CPUs 0,2" in poor.err and "--reserved-cpus 0-3" in poor.err
    assert (cured.column("assignments"), cured.err) == ([{"main": "8-13"}], "")


def test_two_caches_where_one_would_do():
    def four_cpus_after(reserved, first, options):
        return plan_reserving(reserved, [pod("a", first), pod("b", 4)], OPTIONS, options,
                              topology="pack:1 [numa] l3:2 core:4 pu:2")

    uncore = "prefer-align-cpus-by-uncorecache=true"
    poor = four_cpus_after("0-5", 3, uncore)
    assert poor.column("assignments")[1] == {"main": "6-7,12-13"}
    assert "default/b: container main is spread over 2 L3 caches where 1 would do" in poor.err
    cured = four_cpus_after("0-5", 4, f"{uncore},full-pcpus-only=true")
    assert (cured.column("assignments")[1], cured.err) == ({"main": "12-15"}, "")


def test_an_init_container_that_takes_the_wrong_node():
    solver = pod("solver", 7)
    solver["spec"]["initContainers"] = [{**pod("", 1)["spec"]["containers"][0], "name": "init"}]
    assert "--topology-manager-scope pod" in plan([solver], *SINGLE_NODE).column("message")[0]
    assert plan([solver], *SINGLE_NODE, "--topology-manager-scope", "pod").status == 0
    assert "scope" not in plan([pod("wide", 9)], *SINGLE_NODE).column("message")[0]


def test_a_plan_is_whole_under_a_memory_limit():
    many = workload("Deployment", replicas=3000)
    main = pod("", "1m")["spec"]["containers"][0]
    many["spec"]["template"]["spec"]["containers"] = [{**main, "name": f"c{n}"} for n in range(200)]
    limit = 40 << 20
    done = subprocess.run([BINARY, "plan", "--topology", MACHINE, "-"], capture_output=True,
                          input=json.dumps(many).encode(),
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert (done.returncode, done.stdout.count(b"  c199  shared")) == (0, 3000)
