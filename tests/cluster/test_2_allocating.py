"""Kubelet's policy is none, and the agent allocates."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from containerd import Containerd
from control_plane import helm, kubectl
from machine import cpusets_written_quietly
from pods import CGROUP_ROOT, WITH_PAUSE, Container, Pod, burstable, exclusive, guaranteed, witness
from runtime import CRIO_PROGRAMS, OCI_RUNTIME
from warden import BUILD, GATE, NAMESPACE, SETTLED, held_by_systemd, offline, output

pytestmark = pytest.mark.step("allocate")


@contextmanager
def spinner(container):
    command = (f"echo $$ >{container.innermost_cgroup()}/cgroup.procs; "
               f"exec {BUILD}/tests/system/workload spin")
    with subprocess.Popen(["sh", "-c", command], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.short
@pytest.mark.step("changeover")
def test_changeover_moves_nothing(node, warden):
    assert warden.cpus() == SETTLED
    assert "guaranteed/main keeps CPUs 2-3, where it was found" in warden.log()
    assert node.container(warden.pod, "agent").allowed_cpus() == "0-1"


@pytest.mark.short
def test_each_class_is_placed_before_its_first_instruction(node, agent):
    """The shared pods start at the same moment, so they are halfway when the CPUs are taken."""
    before = agent.violations()
    g, s, best_effort = witness("g", guaranteed("2")), witness("s", burstable("1")), Pod("e")
    system = Pod("system", namespace="kube-system")
    with spinner(node.container(agent.s)) as busy:
        node.run(s, g, best_effort, system)
        at_start = node.seen_by(g)
    assert (at_start["self"], at_start[str(busy)]) == ("4-5", "6-7")
    assert node.seen_by(s)["self"] in ("4-7", "6-7")
    told = [re.findall(r"CPUWARDEN_CPUS=([^\0]*)",
                       Path(f"/proc/{node.container(pod).pid}/environ").read_text())
            for pod in (g, s)]
    assert told == [["4-5"], []]
    agent.wait_for_event(g, "container main: has exclusive CPUs 4-5")
    assert agent.reasons(g) == {"ExclusiveCPUsAssigned": "Normal"}
    why = {each["pod"]: each["reason"] for each in agent.status()["containers"]
           if each["name"] == "main"}
    assert (why["g"], why["s"]) == (None, "Burstable: no CPU or memory limit")
    for pod in (s, best_effort, agent.s, agent.best_effort):
        assert node.container(pod).allowed_cpus() == "6-7"
    assert at_start[str(node.container(agent.best_effort).pid)] == "6-7"
    assert node.pause_cpus(g, s, best_effort, *agent.pods) == {"6-7"}
    assert node.container(system).allowed_cpus() == "0-1,6-7"
    assert held_by_systemd(node.pod_cgroup(s).parent) == "0-1 6-7"
    assert agent.violations() == before

    cgroup = node.container(g).cgroup()
    for each, cpus in ((cgroup, "4-5"), (node.container(agent.s).cgroup(), "6-7")):
        node.wait_for(f"systemd to hold {cpus}", lambda: held_by_systemd(each) == cpus, 60)
    assert (node.container(g).innermost_cgroup() != cgroup) == (OCI_RUNTIME == "crun")
    for directory in (node.container(g).innermost_cgroup(), cgroup, cgroup.parent):
        assert (directory / "cpu.max").read_text().startswith("max")


@pytest.mark.short
def test_drift_is_repaired_and_becomes_an_event(node, agent):
    (node.container(agent.g).cgroup() / "cpuset.cpus").write_text("1-6")
    agent.wait_for_cpus(*SETTLED)
    agent.wait_for_event(agent.g, "cpuset was '1-6', not 2-3")


@pytest.mark.parametrize("held", ["", pytest.param("5-6", marks=pytest.mark.short)])
def test_systemd_reload_moves_nothing(node, agent, held):
    cgroup = node.container(agent.g).cgroup()
    output("systemctl", "set-property", "--runtime", cgroup.name, f"AllowedCPUs={held}")
    # This kernel refuses to empty a populated cpuset, so with none held nothing ever drifts.
    if held:
        node.wait_for("systemd to be put right", lambda: held_by_systemd(cgroup) == "2-3", 60)
    before = agent.violations()
    for _ in range(10):
        output("systemctl", "daemon-reload")
    assert agent.cpus() == SETTLED and agent.violations() == before
    assert held_by_systemd(cgroup.parent, "CPUQuotaPerSecUSec") == "infinity"


def test_exec_beside_a_real_time_spinner_is_no_violation(node, agent):
    g = node.container(agent.g)
    before = agent.violations()
    with spinner(g) as pid:
        os.sched_setaffinity(pid, {3})
        os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(80))
        for _ in range(20):
            g.exec("true")
        assert agent.violations() == before
        (g.cgroup() / "cpuset.cpus").write_text("2-4")
        agent.wait_for_cpus(*SETTLED)


def test_process_that_pid_1_moved_is_only_reported(node, agent):
    with spinner(node.container(agent.s)) as pid:
        output("busctl", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
               "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))",
               "helper.scope", "fail", "1", "PIDs", "au", "1", str(pid), "0")
        agent.wait_for_event(agent.s, "PID 1 moved it")
        assert output("cat", f"/proc/{pid}/cgroup").endswith("helper.scope")


def test_restarted_container_keeps_its_cpus(node, agent):
    pod = exclusive("crashing")
    node.run(pod)
    old = node.container(pod)
    os.kill(old.pid, signal.SIGKILL)
    node.wait_for("the old one to go", lambda: not old.cgroup().exists())
    assert agent.status()["exclusive"] == "2-5"
    node.wait_for("its replacement", lambda: node.container(pod).id != old.id)
    node.wait_running(pod)
    assert node.container(pod).allowed_cpus() == "4-5"


def test_init_containers_cpus_are_freed_and_a_rolling_update_moves_nothing(node, agent):
    # The scheduler never forgets an init container's request, so it needs all eight CPUs to offer.
    node.restart_kubelet(reservedSystemCPUs="")
    try:
        init = Container("init", guaranteed("4"), ("grep", "Cpus_allowed_l", "/proc/self/status"))
        pod, other = Pod("db", [Container(resources=guaranteed("2"))], [init]), exclusive("o", "1")
        node.run(pod)
        assert node.log(pod, "init").split()[1] == "4-7"
        node.run(other)

        def placement():
            return (*(node.container(each).allowed_cpus() for each in (pod, other)), *agent.cpus())

        assert placement() == ("4-5", "6", "2-3", "7", "7")
        agent.set_flags("--reserved-cpus", "0-1")
        assert placement() == ("4-5", "6", "2-3", "7", "7")
        assert agent.violations() == 0 and "where it was found" not in agent.log()
    finally:
        node.delete(*(each for each in node.pods if each not in agent.pods))
        node.restart_kubelet()


def test_init_container_that_runs_again_has_its_pods_cpus(node, agent):
    init = Container("init", guaranteed("2"), ("grep", "Cpus_allowed_l", "/proc/self/status"))
    pod = exclusive("again", init_containers=[init], extra=WITH_PAUSE)
    node.run(pod)
    old = node.container(pod)
    os.kill(node.pause_container(pod).pid, signal.SIGKILL)
    node.wait_for("a new sandbox", lambda: node.container(pod).id != old.id)
    node.wait_running(pod)
    assert node.status(pod)["initContainerStatuses"][0]["restartCount"] == 1
    assert node.log(pod, "init").split()[1] == node.container(pod).allowed_cpus() == "4-5"


def test_pod_of_a_sandboxing_class_gets_no_cpus_and_is_told(node, agent):
    node.api.create("/apis/node.k8s.io/v1/runtimeclasses",
                    {"metadata": {"name": "kata"}, "handler": "kata"})
    pod = exclusive("vm", extra={"runtimeClassName": "kata", **WITH_PAUSE})
    node.run(pod)
    agent.wait_for_event(pod, "runs in a sandbox")
    assert (agent.status()["exclusive"], node.pause_cpus(pod)) == ("2-3", {"4-7"})


def shown_cpus(node, pod):
    return node.status(pod)["containerStatuses"][0]["resources"]["limits"]["cpu"]


@contextmanager
def holding_cpus(cpus):
    """The scheduler knows nothing of these."""
    with subprocess.Popen([BUILD / "cpuwarden", "run", "--cpuset", cpus, "--", "sh", "-c",
                           "echo ready; exec sleep 1d"], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline()
            yield
        finally:
            holder.kill()


@pytest.mark.once
def test_what_does_not_fit_waits_and_gets_its_cpus_once_they_are_free(node, agent):
    grower, misfit = exclusive("grower", "1"), witness("misfit", guaranteed("1"))
    node.run(grower)
    with holding_cpus("5-7"):
        node.create(misfit)
        node.resize(grower, "2")
        agent.wait_for_event(misfit, "cpuwarden: UnexpectedAdmissionError")
        node.wait_for("the reasons", lambda: [
            agent.conditions(each).get("Placed", (None, ""))[1].partition(":")[0]
            for each in (misfit, grower)] == ["it waits to start", "its resize is refused"], 90)
        assert "default/misfit/main is not placed: it waits" in agent.cli("status").stdout
        assert agent.metric('container_condition{namespace="default",pod="misfit",'
                            'container="main",type="Placed"}') == 0
        assert (node.log(misfit), shown_cpus(node, grower)) == ("", "1")
    node.wait_for("the growth", lambda: shown_cpus(node, grower) == "2")
    assert (node.seen_by(misfit)["self"], node.container(grower).allowed_cpus()) in (
        ("6", "4-5"), ("5", "4,6"))
    node.wait_running(misfit)
    assert agent.conditions(misfit)["FromStart"][0] and agent.conditions(grower)["Placed"][0]


def test_resize_keeps_the_promised_cpus(node, agent):
    pod = exclusive("resized")
    node.run(pod)
    node.resize(pod, "3")
    agent.wait_for_cpus("2-3", "7", "7")
    assert node.container(pod).allowed_cpus() == "4-6"
    node.resize(pod, "1")
    agent.wait_for_event(pod, "Infeasible")
    assert node.container(pod).allowed_cpus() == "4-6"
    node.wait_for("kubelet to say so", lambda: "cannot go down to 1" in str(node.status(pod)), 90)
    assert shown_cpus(node, pod) == "3"
    # The scheduler still counts all three.
    greedy = exclusive("greedy")
    node.create(greedy)
    agent.wait_for_event(greedy, "Insufficient cpu")
    node.delete(greedy)
    node.resize(pod, "2")
    agent.wait_for_cpus("2-3", "6-7", "6-7")
    assert node.container(pod).allowed_cpus() == "4-5"


def test_bundle_that_is_out_of_date_undoes_no_resize(node, agent):
    pod = exclusive("regrown")
    node.run(pod)
    node.resize(pod, "3")
    agent.wait_for_cpus("2-3", "7", "7")
    old = node.container(pod)
    os.kill(old.pid, signal.SIGKILL)
    node.wait_for("its replacement", lambda: node.container(pod).id != old.id)
    node.wait_running(pod)
    node.resize(pod, "2")
    agent.wait_for_cpus("2-3", "6-7", "6-7")

    # A new agent has only the bundle, which says 3, and what this one has noted.
    agent.set_flags("--nri-socket", "")
    [found] = [each for each in agent.status()["containers"]
               if (each["pod"], each["name"]) == (pod.name, "main")]
    assert (found["cpus"], found["missing_cpus"]) == ("4-5", 0)


def test_request_that_outwaits_its_pod_takes_no_cpus(node, agent):
    agent.install(gate=False)
    # The init container holds the pod up, so that the request that waits is for the other.
    init = Container("init", guaranteed("100m"),
                     ("sh", "-c", "trap 'exit 0' USR1; echo ready; sleep 1d & wait"))
    pod, mark = exclusive("brief", init_containers=[init]), len(agent.log())
    node.create(pod)
    node.wait_for("the init container", lambda: node.log(pod, "init"))
    with stopped(node.container(agent.pod, "agent").pid):
        os.kill(node.container(pod, "init").pid, signal.SIGUSR1)
        node.wait_running(pod)
        node.delete(pod)
    agent.wait_for_log("lost NRI", mark)
    agent.wait_for_metric("nri_connected", 1)
    assert agent.status()["exclusive"] == "2-3"


def test_owner_that_has_to_share_gets_its_quota_back_in_systemd_too(node, agent):
    pod = exclusive("demoted")
    node.run(pod)
    cgroup = node.container(pod).cgroup()

    def quotas():
        return {(held_by_systemd(each, "CPUQuotaPerSecUSec"), (each / "cpu.max").read_text())
                for each in (cgroup, cgroup.parent)}

    node.wait_for("no quota", lambda: quotas() == {("infinity", "max 100000\n")}, 60)
    with offline(7, 6, 5, 4):
        node.wait_for("its quota", lambda: quotas() == {("2s", "200000 100000\n")}, 60)
        output("systemctl", "daemon-reload")
        assert quotas() == {("2s", "200000 100000\n")}
        agent.wait_for_event(pod, "because CPUs have gone offline")


def dbus():
    return int(output("systemctl", "show", "--value", "--property=MainPID", "dbus"))


def test_what_systemd_writes_before_it_has_heard_of_a_change_is_no_drift(node, agent):
    """Any call about a scope has systemd write that scope's cpuset, and at times its siblings'."""
    sharer = node.container(agent.s)
    file = sharer.cgroup() / "cpuset.cpus"
    node.wait_for("systemd to be told", lambda: held_by_systemd(sharer.cgroup()) == "4-7")
    before = agent.violations()
    with stopped(dbus()), holding_cpus("7"):
        output("systemctl", "set-property", "--runtime", sharer.cgroup().name, "CPUWeight=5")
        assert held_by_systemd(sharer.cgroup()) == "4-7"
        node.wait_for("it to be put right", lambda: file.read_text() == "4-6\n", 60)
        assert agent.violations() == before
        file.write_text("4-7")
        node.wait_for("another's write to count", lambda: agent.violations() == before + 1, 60)


def opens_device(container):
    script = f"echo $$ >{container.innermost_cgroup()}/cgroup.procs; exec </dev/nvme0n1"
    return subprocess.run(["sh", "-c", script]).returncode == 0


def grant_devices(container):
    """What a vendor's hook does, in effect."""
    assert not opens_device(container)
    for cgroup in {container.cgroup(), container.innermost_cgroup()}:
        for program in json.loads(output("bpftool", "--json", "cgroup", "show", cgroup) or "[]"):
            if "device" in program["attach_type"]:
                output("bpftool", "cgroup", "detach", cgroup, "device", "id", str(program["id"]))


