"""Kubelet's pod tree, in the orders and states that a real kubelet cannot be made to show."""
import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from intruders import frozen
from machine import (V2, allowed, cgroup_of, make_cgroup, mount, move, quota, read, remove_cgroup,
                     wait_for)
from pod_tree import Pod, write_kubelet_checkpoint

ALLOCATE = (*STRICT, "--allocator", "agent")


def wait_for_cpus(workload, cpu_list):
    wait_for(f"CPUs {cpu_list}", lambda: allowed(workload.pid) == cpu_list)


@pytest.fixture
def agent(agent_with):
    agent = agent_with(*ALLOCATE, *NO_SWEEP)
    yield agent
    agent.end_workloads()
    remove_cgroup(agent.root / "kubepods")
    remove_cgroup(agent.root.with_suffix(".slice"))


@pytest.mark.smoke
@pytest.mark.parametrize("systemd", [False, True])
def test_containers_are_placed_as_they_appear(agent, systemd):
    web = Pod(agent, "web", "burstable", systemd).start("main", 2000)
    wait_for_cpus(web, "2-7")
    db = Pod(agent, "db", systemd=systemd)
    pause, main = db.start("POD"), db.start("main", 2000)
    wait_for_cpus(main, "2-3")
    assert allowed(pause.pid) == allowed(web.pid) == "4-7"
    wait_for("the quota to be lifted", lambda: quota(main.cgroup) is None)
    assert quota(web.cgroup) == 200000
    assert agent.counter("placement_delay_seconds_count") == 3

    pause.kill()
    main.kill()
    db.delete()
    wait_for_cpus(web, "2-7")
    assert not agent.violations()


def test_replacement_keeps_the_cpus_though_the_old_one_is_removed_late(agent):
    pod = Pod(agent, "db")
    old = pod.start("main", 2000)
    wait_for_cpus(old, "2-3")
    old.kill()
    wait_for_cpus(Pod(agent, "between").start("main", 2000), "4-5")
    new = pod.start("main", 2000)
    wait_for_cpus(new, "2-3")
    remove_cgroup(old.cgroup)
    wait_for_cpus(Pod(agent, "after").start("main", 2000), "6-7")
    assert allowed(new.pid) == "2-3"


def test_unplaceable_and_unidentified_containers_share(agent):
    holder = Pod(agent, "holder")
    held = holder.start("main", 4000)
    wait_for_cpus(held, "4-7")
    late = Pod(agent, "late").start("main", 4000)
    unknown = Pod(agent, "unknown").start("main", 1000, bundle=False)
    for workload, limit in ((late, 400000), (unknown, 100000)):
        wait_for_cpus(workload, "2-3")
        assert quota(workload.cgroup) == limit
    assert agent.gauge('containers{placement="unplaced"}') == 1
    assert agent.gauge('containers{placement="unidentified"}') == 1
    assert agent.counter("cpu_manager_pinning_errors_total") == 1

    held.kill()
    holder.delete()
    wait_for_cpus(late, "4-7")


def test_lost_cgroup_events_cost_only_time(agent):
    with frozen(agent):
        noise = agent.root.joinpath(*["n" * 200] * 4)
        noise.parent.mkdir(parents=True)
        for _ in range(400):
            noise.mkdir()
            noise.rmdir()
        for _ in range(30):
            (agent.root / "n").mkdir()
            (agent.root / "n").rmdir()
        main = Pod(agent, "unseen").start("main", 2000)
    wait_for_cpus(main, "2-3")
    assert agent.counter('events_dropped_total{source="cgroups"}') > 0


@pytest.mark.slow
def test_child_that_is_born_while_its_container_is_found_has_not_escaped(agent):
    for number in range(10):
        with frozen(agent):
            main = Pod(agent, f"forker-{number}", "burstable").start("main", 100, command=("fork",))
        wait_for_cpus(main, "2-7")
        main.kill()
    assert agent.counter('violations_total{kind="escape"}') == 0


def test_changeover_from_kubelets_static_policy_moves_nothing(own_agent):
    agent = own_agent
    newer, older = Pod(agent, "newer"), Pod(agent, "older")
    first, second = older.start("main", 2000), newer.start("main", 2000)
    pinned = Pod(agent, "pinned")
    main = pinned.start("main", 2000, cpuset="2,7")
    write_kubelet_checkpoint(agent, "static", "3-6", {pinned.uid: {"main": "2,7"}})
    declined = agent.cli("agent", *ALLOCATE)
    assert declined.returncode == 1 and "two allocators would fight" in declined.stderr
    assert allowed(first.pid) == "0-7"

    write_kubelet_checkpoint(agent, "none")
    agent.start(*ALLOCATE)
    assert [allowed(each.pid) for each in (main, first, second)] == ["2,7", "4-5", "3,6"]

    write_kubelet_checkpoint(agent, "static", "2-7")
    process, agent.process = agent.process, None
    assert process.wait(30) == 1
    assert "will allocate no more" in agent.log


