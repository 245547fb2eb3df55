"""Each cause of a stall is planted, and named by the agent that comes after."""
import json
import mmap
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT
from churn import ask
from hindrances import full_disk, stuck_disk
from intruders import Hog, events, frozen, wait_for_event
from machine import V2, allowed, read, threads, twin, wait_for
from stalls import KERNEL, loss, planted, run_in, setting, waited, why

pytestmark = [pytest.mark.usefixtures("housekeeping"), pytest.mark.slow]

# A sleeper that is moved while its dequeue is delayed looks as if it had been queued since.
NAP_AND_MOVE = """
import os, random, time
until, nappers = time.monotonic() + 5, []
for _ in range(4):
    nappers.append(os.fork())
    while not nappers[-1] and time.monotonic() < until:
        busy_until = time.monotonic() + random.uniform(0, 0.01)
        while time.monotonic() < busy_until:
            pass
        time.sleep(random.uniform(0, 0.04))
    if not nappers[-1]:
        os._exit(0)
while time.monotonic() < until:
    os.sched_setaffinity(random.choice(nappers), {random.choice((2, 3))})
    time.sleep(0.002)
for napper in nappers:
    os.waitpid(napper, 0)
"""


@pytest.fixture
def agent(agent_with):
    return agent_with(*STRICT, *NO_SWEEP)


@pytest.mark.core
def test_a_helper_on_its_pollers_cpu(agent):
    g = agent.run("--cpus", "2", "--name", "crowded", mode="spin", threads=2)
    poller, helper = sorted(threads(g.pid))
    with planted(agent, "crowded", poller) as answer:
        for tid in (poller, helper):
            os.sched_setaffinity(tid, {2})
        Hog(helper).wait_until_it_has_run(1.5)
    assert answer["losses"][0]["kind"] == "own_threads"
    assert answer["seconds"]["own_threads"] == pytest.approx(answer["waited"], rel=0.1)
    longest = answer["losses"][0]["longest"][0]
    assert {longest["thread"], longest["waiter_thread"]} == {poller, helper}
    assert answer["seconds"]["throttled"] == 0
    if read(Path("/proc/stat")).split()[8] == "0":  # under KVM some time may be stolen
        assert answer["seconds"]["hypervisor"] is None
    assert [each["cpus"] for each in answer["owners"] if "crowded" in each["name"]][0] == "2-3"


@pytest.mark.core
@pytest.mark.skipif(KERNEL >= (6, 12), reason="this kernel throttles no real-time thread")
def test_real_time_throttling(agent):
    g = agent.run("--cpus", "1", "--name", "fifo", mode="spin")
    with setting("/proc/sys/kernel/sched_rt_runtime_us", "700000"):
        with planted(agent, "fifo", g.pid) as answer:
            os.sched_setscheduler(g.pid, os.SCHED_FIFO, os.sched_param(1))
            Hog(g.pid).wait_until_it_has_run(2.5)
    assert answer["losses"][0]["kind"] == "real_time_limit"
    assert answer["seconds"]["throttled"] == pytest.approx(answer["waited"], rel=0.1)
    assert answer["losses"][0]["longest"][0]["waiter_thread"] == g.pid
    assert answer["longest_stall_seconds"] > 0.2


def test_a_quota_above_it(agent):
    g = agent.run("--cpus", "1", "--name", "capped", mode="spin")
    limit = twin(agent.root, "cpu") / ("cpu.max" if V2 else "cpu.cfs_quota_us")
    with planted(agent, "capped", g.pid) as answer, setting(limit, "40000"):
        Hog(g.pid).wait_until_it_has_run(0.8)
    assert answer["losses"][0]["kind"] == "quota"
    assert answer["seconds"]["throttled"] == pytest.approx(answer["waited"], rel=0.1)
    assert answer["seconds"]["own_threads"] == 0
    Hog(g.pid).wait_until_it_has_run(0.5)
    assert why(agent, "capped")["seconds"]["throttled"] == answer["seconds"]["throttled"]
    assert ("no CPU quota now" in answer["losses"][0]["cure"]) == V2


