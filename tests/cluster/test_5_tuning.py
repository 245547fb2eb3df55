"""A DPDK-style pod, with the annotations that it would have on OpenShift."""
import os
from pathlib import Path

import pytest
from pods import CGROUP_ROOT, Container, Pod, guaranteed
from puppets import PUPPET, huge_pages, mib_by_node, nodes_allowed, priority
from runtime import CRIO_PROGRAMS, read_spec
from warden import SETTLED, output

pytestmark = pytest.mark.step("allocate")
HAS_SAFE_PARTITIONS = int(os.uname().release.split(".")[0]) >= 7
FLAGS = ("--shield=partition", "--mixed-cpus=1", "--tuning-namespaces=default")

# As DPDK's EAL does: one poller on each of its own CPUs, and all else on the shared ones.
DPDK = ("sh", "-c", """
    for cpu in $(seq ${OPENSHIFT_ISOLATED_CPUS%-*} ${OPENSHIFT_ISOLATED_CPUS#*-}); do
        taskset -c $cpu sh -c 'while :; do usleep 2000; done' &
    done
    taskset -c $OPENSHIFT_SHARED_CPUS sh -c 'while :; do usleep 50000; done' &
    wait""")


def affinities(pid):
    """Of its children, in the order of their start."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [os.sched_getaffinity(int(child)) for child in children]


def machine():
    """The resume latencies of CPUs 4 and 5, and where new interrupts go."""
    files = [f"/sys/devices/system/cpu/cpu{cpu}/power/pm_qos_resume_latency_us" for cpu in (4, 5)]
    return [Path(file).read_text().strip() for file in (*files, "/proc/irq/default_smp_affinity")]


def test_pollers_housekeeping_thread_and_sidecar(node, agent):
    before = machine()
    agent.set_flags(*FLAGS)
    agent.wait_for_metric("nri_connected", 1)
    sidecar = Container("agent", guaranteed("100m"), extra={"restartPolicy": "Always"})
    pod = Pod("dpdk", [Container(resources=guaranteed("2"), command=DPDK)], [sidecar], annotations={
        "cpu-shared.crio.io/main": "enable", "irq-load-balancing.crio.io": "disable",
        "cpu-c-states.crio.io": "disable", "cpu-quota.crio.io": "disable",
        "cpu-freq-governor.crio.io": "performance"})
    node.run(pod)
    main, pinned = node.container(pod), [{4}, {5}, {1}]
    node.wait_for("its threads to pin themselves", lambda: affinities(main.pid) == pinned)
    assert (main.allowed_cpus(), node.container(pod, "agent").allowed_cpus()) == ("1,4-5", "6-7")
    assert machine() == ["n/a", "n/a", "cf"] and not os.sched_getaffinity(1) & {2, 3, 4, 5}
    told = read_spec(main.bundle)["annotations"].get("cpu-shared.crio.io")
    assert told == (None if CRIO_PROGRAMS else "enable")
    agent.wait_for_event(pod, "cpu-freq-governor cannot be done")
    assert agent.metric("partition_fallback") == (not HAS_SAFE_PARTITIONS)
    assert agent.violations() == 0

    agent.set_flags(*FLAGS, "--log-level=info")
    output("systemctl", "daemon-reload")
    assert (affinities(main.pid), machine()) == (pinned, ["n/a", "n/a", "cf"])
    assert agent.violations() == 0
    partition = node.container(agent.g).cgroup() / "cpuset.cpus.partition"
    assert partition.read_text() == ("root\n" if HAS_SAFE_PARTITIONS else "member\n")
    assert agent.reasons(pod) == {"ExclusiveCPUsAssigned": "Normal", "TuningRefused": "Warning"}

    node.delete(pod)
    agent.wait_for_cpus(*SETTLED)
    assert machine() == before
    agent.set_flags()
    assert not any(file.read_text().strip()
                   for file in CGROUP_ROOT.glob("**/cpuset.cpus.exclusive"))


def test_pod_with_huge_pages_goes_where_they_are_and_its_pollers_get_a_cpu_each(node, agent):
    def places():
        tasks = sorted(Path(f"/proc/{main.pid}/task").iterdir(), key=lambda task: int(task.name))
        return [(os.sched_getaffinity(int(task.name)), priority(int(task.name))) for task in tasks]

    program = Container(
        resources={"limits": {"cpu": "2", "memory": "128Mi", "hugepages-2Mi": "32Mi"}},
        command=("chroot", "/host", PUPPET, "huge 32", "tick lcore-1", "tick lcore-2"),
        extra={"volumeMounts": [{"name": "host", "mountPath": "/host", "readOnly": True}],
               "securityContext": {"capabilities": {"add": ["SYS_CHROOT"]}}})
    pod = Pod("huge", [program], extra={"volumes": [{"name": "host", "hostPath": {"path": "/"}}]},
              annotations={"cpu-shared.crio.io/main": "enable", "mems.cpuwarden": "local",
                           "thread.cpuwarden/main": "lcore-*=own,fifo:10; *=mixed"})
    agent.set_flags(*FLAGS[1:])
    with huge_pages(0, 16):
        node.restart_kubelet()
        node.run(pod)
        main = node.container(pod)
        node.wait_for("its threads", lambda: places() == [({1}, 0), ({5}, 10), ({4}, 10)])
        assert (nodes_allowed(main.pid), mib_by_node(main.pid, huge=True)) == ("1", {1: 32})
        agent.set_flags(*FLAGS[1:], "--log-level=info")
        output("systemctl", "daemon-reload")
        assert nodes_allowed(main.pid) == "1" and places() == [({1}, 0), ({5}, 10), ({4}, 10)]
        assert agent.violations() == 0
        assert agent.reasons(pod) == {"ExclusiveCPUsAssigned": "Normal"}
        node.delete(pod)
    node.restart_kubelet()
    agent.set_flags()
    agent.wait_for_cpus(*SETTLED)
