"""Kubelet's static policy allocates: alone, observed, and followed."""

import json
from contextlib import contextmanager

import pytest
from control_plane import kubectl
from pods import CGROUP_ROOT, Container, Pod, burstable, exclusive, guaranteed
from runtime import OCI_RUNTIME
from warden import SETTLED

THROTTLED_BY_CRUN = "has a CPU quota of 1%"


@contextmanager
def sabotage(node, warden):
    """Overwrites the Guaranteed pod's cpuset, and takes the BestEffort pod's process out."""
    g, escapee = node.container(warden.g), node.container(warden.best_effort)
    g.write_cpus("0-7")
    (CGROUP_ROOT / "cgroup.procs").write_text(str(escapee.pid))
    try:
        yield
    finally:
        g.write_cpus("2-3")
        (escapee.innermost_cgroup() / "cgroup.procs").write_text(str(escapee.pid))


@pytest.mark.step("plain")
def test_plain_kubelet_repairs_nothing(node, warden):
    with sabotage(node, warden):
        # Only its reconcile loop moves a running shared container, so this proves that one ran.
        other = Pod("other", [Container(resources=guaranteed("2"))])
        node.run(other)
        warden.wait_for_cpus("0-7", "6-7", "0-7")
        assert node.pause_cpus(*warden.pods) == {"0-7"}
    node.delete(other)
    warden.wait_for_cpus(*SETTLED)


def run_a_job_and_an_owner(node, warden):
    """Kubelet takes a while to move the sharers off the owner's CPUs, and back."""
    job = Pod("job", [Container(command=("true",))], extra={"restartPolicy": "Never"})
    owner, fraction = exclusive("owner"), exclusive("fraction", "500m")
    node.create(job)
    node.run(owner, fraction)
    node.wait_for("the job's end", lambda: node.status(job)["phase"] == "Succeeded")
    warden.wait_for_cpus("2-3", "6-7", "6-7")
    warden.wait_for_event(fraction, "shared CPUs, because its request is not a whole number")
    node.delete(job, owner, fraction)
    warden.wait_for_cpus(*SETTLED)


@pytest.mark.parametrize("step", [
    pytest.param("observe", marks=[pytest.mark.step("observe"), pytest.mark.short]),
    pytest.param("follow", marks=pytest.mark.step("follow")),
    pytest.param("allocate", marks=pytest.mark.step("allocate"))])
def test_healthy_node_gets_no_warning(node, warden, step):
    warnings, violations = warden.warnings(), warden.violations()
    run_a_job_and_an_owner(node, warden)
    if step != "observe":
        assert (warden.warnings(), warden.violations()) == (warnings, violations)
        return

    warnings = warden.warnings()
    # Under systemd, crun 1.21 really throttles an owner, and an observer can only say so.
    if OCI_RUNTIME == "crun" and (CGROUP_ROOT / "cgroup.controllers").exists():
        warden.wait_for_event(warden.g, THROTTLED_BY_CRUN)
        warnings = {(name, text) for name, text in warnings if THROTTLED_BY_CRUN not in text}
    assert not warnings and not warden.violations()
    assert kubectl("describe", "node", "guest").count("kubelet leaves pause containers") == 1


@pytest.mark.short
@pytest.mark.step("observe")
def test_observer_reports_and_writes_nothing(node, warden):
    assert warden.snapshot() == warden.before_installation
    with sabotage(node, warden):
        warden.wait_for_event(warden.g, "'0-7', not 2-3")
        warden.wait_for_event(warden.best_effort, "would move it back")
        assert warden.cpus() == ("0-7", "4-7", "0-7")
        assert warden.metric("cpuset_writes_total") == 0


@pytest.mark.once
@pytest.mark.step("observe")
def test_cpunode_has_kubelets_assignments_and_sees_them_overwritten(node, warden):
    def wait_for_health(word):
        node.wait_for(word, lambda: word in kubectl("get", "cpunodes").split())

    wait_for_health("OK")
    assert [line.split()[1:5] for line in kubectl("cpuwarden", "cores").splitlines()] == [
        ["NUMA", "FREE-CORES", "FREE-CPUS", "EXCLUSIVE"],
        ["1", "2", "4", "0"], ["0", "0", "0", "2"]]
    with sabotage(node, warden):
        wait_for_health("NotPlaced")