@pytest.mark.once
def test_no_quota_is_named_where_there_is_none(agent):
    g = agent.run("--cpus", "2", "--name", "napping")
    run_in(g.cgroup, sys.executable, "-c", NAP_AND_MOVE)
    seconds = why(agent, "napping")["seconds"]
    assert seconds["throttled"] == 0 and seconds["own_threads"] > 0


@pytest.mark.once
def test_another_container(agent):
    s = agent.run("--cpus", "900m", "--name", "noisy", mode="spin")
    g = agent.run("--cpus", "2", "--name", "quiet", mode="spin")
    os.sched_setaffinity(g.pid, {2})
    with planted(agent, "quiet", g.pid) as answer:
        with frozen(agent):
            (s.cgroup / "cpuset.cpus").write_text("2")
            Hog(s.pid).wait_until_it_has_run(1)
        agent.wait_for_repair("drift")
    assert answer["losses"][0]["longest"][0]["container"] == "host/noisy/noisy"
    assert answer["seconds"]["container"] == pytest.approx(answer["waited"], rel=0.1)
    assert answer["seconds"]["own_threads"] == 0
    drift = next(each for each in answer["events"] if each["kind"] == "drift")
    assert drift["writer"]["pid"] == os.getpid()


@pytest.mark.once
def test_a_kernel_thread(agent):
    g = agent.run("--cpus", "1", "--name", "merged", mode="spin")
    ksmd = int(subprocess.check_output(["pgrep", "-x", "ksmd"]))
    with mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE) as memory:
        memory.write(os.urandom(len(memory)))
        memory.madvise(mmap.MADV_MERGEABLE)
        os.sched_setaffinity(ksmd, {int(allowed(g.pid))})
        with (planted(agent, "merged", g.pid) as answer,
              setting("/sys/kernel/mm/ksm/sleep_millisecs", "0"),
              setting("/sys/kernel/mm/ksm/run", "1")):
            Hog(ksmd).wait_until_it_has_run(0.7)
    os.sched_setaffinity(ksmd, range(8))
    assert answer["losses"][0]["longest"][0]["command"] == "ksmd"
    assert answer["seconds"]["kernel"] == pytest.approx(answer["waited"], rel=0.1)


@pytest.mark.once
def test_the_tick_and_interrupts_from_other_cpus(agent):
    g = agent.run("--cpus", "2", "--name", "flushed", mode="unmap", threads=2)
    for tid, cpu in zip(sorted(threads(g.pid)), (2, 3)):
        os.sched_setaffinity(tid, {cpu})
    with planted(agent, "flushed", g.pid) as answer:
        Hog(g.pid).wait_until_it_has_run(1.5)
    assert loss(answer, "ipis")["seconds"] > 0.01 and loss(answer, "tick")["seconds"] > 0
    assert answer["seconds"]["interrupts"] == pytest.approx(
        sum(each["seconds"] for each in answer["losses"] if each["cause"] == "interrupts"))


@pytest.mark.once
def test_the_hypervisor(own_agent):
    """An emulator steals nothing, so a file stands in for /proc/stat."""
    stat = own_agent.home / "stat"

    def steal(*ticks):
        stat.write_text("".join(f"cpu{cpu} 9 0 9 99 0 0 0 {count} 0 0\n"
                                for cpu, count in enumerate(ticks)))

    steal(0, 0, 0, 0, 0)
    subprocess.run(["mount", "--bind", stat, "/proc/stat"], check=True)
    try:
        agent = own_agent.start(*STRICT, *NO_SWEEP)
        g = agent.run("--cpus", "2", "--name", "guest")
        assert why(agent, "guest")["seconds"]["hypervisor"] is None
        with planted(agent, "guest", g.pid) as answer, frozen(agent):
            steal(900, 0, 120, 30, 900)
    finally:
        subprocess.run(["umount", "-l", "/proc/stat"], check=True)
    assert answer["losses"][0]["kind"] == "hypervisor"
    assert answer["seconds"]["hypervisor"] == pytest.approx(1.5)