def test_from_a_pods_namespaces_with_a_device_in_the_spec(own_agent):
    agent = own_agent
    write_kubelet_checkpoint(agent, "none")
    home = make_cgroup(agent.root / "agents-pod")
    options = "-t cgroup2" if V2 else "-t cgroup -o cpuset"
    # No device of the guest's that has a device node is on NUMA node 1.
    (agent.home / "node").write_text("1")
    remount = (f"mount --bind {agent.home}/node /sys/class/nvme/nvme0/numa_node && "
               f'umount -l {mount()} && mount {options} none {mount()} && exec "$@"')
    agent.start(*ALLOCATE, *NO_SWEEP, "--topology-manager-policy", "single-numa-node", wrapper=[
        "sh", "-c", f'echo $$ >{home}/cgroup.procs && exec "$@"', "sh",
        "unshare", "--cgroup", "--mount", "sh", "-c", remount, "sh"])

    main = Pod(agent, "db").start("main", 2000, device="/dev/nvme0")
    wait_for_cpus(main, "4-5")
    assert agent.container("main")["cgroup"] == str(main.cgroup)

    agent.wait_for_record(main)
    move(main.pid, mount())
    agent.wait_for_repair("escape")
    assert cgroup_of(main.pid) == main.cgroup
    assert "cannot work" in agent.cli("run", "--", "true").stderr


def test_auto_follows_a_static_kubelet(own_agent):
    agent = own_agent
    web = Pod(agent, "web", "burstable").start("main", cpuset="2-7")
    write_kubelet_checkpoint(agent, "static", "2-7")
    agent.start(*STRICT, *NO_SWEEP)
    db = Pod(agent, "db")
    write_kubelet_checkpoint(agent, "static", "2-5", {db.uid: {"main": "6-7"}})
    wait_for_cpus(web, "2-5")
    main = db.start("main", 2000, cpuset="6-7")
    wait_for("it to be tracked", lambda: agent.gauge('containers{placement="exclusive"}'))
    (main.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift")
    assert allowed(main.pid) == "6-7"

    # Kubelet is quicker than the agent with its next change.
    with frozen(agent):
        write_kubelet_checkpoint(agent, "static", "2-3", {db.uid: {"main": "6-7", "more": "4-5"}})
        (web.cgroup / "cpuset.cpus").write_text("2-3")
    wait_for("the agent to catch up", lambda: agent.status()["shared"] == "2-3")
    assert allowed(web.pid) == "2-3"
    assert agent.violations() == {"drift": 1}


def test_follower_holds_a_former_kubelets_decisions_only_while_their_pods_last(own_agent):
    agent = own_agent
    db, web = Pod(agent, "db"), Pod(agent, "web", "burstable").start("main", cpuset="2-5")
    main = db.start("main", 2000, cpuset="6-7")
    write_kubelet_checkpoint(agent, "static", "2-5", {db.uid: {"main": "6-7"}})
    agent.start(*STRICT, *NO_SWEEP)
    write_kubelet_checkpoint(agent, "none")
    wait_for("it to hold them", lambda: agent.status()["holding"])
    assert (allowed(main.pid), allowed(web.pid)) == ("6-7", "2-5")
    main.kill()
    db.delete()
    wait_for_cpus(web, "2-7")


def test_follower_that_cannot_read_kubelets_checkpoint_writes_nothing(own_agent):
    agent = own_agent
    web = Pod(agent, "web", "burstable").start("main", cpuset="2-7")
    write_kubelet_checkpoint(agent, "static", "2-7")
    agent.start(*STRICT, *FAST_SWEEP)
    (agent.home / "cpu_manager_state").write_text('{"version": 5}')
    agent.wait_for_log("an unknown form .*; writing nothing")

    # Kubelet goes on, and gives a new pod its CPUs.
    (web.cgroup / "cpuset.cpus").write_text("2-5")
    db = Pod(agent, "db")
    main = db.start("main", 2000, cpuset="6-7")
    wait_for("it to be tracked", lambda: len(agent.status()["containers"]) == 2)
    agent.wait_for_sweeps()
    assert (allowed(web.pid), allowed(main.pid), quota(main.cgroup)) == ("2-5", "6-7", 200000)
    assert (agent.status()["mode"], agent.violations()) == ("observing", {})

    write_kubelet_checkpoint(agent, "static", "2-5", {db.uid: {"main": "6-7"}})
    wait_for("its quota to be lifted", lambda: quota(main.cgroup) is None)
    (main.cgroup / "cpuset.cpus").write_text("0-7")
    agent.wait_for_repair("drift")
    assert (allowed(main.pid), agent.violations()) == ("6-7", {"drift": 1})


def test_auto_only_observes_any_other_kubelet(own_agent):
    agent = own_agent
    main = Pod(agent, "db").start("main", 2000)
    before = read(main.cgroup / "cpuset.cpus")
    write_kubelet_checkpoint(agent, "none")
    agent.start(*STRICT, *FAST_SWEEP)
    agent.wait_for_sweeps()
    assert (read(main.cgroup / "cpuset.cpus"), quota(main.cgroup)) == (before, 200000)
    assert not agent.violations(), "nobody was going to pin it"
    metrics = agent.metrics()
    assert not [name for name in metrics if 'pod="db"' in name and "sharer" not in name]
    assert (metrics['pool_cpus{pool="exclusive"}'], metrics['containers{placement="exclusive"}'],
            metrics["cpu_manager_exclusive_cpu_allocation_count"]) == (0, 0, 0)
    (main.cgroup / "cpuset.cpus").write_text("2")
    agent.wait_for_log("drift: default/db/main: .*not 2-3 .*; not repaired: would write")
    assert (agent.violations(), agent.gauge("cpuset_writes_total")) == ({"drift": 1}, 0)
    assert not agent.tree.exists()
