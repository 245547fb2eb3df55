"""Each limit lets through what is at it, and names itself when it is passed."""
import json

import pytest
from planning import MACHINE, plan, pod, run, workload


def crowded_pod(count):
    item = pod("crowd")
    item["spec"]["containers"] = [{"name": f"c{i}"} for i in range(count)]
    return item


def nested_pod(levels):
    """The pod itself is the first level."""
    return json.dumps(pod("deep"))[:-1] + ', "x": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


def test_containers_in_a_pod():
    assert plan([crowded_pod(1024)]).column("admitted") == [True]
    plan([crowded_pod(1025)]).assert_bad_input("more than 1024 containers in one pod")


def test_containers_in_all():
    crowds = workload("Deployment", replicas=1001)
    crowds["spec"]["template"] = crowded_pod(1000)
    plan([crowds]).assert_bad_input("more than 1000000 containers")


@pytest.mark.parametrize("start", ["", "---\n"], ids=["json", "yaml"])
def test_nesting(start):
    assert plan(start + nested_pod(200)).column("admitted") == [True]
    for levels in (201, 10**6):
        plan(start + nested_pod(levels)).assert_bad_input("nested more than 200 levels deep")


def test_a_file_without_end():
    run("--topology", MACHINE, "/dev/zero").assert_bad_input("larger than 256 MiB")
    plan([pod("a")], "--state", "/dev/zero").assert_bad_input("larger than 4 MiB")


def test_entries_in_a_map_of_settings(tmp_path):
    def with_gates(count):
        config = tmp_path / "config.json"
        config.write_text(json.dumps({"featureGates": {f"G{i}": True for i in range(count)}}))
        return plan([pod("a")], "--config", config)

    assert with_gates(1000).column("admitted") == [True]
    with_gates(1001).assert_bad_input("featureGates has more than 1000 entries")


def test_entries_in_kubelets_checkpoint(tmp_path):
    state = tmp_path / "cpu_manager_state"
    state.write_text(json.dumps({"policyName": "static", "defaultCpuSet": "0-1", "checksum": 0,
                                 "entries": {f"u{i}": {"c": "2"} for i in range(16385)}}))
    plan([pod("a")], "--state", state).assert_bad_input("more than 16384 entries")