@pytest.mark.smoke
def test_one_stall_by_the_host_is_told_after_a_crash(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--stall-threshold", "20ms")
    g = agent.run("--cpus", "1", "--pod", "shop", "--name", "db", mode="spin")
    cpu = int(allowed(g.pid))
    labels = '{namespace="host",pod="shop",container="db"'
    then = datetime.now(UTC).strftime("%H:%M:%S")
    before = waited(g.pid)
    with Hog.start(cpu=cpu) as hog:
        os.sched_setscheduler(hog.pid, os.SCHED_FIFO, os.sched_param(1))
        hog.wait_until_it_has_run(0.3)
    wait_for("the stall", lambda: agent.gauge(f"longest_stall_seconds{labels}}}") > 0.25)
    stalled = waited(g.pid) - before
    metrics = agent.metrics()
    assert metrics[f'stall_seconds_bucket{labels},le="0.1"}}'] < metrics[
        f"stall_seconds_count{labels}}}"]
    assert metrics[f'lost_seconds_total{labels},cause="host"}}'] == pytest.approx(stalled, rel=0.1)
    agent.wait_for_log(r"intrusion: .* \(at \d{4}-.*Z\)")
    assert all(each["duration_seconds"] >= 0.02
               for each in events(agent) if each["kind"] == "intrusion")
    [losses] = agent.state.glob("history/v1/losses-*")
    wait_for("its record", lambda: max(
        json.loads(line).get("longest", 0) for line in losses.open()) > 250000)

    agent.stop(signal.SIGKILL)
    with losses.open("a") as file:
        file.write('{"until":17')
    alone = agent.cli("why", "shop/db", "--at", then)
    assert f"on CPU {cpu}: thread {hog.pid} (workload)" in alone.stdout
    assert "--shield host" in alone.stdout and "no agent answers" in alone.stderr
    assert "damaged, and left out: 1" in alone.stderr

    agent.start()
    sibling = cpu ^ 1
    with Hog.start(cpu=sibling) as neighbour:
        why(agent, "db")
        busy = neighbour.wait_until_it_has_run(0.5)
        answer = why(agent, "db")
    # An emulated tick can outweigh the stall.
    worst = next(each for each in answer["losses"] if each["cause"] != "interrupts")
    assert (worst["cause"], worst["longest"][0]["thread"]) == ("host", hog.pid)
    assert answer["sibling_busy_seconds"] > 0.9 * busy
    assert "host/shop/db" in agent.cli("why", "web").stderr


@pytest.mark.once
def test_events_of_earlier_agents_are_shown_once_and_can_be_chosen(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--stall-threshold", "10s")

    def sabotage(workload, name):
        (workload.cgroup / "cpuset.cpus").write_text("0-7")
        wait_for_event(agent, "drift", name)

    def shown(*flags):
        lines = agent.cli("events", "-o", "json", *flags).stdout.splitlines()
        return [f"{each['kind']} {each['container']['name']}" for each in map(json.loads, lines)]

    a = agent.run("--cpus", "2", "--name", "a")
    sabotage(a, "a")
    began = time.monotonic()
    agent.stop()
    assert shown() == ["placement a", "drift a"]
    agent.start()
    sabotage(agent.run("--cpus", "2", "--name", "b"), "b")
    assert shown("--since", f"{time.monotonic() - began:.3f}s") == ["placement b", "drift b"]
    assert shown() == ["placement a", "drift a", "placement b", "drift b"]
    assert shown("--last", "3") == ["drift a", "placement b", "drift b"]
    assert shown("--workload", "a", "--last", "1") == ["drift a"]

    agent.end_workloads()
    agent.stop()
    assert agent.cli("uninstall").returncode == 0 and not agent.state.exists()


@pytest.mark.once
def test_questions_take_no_room_and_are_answered_until_now(own_agent):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    began = time.monotonic()
    agent.run("--cpus", "1", "--name", "polled")
    for _ in range(300):
        ask(agent.socket[1], {"command": "history", "settle": True})
    answer = why(agent, "polled")
    assert [each["until"] for each in answer["owners"]] == [answer["until"]]
    records = sum(len(read(file).splitlines()) for file in agent.state.glob("history/v1/losses-*"))
    assert records <= 60 + (time.monotonic() - began) / 3


@contextmanager
def clock_set_by(seconds):
    def step(by):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + by)

    step(seconds)
    try:
        yield
    finally:
        step(-seconds)


@pytest.mark.once
@pytest.mark.parametrize("step", [-3, -600, 7200])
def test_setting_the_clock_hides_nothing_and_doubles_nothing(own_agent, step):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    began = time.monotonic()
    g = agent.run("--cpus", "1", "--name", "stepped")
    with Hog.start(cpu=int(allowed(g.pid))) as hog:
        hog.wait_until_it_has_run(2)
        with clock_set_by(step):
            hog.wait_until_it_has_run(2)
            assert why(agent, "stepped", "--since", "3s")["seconds"]["host"] < 3 * 1.1
            ran = hog.stop() - hog.runtime_elsewhere
            answers = [why(agent, "stepped")]
            agent.stop()
            answers.append(why(agent, "stepped"))
            age = time.monotonic() - began
            recent = agent.cli("events", "--since", f"{age + 60:.0f}s")
    for answer in answers:
        assert answer["seconds"]["host"] == pytest.approx(ran, rel=0.1)
        [owner] = answer["owners"]
        had = datetime.fromisoformat(owner["until"]) - datetime.fromisoformat(owner["from"])
        assert ran < had.total_seconds() < age
        assert answer["events"][0]["kind"] == "placement"
    assert "placement" in recent.stdout and f"by {abs(step)} s" in recent.stderr


@pytest.mark.once
def test_a_full_or_stuck_disk_holds_nothing_up(own_agent):
    data = own_agent.home / "data"
    data.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", data], check=True)
    try:
        with full_disk(data, left=512 * 1024):
            agent = own_agent.start(*STRICT, *NO_SWEEP, "--data-dir", str(data))
            g = agent.run("--cpus", "2", "--name", "db")
            agent.wait_for_log("cannot write the history in .*: No space left on device")
            assert "cannot write its history" in agent.cli("why", "db").stderr
            assert events(agent)[0]["kind"] == "placement"
            assert agent.gauge('events_dropped_total{source="history"}') >= 1
        assert why(agent, "db")["containers"] == ["host/db/db"]

        with stuck_disk(data / "history/v1") as waiting:
            for count in (1, 2):
                (g.cgroup / "cpuset.cpus").write_text("0-7")
                agent.wait_for_repair("drift", count)
                assert select.select([waiting], [], [], 60)[0]
            assert agent.run("--cpus", "2", "--name", "next").first_cpus == {4, 5}
        why(agent, "db")  # waits for the writer
        agent.restart()
        assert [each["kind"] for each in events(agent)].count("drift") == 2
    finally:
        subprocess.run(["umount", "-l", data], check=True)


@pytest.mark.once
def test_audit_sees_what_the_shields_change(own_agent, no_shared_agent):
    def findings():
        report = json.loads(own_agent.cli("audit", "-o", "json").stdout)
        assert report["cpus"] == "2-3" and not report["fit"]
        return {each["name"]: each["message"] for each in report["checks"] if each["cure"]}

    own_agent.start(*STRICT).run("--cpus", "2")
    assert {"tick", "rcu", "interrupts", "workqueues", "shields"} <= set(findings())
    assert "smt" not in findings()
    own_agent.restart(*STRICT, "--shield", "host,irq")
    wait_for("the shields", lambda: not {"workqueues", "shields"} & set(findings()))