@pytest.mark.once
@pytest.mark.step("observe")
def test_observer_tells_a_sharer_why_it_shares_and_who_holds_it_up(node, warden):
    spin = ("taskset", "-c", "7", "sh", "-c", "while :; do :; done")
    node.run(*(Pod(name, [Container(resources=burstable("100m"), command=spin)])
               for name in ("web", "batch")))

    def ask():
        answer = json.loads(warden.exec("why", "default/web", "-o", "json"))
        return answer if answer["seconds"]["container"] > 0.5 else None

    answer = node.wait_for("its waits", ask)
    assert answer["shares"] and "Burstable" in answer["sharing_reason"]
    assert answer["losses"][0]["sources"][0]["workload"] == "default/batch/main"
    assert "in a Guaranteed pod" in answer["losses"][0]["cure"]
    report = json.loads(warden.exec("audit", "-o", "json"))
    cures = [each["cure"] or "" for each in report["checks"]]
    assert any("the Helm value shields" in each for each in cures)
    assert not any("--shield" in each or "idle-siblings" in each for each in cures)


@pytest.mark.step("observe")
def test_agent_declines_to_allocate_beside_a_static_kubelet(warden):
    done = warden.cli("agent", "--allocator", "agent", "--state-dir", "/run/second")
    assert done.returncode == 1 and "two allocators would fight" in done.stderr

    report = json.loads(warden.cli("check", "--allocator", "agent", "-o", "json").stdout)
    results = {check["name"]: check["result"] for check in report["checks"]}
    assert [name for name, result in results.items() if result != "ok"] == ["kubelet"]
    assert {"kernel", "cgroups", "runtime", "nri", "systemd"} <= results.keys()
    [reserved] = [each for each in report["settings"] if each["name"] == "reservedSystemCPUs"]
    assert reserved["value"] == "0-1" and "/var/lib/kubelet/config.yaml" in reserved["origin"]


@pytest.mark.short
@pytest.mark.step("observe")
@pytest.mark.parametrize("flag, advice", [("--reserved-cpus=0-2", 'reservedSystemCPUs: "0-2"'),
                                          ("--exclusive-cpus=2-5", "kept from exclusive use")])
def test_check_says_why_the_scheduler_may_ask_for_too_much(warden, flag, advice):
    assert advice in warden.cli("check", "--allocator", "agent", flag).stdout


@pytest.mark.short
@pytest.mark.step("follow")
def test_follower_closes_kubelets_gaps(node, warden):
    assert warden.status()["reserved"] == "0-1"
    assert node.pause_cpus(*warden.pods) == {"4-7"}
    with sabotage(node, warden):
        warden.wait_for_cpus(*SETTLED)
        warden.wait_for_event(warden.g, "repaired in")


@pytest.mark.step("follow")
def test_follower_moves_sharers_at_once_and_does_not_fight(node, warden):
    before = warden.violations()
    script = f"grep Cpus_allowed_list /proc/{node.container(warden.s).pid}/status; exec sleep 9999"
    other = Pod("other", [Container(resources=guaranteed("2"), command=("sh", "-c", script))],
                extra={"hostPID": True})
    node.run(other)
    assert node.wait_for("its output", lambda: node.log(other)).split()[1] == "6-7"
    assert node.container(other).allowed_cpus() == "4-5"
    assert warden.violations() == before
    node.delete(other)
    warden.wait_for_cpus(*SETTLED)


@pytest.mark.step("follow")
def test_pool_whose_step_does_not_fit_its_node_observes(node, warden):
    warden.install(pools=[{"name": "early", "nodeSelector": {"kubernetes.io/hostname": "guest"},
                           "step": "allocate"}])
    assert warden.pod.name.startswith("cpuwarden-early-")
    status = warden.status()
    assert status["mode"] == "observing" and "two allocators would fight" in status["mismatch"]
    assert node.status(warden.pod)["containerStatuses"][0]["restartCount"] == 0
    assert warden.cpus() == SETTLED
