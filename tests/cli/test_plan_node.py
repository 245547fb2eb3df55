"""What the planned node does: admissions, resizes, releases, saved state and devices."""
import json

import pytest
from planning import event, plan, pod

# Two sockets of four CPUs; the device hangs off the second.
DEVICE_MACHINE = """\
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" {machine}>{packages}</object>
</topology>
"""
DEVICE = """<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[3b-3b]">
<object type="PCIDev" pci_busid="0000:3b:00.0" pci_type="0302 [10de:20b0] [10de:0000] a1"/>
</object>"""


def sets(cpus, nodes):
    return (f'cpuset="{cpus:#x}" complete_cpuset="{cpus:#x}" '
            f'nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"')


def package(index, extra=""):
    whole = sets(0xf << 4 * index, 1 << index)
    cores = "".join(f'<object type="Core" os_index="{cpu}" {sets(1 << cpu, 1 << index)}>'
                    f'<object type="PU" os_index="{cpu}" {sets(1 << cpu, 1 << index)}/></object>'
                    for cpu in range(4 * index, 4 * index + 4))
    return (f'<object type="Package" os_index="{index}" {whole}>'
            f'<object type="NUMANode" os_index="{index}" {whole}/>{cores}{extra}</object>')


@pytest.mark.parametrize("limits, cpus", [({}, "2-3"), ({"x.io/gpu": 1}, "4-5")])
def test_a_device_pulls_a_container_to_its_node(tmp_path, limits, cpus):
    machine = tmp_path / "machine.xml"
    machine.write_text(DEVICE_MACHINE.format(machine=sets(0xff, 3),
                                             packages=package(0) + package(1, DEVICE)))
    result = plan([pod("a", limits=limits)], "--device", "x.io/gpu=0000:3b:00.0",
                  "--topology-manager-policy", "single-numa-node", topology=machine)
    assert result.column("assignments") == [{"main": cpus}]


def test_the_line_of_an_admitted_pod():
    result = plan([pod("db")])
    assert (result.status, result.err) == (0, "")
    assert result.out == ('{"namespace":"default","pod":"db","admitted":true,"assignments":'
                          '{"main":"2-3"},"shared":"0-1,4-15","reserved":"0-1"}\n')


@pytest.mark.parametrize("cpu", [15, 2**32 + 2])
def test_a_refusal_takes_nothing_and_fails_the_plan(cpu):
    result = plan([pod("big", cpu), pod("small")])
    assert result.status == 1
    assert result.column("reason") == ["UnexpectedAdmissionError", None]
    assert result.column("shared") == ["0-15", "0-1,4-15"]


def test_a_resize_keeps_the_promised_cpus():
    result = plan([event("MODIFIED", pod("a", cpu)) for cpu in (2, 4, 1, "2500m", 2)])
    assert result.column("reason") == [None, None, "Infeasible", "Infeasible", None]
    assert [cpus["main"] for cpus in result.column("assignments")] == [
        "2-3", "2-5", "2-5", "2-5", "2-3"]


@pytest.mark.parametrize("ending", [
    event("DELETED", pod("a", uid="u")),
    event("DELETED", {"metadata": {"name": "a"}}),
    event("MODIFIED", pod("a", uid="u", phase="Failed")),
])
def test_an_ended_pod_gives_its_cpus_back(ending):
    result = plan([pod("a", uid="u"), ending, pod("a", 1)])
    assert result.column("shared") == ["0-1,4-15", "0-15", "0-1,3-15"]
    assert result.column("released") == [None, True, None]


def test_pods_that_only_look_alike_are_kept_apart():
    elsewhere = pod("a")
    elsewhere["metadata"]["namespace"] = "other"
    unnamed = {**pod(""), "metadata": {"generateName": "a-"}}
    result = plan([pod("a", uid="1"), pod("a", uid="2"), elsewhere, unnamed, unnamed])
    assert result.column("shared")[-1] == "0-1,12-15"


@pytest.fixture
def state(tmp_path):
    def write(shared="0-11", cpus="12-15", **more):
        path = tmp_path / "cpu_manager_state"
        path.write_text(json.dumps({"policyName": "static", "defaultCpuSet": shared,
                                    "entries": {"u": {"main": cpus}}, "checksum": 0, **more}))
        return path
    return write


def test_pods_in_the_state_keep_their_cpus(state):
    result = plan([pod("new"), pod("old", 4, uid="u")], "--state", state())
    assert result.column("assignments") == [{"main": "8-9"}, {"main": "12-15"}]
    assert result.column("shared") == ["0-7,10-11"] * 2


def test_a_promise_comes_from_the_state(state):
    result = plan([event("MODIFIED", pod("old", cpu, uid="u")) for cpu in (1, 2)],
                  "--state", state(promised={"u": {"main": "14-15"}}, checksum=1))
    assert result.column("assignments") == [{"main": "12-15"}, {"main": "14-15"}]
    assert "not verified" in result.err


@pytest.mark.parametrize("content, cause", [
    ({"cpus": "12-17"}, "CPUs 16-17 are not on this machine"),
    ({"shared": "0-9"}, "CPUs 10-11 are not shared"),
    ({"shared": "2-15", "cpus": "0-1"}, "reserved"),
    ({"checksum": 1}, "checksum does not match"),
])
def test_a_state_that_does_not_fit(state, content, cause):
    plan([pod("a")], "--state", state(**content)).assert_bad_input(cause)


def test_only_the_exclusive_cpus_are_planned():
    result = plan([pod("a"), pod("b", 3)], "--exclusive-cpus", "12-15")
    assert result.column("assignments") == [{"main": "12-13"}, {}]
    plan([pod("a")], "--exclusive-cpus", "12-").assert_bad_input("--exclusive-cpus cannot be '12-'")
    plan([pod("a")], "--exclusive-cpus", "isolated").assert_bad_input("give a list")