def test_device_survives_a_call_that_systemd_gets_late(node, agent):
    pod = exclusive("gpu")
    node.run(pod)
    g, mark = node.container(pod), len(agent.log())
    node.wait_for("systemd to be told", lambda: held_by_systemd(g.cgroup()) == "4-5"
                  and held_by_systemd(node.container(agent.s).cgroup()) == "6-7")
    grant_devices(g)
    with stopped(dbus()):
        (g.cgroup() / "cpuset.cpus").write_text("4-6")
        agent.wait_for_log("cannot tell systemd", mark)
    agent.wait_for_log("systemd holds our cpusets again", mark)
    assert opens_device(g)


def test_device_outside_the_spec_survives_and_creation_never_stalls(node, agent):
    s = node.container(agent.s)
    grant_devices(s)
    done = threading.Event()

    def cause_drift(file):
        while not done.wait(0.2):
            file.write_text("0-7")

    rival = threading.Thread(target=cause_drift,
                             args=[node.container(agent.g).cgroup() / "cpuset.cpus"])
    rival.start()
    try:
        pod = exclusive("passing")
        node.run(pod)
        node.wait_for("systemd to be told", lambda: held_by_systemd(s.cgroup()) == "6-7")
        node.delete(pod)
    finally:
        done.set()
        rival.join()
    agent.wait_for_cpus(*SETTLED)
    node.wait_for("the device", lambda: held_by_systemd(s.cgroup()) == "4-7"
                  and opens_device(s), 30)


