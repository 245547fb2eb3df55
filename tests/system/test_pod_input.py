"""Nothing that a pod controls gains it CPUs, or turns the agent on what is not the pod's."""
import shutil
import subprocess
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT, start_workload
from intruders import frozen
from machine import (CPUWARDEN, WORKLOAD, allowed, cgroup_of, make_cgroup, mount, move, quota,
                     read, remove_cgroup, wait_for)
from pod_tree import Pod

pytestmark = [pytest.mark.once, pytest.mark.slow]

ALL, OWNED, SHARED = "0-7", "2-3", "4-7"


def wait_for_cpus(workload, cpu_list):
    wait_for(f"CPUs {cpu_list}", lambda: allowed(workload.pid) == cpu_list)


def catch_up(agent):
    """Events are handled in order, so all earlier ones are done once this container is placed."""
    wait_for_cpus(Pod(agent, "last", "besteffort").start("main"), SHARED)


def described(agent, workload):
    found = next(each for each in agent.status()["containers"]
                 if each["cgroup"] == str(workload.cgroup))
    return found["namespace"], found["pod"], found["name"], found["placement"]


@pytest.fixture
def agent(agent_with):
    agent = agent_with(*STRICT, *NO_SWEEP, "--allocator", "agent",
                       "--exclusive-namespaces", "default")
    yield agent
    agent.end_workloads()
    remove_cgroup(agent.root / "kubepods")


@pytest.fixture
def owner(agent):
    """A container with CPUs of its own, which it still has when the test ends."""
    main = Pod(agent, "db").start("main", 2000)
    wait_for_cpus(main, OWNED)
    yield main
    assert allowed(main.pid) == OWNED
    assert agent.status()["exclusive"] == OWNED


def uid_of(workload):
    return workload.cgroup.parent.name.removeprefix("pod")


@pytest.mark.parametrize("crio", [False, True])
def test_annotations_that_imitate_the_runtimes(agent, owner, crio):
    for namespace, kind in (("kube-system", "sandbox"), ("default", "container")):
        pod = Pod(agent, "web", namespace="tenant", crio=crio, annotations={
            "io.kubernetes.cri.container-type": kind, "io.kubernetes.cri-o.ContainerType": kind,
            "io.kubernetes.cri.sandbox-namespace": namespace,
            "io.kubernetes.pod.namespace": namespace, "io.kubernetes.cri-o.Namespace": namespace,
            "io.kubernetes.cri.sandbox-name": "db", "io.kubernetes.pod.name": "db",
            "io.kubernetes.cri.sandbox-uid": uid_of(owner), "io.kubernetes.pod.uid": uid_of(owner),
            "io.kubernetes.cri.container-name": "main", "io.kubernetes.container.name": "main",
        })
        pause, app = pod.start("POD"), pod.start("app", 2000)
        for workload, name in ((pause, "POD"), (app, "app")):
            wait_for_cpus(workload, SHARED)
            assert described(agent, workload) == ("tenant", "web", name, "shared")
        assert quota(app.cgroup) == 200000

    # The right that they were after.
    wait_for_cpus(Pod(agent, "dns", "burstable", namespace="kube-system", crio=crio).start("main"),
                  f"0-1,{SHARED}")


def test_names_are_only_text(agent, owner):
    outside = make_cgroup(agent.root / "outside")
    namesake = Pod(agent, "db").start("main", 500)
    climber = Pod(agent, "../../outside", "burstable").start("../../../outside")
    liar = Pod(agent, "x\ncpuwarden: forged", "burstable").start('"} 1\nforged')
    lookalikes = [Pod(agent, "dns", "burstable", namespace=namespace).start("main")
                  for namespace in ("kube-system-2", "kube", "x,kube-system", "kube-system\0x")]
    for workload in (namesake, climber, liar, *lookalikes):
        wait_for_cpus(workload, SHARED)
    assert read(outside / "cpuset.cpus") == ""

    (liar.cgroup / "cpuset.cpus").write_text(ALL)
    agent.wait_for_log(r"drift: default/x\\x0acpuwarden: forged")
    assert "\ncpuwarden: forged" not in agent.log and "\nforged" not in agent.get("/metrics")[1]


def test_child_cgroups_named_like_pods_and_containers(agent, owner):
    web = Pod(agent, "web", "burstable").start("main", 500)
    wait_for_cpus(web, SHARED)
    # A cgroup with tasks cannot pass controllers on.
    (web.cgroup / "leaf").mkdir()
    move(web.pid, web.cgroup / "leaf")
    for name in (owner.cgroup.name, owner.cgroup.relative_to(agent.root / "kubepods"),
                 owner.cgroup.relative_to(mount())):
        child = make_cgroup(web.cgroup / name)
        (child / "cpuset.cpus").write_text("0-3")
        move(web.pid, child)
        catch_up(agent)
        assert allowed(web.pid) == SHARED
        # Nor does its end pass for that of the container or pod that it is named after.
        move(web.pid, web.cgroup / "leaf")
        remove_cgroup(web.cgroup / Path(name).parts[0])
    catch_up(agent)
    assert described(agent, owner) == ("default", "db", "main", "exclusive")
    assert not [each for each in agent.status()["containers"]
                if each["cgroup"].startswith(f"{web.cgroup}/")]


def test_a_reused_pid_is_not_taken_into_the_container(agent, owner):
    leaver = start_workload(WORKLOAD, "sleep")
    move(leaver.pid, owner.cgroup)
    with frozen(agent):
        move(leaver.pid, mount())
        leaver.kill()
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(leaver.pid - 1))
        bystander = start_workload(WORKLOAD, "sleep")
        agent.workloads.append(bystander)
    assert bystander.pid == leaver.pid
    agent.wait_for_log(f"escape: default/db/main: thread {leaver.pid} .*it has exited")
    assert (cgroup_of(bystander.pid), allowed(bystander.pid)) == (bystander.cgroup, ALL)


@pytest.mark.parametrize("names", [["d"] * 60, ["n" * 250] * 5], ids=["deep", "long"])
def test_tasks_cannot_hide_from_a_new_agent_in_child_cgroups(own_agent, names):
    agent = own_agent
    web = Pod(agent, "web", "burstable").start("main", 500)
    hideout = web.cgroup.joinpath(*names)
    hideout.mkdir(parents=True)
    move(web.pid, hideout)
    agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent")
    wait_for_cpus(Pod(agent, "db").start("main", 2000), OWNED)
    assert allowed(web.pid) == SHARED


def test_a_pods_process_cannot_pose_as_kubelet(own_agent, tmp_path):
    impostor = start_workload(shutil.copy(WORKLOAD, tmp_path / "kubelet"), "sleep")
    own_agent.workloads.append(impostor)

    def finds_kubelet():
        return "there is none" not in subprocess.run(
            [CPUWARDEN, "check"], capture_output=True, text=True).stdout

    assert finds_kubelet()
    move(impostor.pid, make_cgroup(Pod(own_agent, "web").cgroup / "main"))
    assert not finds_kubelet()
