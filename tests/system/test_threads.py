"""Rules for threads, the spreading of threads, and threads that have bound themselves."""
import os
import signal

import pytest
from agent import NO_SWEEP, RESERVED, STRICT
from intruders import events, frozen
from machine import V2, allowed, cpus, make_cgroup, threads, wait_for
from pinning import BATCH, notes, pin
from pod_tree import Pod
from puppets import condition, last_cpu, priority, run, start_in, wait_for_places

pytestmark = pytest.mark.slow

POLLERS = ("--thread", "rx-*=own,fifo:80", "--thread", "*=rest")


def placed(agent, name="g"):
    return condition(agent.container(name), "Placed")


@pytest.mark.core
def test_rules_follow_threads_that_are_born_renamed_and_end(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-7", "--name", "g", "--user", "nobody", *POLLERS)
    first, second, log = g("tick rx-0"), g("tick rx-1"), g("sleep log")
    wait_for_places({first: "7", second: "5", log: "4,6", g.pid: "4,6"})
    wait_for("the priorities", lambda: [*map(priority, (first, second, log))] == [80, 80, 0])
    assert placed(agent)["status"] is True

    g(f"rename {log} rx-2")
    g(f"rename {first} stats")
    wait_for_places({log: "6", second: "5", first: "4,7", g.pid: "4,7"})
    assert (priority(first), priority(log)) == (0, 80)

    third, fourth = g("tick rx-3"), g("tick rx-4")
    wait_for_places({third: "7", fourth: "4", g.pid: "4"})
    assert priority(fourth) == 0 and placed(agent) == {
        "type": "Placed", "status": False, "message": "4 of its threads need a CPU each, and only "
        "3 can have one, since its other rules need CPUs too; change its rules, or give it 5 CPUs"}
    g(f"end {second}")
    wait_for_places({fourth: "5"})
    wait_for("Placed", lambda: placed(agent)["status"])
    assert agent.violations() == {}


@pytest.mark.once
def test_start_under_a_rule_is_no_drift(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-5", "--thread", "*=own")
    wait_for_places({g.pid: "5", g("tick second"): "4"})
    assert agent.violations() == {}


@pytest.mark.core
def test_thread_that_someone_moves_is_repaired_and_counts_once(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-7", "--name", "g", *POLLERS)
    poller, other = g("tick rx-0"), g("tick log")
    wait_for_places({poller: "7", other: "4-6"})

    for count, harm in enumerate((
            lambda: os.sched_setaffinity(poller, {4}),
            lambda: os.sched_setaffinity(poller, {6, 7}),
            lambda: os.sched_setaffinity(other, {7}),
            lambda: os.sched_setscheduler(poller, os.SCHED_OTHER, os.sched_param(0)),
            # Before Linux 6.2 this resets every thread's affinity, and so does its repair.
            lambda: (g.cgroup / "cpuset.cpus").write_text("5-7")), 1):
        harm()
        agent.wait_for_repair("drift", count)
        wait_for_places({poller: "7", other: "4-6"})
        assert priority(poller) == 80 and agent.violations() == {"drift": count}
    assert f"thread {poller} (rx-0) could run on CPUs 4, not 7" in agent.log
    assert f"thread {poller} (rx-0) had lost the priority 80" in agent.log


@pytest.mark.once
def test_paused_agent_only_reports_a_moved_thread(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-7", "--name", "g", *POLLERS)
    poller = g("tick rx-0")
    wait_for_places({poller: "7"})
    agent.cli("pause")
    try:
        os.sched_setaffinity(poller, {4, 5})
        late = g("tick rx-1")
        wait_for("the report", lambda: agent.violations() == {"drift": 1})
        assert (allowed(poller), allowed(late), placed(agent)["status"]) == ("4-5", "4-6", False)
    finally:
        agent.cli("resume")
    wait_for_places({poller: "7", late: "5"})
    assert agent.violations() == agent.repairs() == {"drift": 1}


@pytest.mark.core
def test_next_agent_moves_no_poller_and_uninstall_puts_all_back(own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-7", "--name", "g", *POLLERS)
    older, poller = g("tick later"), g("tick rx-0")
    wait_for_places({poller: "7"})
    agent.stop(signal.SIGKILL)
    g(f"rename {older} rx-1")
    agent.start()
    wait_for_places({poller: "7", older: "5", g.pid: "4,6"})
    assert agent.violations() == {}

    agent.stop()
    g(f"rename {poller} stats")
    assert agent.cli("uninstall").returncode == 0
    assert {(allowed(tid), priority(tid)) for tid in threads(g.pid)} == {("0-7", 0)}


@pytest.mark.once
def test_pin_takes_rules_for_running_threads_changes_them_and_ends(batch, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP, "--mixed-cpus", "1")
    g = start_in(agent, make_cgroup(BATCH / "feed"))
    poller, log, free = g("sleep rx-0"), g("sleep log"), g("sleep own choice")
    assert pin(agent, "feed", "--cpuset", "4-6", "--cpu-shared", "--thread",
               "rx-*=own,fifo:10; log=mixed; own*=any; *=4") == "4-6"
    wait_for_places({poller: "6", log: "1", free: "1,4-6", g.pid: "4"})
    wait_for("its priority", lambda: priority(poller) == 10)

    pin(agent, "feed", "--cpuset", "4-6", "--thread", "log=own")
    wait_for_places({poller: "4-6", log: "6", g.pid: "4-6"})
    assert priority(poller) == 0 and agent.violations() == {}
    assert agent.cli("unpin", "cgroup/batch/feed").returncode == 0
    assert {allowed(tid) for tid in threads(g.pid)} == {"0-7"} and notes() == []


@pytest.mark.core
def test_threads_get_their_own_affinity_and_policy_back(batch, own_agent):
    def state(tid):
        return allowed(tid), os.sched_getscheduler(tid), priority(tid)

    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    g = start_in(agent, make_cgroup(BATCH / "feed"))
    poller, renamed, log = g("sleep rx-0"), g("sleep rx-1"), g("sleep log")
    pin(agent, "feed", "--cpuset", "4-7")
    os.sched_setaffinity(poller, {4, 5})
    os.sched_setaffinity(log, {6, 7})
    os.sched_setscheduler(poller, os.SCHED_RR, os.sched_param(7))
    os.sched_setscheduler(renamed, os.SCHED_BATCH, os.sched_param(0))
    before = {tid: state(tid) for tid in threads(g.pid)}

    pin(agent, "feed", "--cpuset", "4-7", *POLLERS)
    wait_for("the priorities", lambda: priority(poller) == priority(renamed) == 80)
    wait_for_places({log: "4,6"})
    agent.stop(signal.SIGKILL)
    g(f"rename {renamed} stats")
    agent.start()
    wait_for("its policy", lambda: os.sched_getscheduler(renamed) == os.SCHED_BATCH)
    pin(agent, "feed", "--cpuset", "4-7")
    wait_for("all to be as it was", lambda: {tid: state(tid) for tid in before} == before)
    assert agent.cli("unpin", "cgroup/batch/feed").returncode == 0 and notes() == []


@pytest.mark.once
def test_refused_rule_of_a_file_is_named_by_check_and_by_status(batch, own_agent):
    file = own_agent.home / "feed.yaml"
    file.write_text("target: cgroup/batch/feed\ncpus: 2\nthread: rx-*=own,fifo:90\n")
    start_in(own_agent, make_cgroup(BATCH / "feed"))
    refusal = ("cgroup/batch/feed: thread cannot be done: the rule for 'rx-*' asks for the "
               "priority 90, and the agent's --max-thread-priority is 80")

    def checked(*flags):
        return own_agent.cli("check", *RESERVED, "--workloads", str(file), *flags).stdout

    assert refusal in checked()
    assert "cannot be done" not in checked("--max-thread-priority", "90")
    agent = own_agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file))
    assert refusal in agent.cli("status").stdout.partition("\nPolicy")[0]


@pytest.mark.once
def test_priority_is_bounded_and_cannot_starve_the_agent(own_agent, plug):
    agent = own_agent.start("--reserved-cpus", "0", "--max-thread-priority", "90", *NO_SWEEP)
    refused = agent.cli("run", "--cpus", "1", "--thread", "a=own,fifo:91", "--", "true")
    assert refused.returncode == 125 and "--max-thread-priority" in refused.stderr

    g = run(agent, "--cpuset", "7", "--name", "g", "--thread", "rx-*=own,fifo:90")
    poller = g("tick rx-0")
    wait_for("its priority", lambda: priority(poller) == 90)
    [loop] = [tid for tid, name in threads(agent.process.pid).items() if name == "cpuwarden-loop"]
    wait_for("the loop to outrank it", lambda: priority(loop) == 91)
    plug([7], False)
    wait_for("it to be ordinary on others' CPUs", lambda: priority(poller) == 0)
    plug([7], True)
    wait_for("its priority again", lambda: (allowed(poller), priority(poller)) == ("7", 90))


@pytest.mark.core
@pytest.mark.parametrize("rules", [(), ("--thread", "rx-*=own")], ids=["bound", "rules"])
def test_threads_keep_a_cpu_each_when_the_owners_cpus_change(own_agent, plug, rules):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    g = run(agent, "--cpus", "2", "--name", "g", *rules)
    first, second = g("tick rx-0"), g("tick rx-1")
    if not rules:
        os.sched_setaffinity(first, {3})
        os.sched_setaffinity(second, {2})
    wait_for_places({first: "3", second: "2"})

    assert agent.cli("resize", "g", "--cpus", "3").returncode == 0
    [gained] = cpus(agent.container("g")["cpus"]) - {2, 3}
    wait_for_places({first: "3", second: "2", g.pid: agent.container("g")["cpus"]})
    plug([3], False)
    wait_for("a CPU in its place", lambda: allowed(first).isdigit() and allowed(first) != "2")
    assert allowed(second) == "2" and cpus(allowed(g.pid)) >= {2, gained, int(allowed(first))}
    # On v1 the kernel lets a thread that has lost its only CPU run on any, which is a real stray.
    assert agent.violations().keys() <= (set() if V2 else {"reserved_cpu", "foreign_cpu"})


@pytest.mark.once
def test_cpuset_cut_down_to_one_cpu_binds_no_thread(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-5", "--name", "g")
    g("spin worker")
    agent.cli("pause")
    (g.cgroup / "cpuset.cpus").write_text("4")
    g("tick late")
    agent.cli("resume")
    agent.wait_for_repair("drift")
    g("sleep last")
    assert {allowed(tid) for tid in threads(g.pid)} == {"4-5"}


@pytest.mark.once
def test_storm_of_threads_and_lost_events_leave_the_rules_in_force(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-7", "--name", "g", *POLLERS)
    poller, doomed = g("tick rx-0"), g("tick rx-1")
    wait_for_places({poller: "7", doomed: "5"})
    with frozen(agent):
        g("churn 1000")
        g(f"end {doomed}")
        late = g("sleep rx-2")
    wait_for("its CPU", lambda: allowed(late).isdigit() and placed(agent)["status"])
    assert allowed(poller) == "7" and len(cpus(allowed(g.pid))) == 2
    assert agent.violations() == {}


@pytest.mark.latest
def test_busy_threads_are_spread_over_an_isolated_partition(own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    g = run(agent, "--cpuset", "4-6", "--name", "g", "--cpu-load-balancing", "disable")
    workers = [g("spin worker") for _ in range(3)]
    wait_for("a CPU each", lambda: sorted(map(last_cpu, workers)) == [4, 5, 6])
    wait_for_places(dict.fromkeys(workers, "4-6"))
    assert agent.container("g")["partition"] == "isolated" and agent.violations() == {}


@pytest.mark.once
def test_pods_rules_come_from_its_annotation_and_a_bad_one_changes_nothing(own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP, "--allocator", "agent",
                            "--tuning-namespaces", "telco")
    rules = {"thread.cpuwarden/main": "none=own\n*=own,fifo:5\n"}
    good = Pod(agent, "good", namespace="telco", annotations=rules).start("main", 2000)
    wait_for("its rule", lambda: (allowed(good.pid), priority(good.pid)) == ("3", 5))
    bad = Pod(agent, "bad", namespace="telco",
              annotations={"thread.cpuwarden": "*=own; x=near"}).start("other", 2000)
    refusal = wait_for("the refusal", lambda: [each["message"] for each in events(agent)
                                               if each["kind"] == "tuning_refusal"])
    assert "'x=near': its place must be own, rest" in refusal[0] and allowed(bad.pid) == "4-5"


@pytest.mark.once
def test_bad_rule_gets_its_line_and_changes_nothing(batch, own_agent):
    file = own_agent.home / "feed.yaml"
    file.write_text("target: cgroup/batch/feed\ncpus: 2\nthread:\n  - rx-*=own\n")
    g = start_in(own_agent, make_cgroup(BATCH / "feed"))
    poller = g("sleep rx-0")
    agent = own_agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file))
    wait_for_places({poller: "3"})
    file.write_text(file.read_text() + "  - log=rest,rr:3\n")
    result = agent.cli("reload")
    assert result.returncode and f"{file}:5: thread cannot be 'log=rest,rr:3'" in result.stderr
    assert allowed(poller) == "3" and placed(agent, "batch/feed")["status"] is True