def test_annotation_pauses_and_resumes(node, agent):
    kubectl("annotate", "node", "guest", "cpuwarden/paused=true")
    try:
        agent.wait_for_metric('mode{mode="paused"}', 1)
        before = agent.violations()
        node.container(agent.g).write_cpus("2-5")
        node.wait_for("the drift to be seen", lambda: agent.violations() > before)
        assert agent.cpus()[0] == "2-5"
        assert "annotation" in agent.cli("resume").stderr
    finally:
        kubectl("annotate", "node", "guest", "cpuwarden/paused-")
    agent.wait_for_cpus(*SETTLED)


def test_tracepoints_carry_on_without_nri_and_after_a_gap(node, agent):
    node.restart_runtime(nri=False)
    agent.wait_for_metric("nri_connected", 0)
    assert agent.cpus() == SETTLED
    pid = node.container(agent.pod, "agent").pid
    delay = agent.metric("placement_delay_seconds_sum")
    s = Pod("meanwhile", [Container(resources=burstable("100m"))])
    with stopped(pid):
        node.run(s)
        assert node.container(s).allowed_cpus() == "0-1,4-7", "the fence holds"
    node.wait_for("S to be confined", lambda: node.container(s).allowed_cpus() == "4-7", 60)
    assert agent.metric("placement_delay_seconds_sum") > delay

    g = exclusive("g", extra=WITH_PAUSE)
    node.run(g)
    assert node.container(g).allowed_cpus() == "4-5"
    assert node.container(s).allowed_cpus() == node.pause_container(g).allowed_cpus() == "6-7"


@pytest.mark.step("containerd 2")
@pytest.mark.skipif(CRIO_PROGRAMS is not None, reason="the node has CRI-O")
def test_containerd_2_and_a_runtime_bound_to_reserved_cpus(node, agent):
    os.sched_setaffinity(0, {0, 1})
    try:
        node.restart_runtime(successor=Containerd("2"))
    finally:
        os.sched_setaffinity(0, range(8))
    try:
        agent.wait_for_metric("nri_connected", 1)
        assert agent.cpus() == SETTLED

        g, s = witness("g", guaranteed("2")), Pod("inheriting")
        node.run(g, s)
        assert node.seen_by(g)["self"] == "4-5"
        assert node.container(s).allowed_cpus() == "6-7"
        agent.wait_for_event(s, "asks only for reserved CPUs")
    finally:
        node.restart_runtime()


def test_selector_and_refusal(node, agent):
    """Policy options that kubelet does not know make a pod fit its count and not ours."""
    flags = ("--cpu-manager-policy-options",
             "full-pcpus-only=true,strict-cpu-reservation=true", "--exclusive-selector", "pin=yes")
    agent.set_flags(*flags, "--on-unplaceable", "share")
    odd, unlabelled = exclusive("odd", "1", labels={"pin": "yes"}), exclusive("unlabelled")
    node.run(odd, unlabelled)
    agent.wait_for_event(odd, "SMTAlignmentError")
    for pod, limit in ((odd, "100000"), (unlabelled, "200000")):
        assert node.container(pod).allowed_cpus() == "4-7"
        assert (node.container(pod).cgroup() / "cpu.max").read_text().split()[0] == limit
    agent.wait_for_event(unlabelled, "labels do not match --exclusive-selector")
    kubectl("label", "pod", unlabelled.name, "pin=yes")
    agent.wait_for_cpus("2-3", "6-7", "6-7")

    agent.set_flags(*flags)
    agent.wait_for_metric("nri_connected", 1)
    refused = exclusive("refused", "1", labels={"pin": "yes"})
    node.delete(odd)
    node.create(refused)
    agent.wait_for_event(refused, "cpuwarden: SMTAlignmentError")
    assert "waiting" in node.status(refused)["containerStatuses"][0]["state"]


def host_cpus():
    """Of PID 1, of kubelet's slice and of unbound workqueues."""
    return (os.sched_getaffinity(1),
            output("cat", CGROUP_ROOT / "system.slice/cpuset.cpus.effective"),
            output("cat", "/sys/devices/virtual/workqueue/cpumask"))


@pytest.mark.short
@pytest.mark.step("removal")
def test_removal_leaves_the_node_as_it_was_with_the_shields_up(node, agent):
    unshielded = host_cpus()
    agent.install(shields=["host", "irq"], taint="restore")
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    assert host_cpus() == ({0, 1, 4, 5, 6, 7}, "0-1,4-7", "f3")
    assert agent.cpus() == SETTLED

    agent.install(step="remove", taint="restore")
    assert not node.taints()
    assert host_cpus() == unshielded
    helm("uninstall", *NAMESPACE, "cpuwarden")
    assert not kubectl("get", "daemonsets,clusterroles", "--all-namespaces", "--output=name",
                       "--selector=app.kubernetes.io/name=cpuwarden")
    check_nothing_is_left(agent)


def check_nothing_is_left(warden):
    assert warden.snapshot() == warden.before_installation
    assert not os.listdir("/run/cpuwarden")
    assert not os.path.exists("/var/lib/cpuwarden")
    assert not list(GATE.parent.glob("*"))
    assert not os.path.exists("/sys/fs/bpf/cpuwarden")
    assert not (CGROUP_ROOT / "cpuwarden").exists()


@pytest.mark.short
@pytest.mark.once
@pytest.mark.step("removed")
def test_policy_holds_an_agent_that_an_overlay_has_renamed(node, warden):
    """Without its DaemonSet, so the token is bound to no node."""
    objects = "\n---\n".join(each for each in kubectl("kustomize", "tests/chart/renamed").split(
        "\n---\n") if not re.search("^kind: DaemonSet", each, re.M))
    kubectl("apply", "--filename=-", stdin=objects)
    try:
        token = kubectl("create", "token", "--namespace=infra", "our-cpuwarden-blue").strip()
        node.wait_for("the policy to deny it", lambda: "only its own node" in node.api.attempt(
            token, "PATCH", "/api/v1/nodes/guest", {"spec": {"unschedulable": True}})[1], 60)
    finally:
        kubectl("delete", "--wait=false", "--filename=-", stdin=objects)


@pytest.mark.step("removed")
def test_overlays_install_and_remove_too(node, warden):
    kubectl("apply", "-k", "deploy/allocate")
    warden.wait_for_rollout()
    assert node.pause_cpus(*warden.pods) == {"4-7"}
    kubectl("apply", "-k", "deploy/remove")
    warden.wait_for_rollout()
    kubectl("delete", "-k", "deploy/remove")
    check_nothing_is_left(warden)


@pytest.mark.once
@pytest.mark.step("allocate")
def test_agent_in_a_pod_hears_nothing_of_its_own_writes(node, agent):
    assert f"/{node.container(agent.s).cgroup_path}/cpuset.cpus" in cpusets_written_quietly(
        node.container(agent.pod, "agent").pid)
