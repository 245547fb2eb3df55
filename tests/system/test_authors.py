"""The agent that comes after names the author of each planted loss, and its cure ends the loss."""
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT, start_workload
from intruders import Hog
from machine import (V2, WORKLOAD, allowed, make_cgroup, mount, move, read, remove_cgroup, threads,
                     wait_for)
from stalls import (KERNEL, count_during, freeze, loss, planted, run_in, setting, sources, waited,
                    why)

pytestmark = [pytest.mark.usefixtures("housekeeping"), pytest.mark.slow]
needs_senders = pytest.mark.skipif(KERNEL < (6, 5), reason="this kernel names no IPI's sender")
needs_v2 = pytest.mark.skipif(not V2, reason="it sets limits of cgroup v2")

RTLA = Path("/usr/lib/modules/rtla/usr")
# Often enough to outweigh a stray IPI, which under emulation can take hundreds of microseconds.
STAMP_PACKETS = """
import socket, time
for _ in range(30):
    with socket.socket(type=socket.SOCK_DGRAM) as stamped:
        stamped.setsockopt(socket.SOL_SOCKET, 29, 1)  # SO_TIMESTAMP
        time.sleep(0.1)
    time.sleep(0.1)
"""
# Closing a TCP socket turns the key off at once, so no one else queues that work in between.
STAMP_WRITE_AND_STAMP = """
import socket, sys, time
def stamp():
    with socket.socket() as stamped:
        stamped.setsockopt(socket.SOL_SOCKET, 29, 1)  # SO_TIMESTAMP
        time.sleep(0.05)
    time.sleep(0.05)
stamp()
with open(sys.argv[1], "w") as file:
    file.write(sys.argv[2])
for _ in range(10):
    stamp()
"""
TOUCH_PAGES = """
import ctypes, mmap, time
ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)  # PR_SET_THP_DISABLE
memory = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE)
began = time.monotonic()
memory[::4096] = bytes(len(memory) // 4096)
print(time.monotonic() - began)
"""
TOUCH_LOCKED_PAGES = """
import ctypes, mmap
memory, zeros = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE), bytes(16384)
libc = ctypes.CDLL(None)
assert libc.mlockall(1) == 0  # MCL_CURRENT
libc.prctl(15, b"locked", 0, 0, 0)  # PR_SET_NAME
memory[::4096] = zeros
"""


@pytest.fixture
def agent(agent_with):
    return agent_with(*STRICT, *NO_SWEEP)


@pytest.fixture
def service():
    cgroup = make_cgroup(mount() / "system.slice/clock.service")
    yield cgroup
    remove_cgroup(cgroup.parent)


def limit(agent, controller, name):
    (mount() / "cgroup.subtree_control").write_text(f"+{controller}")
    return agent.root / f"{controller}.{name}"


@pytest.mark.core
def test_tlb_flushes_from_a_sibling_thread(agent):
    g = agent.run("--cpus", "2", "--name", "unmapping", mode="unmap", threads=2)
    poller, sibling = sorted(threads(g.pid))
    for tid, cpu in ((poller, 2), (sibling, 3)):
        os.sched_setaffinity(tid, {cpu})
    with planted(agent, "unmapping", poller) as answer:
        Hog(poller).wait_until_it_has_run(1)
    worst = loss(answer, "ipis")["sources"][0]
    assert worst["count"] > 100
    if KERNEL < (6, 5):
        assert (worst["workload"], worst["reason"]) == (None, "no_sender")
        return
    assert (worst["workload"], worst["command"], worst["function"]) == (
        "host/unmapping/unmapping", "workload", "flush_tlb_func")
    assert "flush_tlb_mm_range" in worst["stack"]
    assert "move that work to another process" in loss(answer, "ipis")["cure"]


@pytest.mark.once
@needs_senders
def test_another_process_may_unmap_without_harm(agent):
    unmapper = start_workload(WORKLOAD, "unmap", "2")
    try:
        freeze(unmapper.pid)
        g = agent.run("--cpus", "2", "--name", "apart", mode="spin")
        os.sched_setaffinity(g.pid, {2})
        move(unmapper.pid, g.cgroup)
        for tid in threads(unmapper.pid):
            os.sched_setaffinity(tid, {3})
        os.kill(unmapper.pid, signal.SIGCONT)
        Hog(g.pid).wait_until_it_has_run(1)
        answer = why(agent, "apart")
    finally:
        unmapper.kill()
    assert sources(answer, "faults", command="workload")[0]["count"] > 100
    assert not sources(answer, "ipis", function="flush_tlb_func", workload="host/apart/apart")


@pytest.mark.once
@needs_senders
def test_a_static_key_that_a_service_turns_on(agent, service):
    g = agent.run("--cpus", "1", "--name", "patched", mode="spin")
    with planted(agent, "patched", g.pid) as answer:
        run_in(service, sys.executable, "-c", STAMP_PACKETS)
    [source] = sources(answer, "ipis", workload="clock.service", function="do_sync_core")
    assert source["command"] == "python3" and source["count"] >= 10
    assert "Stop clock.service" in loss(answer, "ipis")["cure"]
    assert count_during(lambda: Hog(g.pid).wait_until_it_has_run(0.3), agent, "patched", "ipis",
                        workload="clock.service") == 0


@pytest.mark.once
@needs_senders
@pytest.mark.parametrize("change, workload, command", [("renamed", "clock.service", "renamed"),
                                                       ("moved", "other.service", "python3")])
def test_a_thread_that_repeats_its_work_is_named_as_it_is_now(agent, service, change, workload,
                                                              command):
    other = make_cgroup(service.with_name("other.service"))
    write = {"renamed": ("/proc/self/comm", "renamed"), "moved": (f"{other}/cgroup.procs", "0")}
    g = agent.run("--cpus", "1", "--name", change, mode="spin")
    with planted(agent, change, g.pid) as answer:
        run_in(service, sys.executable, "-c", STAMP_WRITE_AND_STAMP, *write[change])
    worst = sources(answer, "ipis", function="do_sync_core")[0]
    assert (worst["workload"], worst["command"]) == (workload, command)


@pytest.mark.once
def test_per_cpu_work_that_another_container_causes(agent):
    monitor = agent.run("--cpus", "900m", "--name", "monitor")
    g = agent.run("--cpus", "1", "--name", "counted", mode="spin")
    with planted(agent, "counted", g.pid) as answer:
        run_in(monitor.cgroup, "sh", "-c",
               "for i in $(seq 1000); do echo 1 >/proc/sys/vm/stat_refresh; done")
    worst = loss(answer, "kernel")["sources"][0]
    assert (worst["workload"], worst["command"], worst["function"]) == (
        "host/monitor/monitor", "sh", "refresh_vm_stats")
    assert worst["count"] >= 1000 and worst["delayed_seconds"] > worst["seconds"] / 2
    assert "host/monitor/monitor" in loss(answer, "kernel")["cure"]
    assert "shield" not in loss(answer, "kernel")["cure"]
    monitor.kill()
    assert count_during(lambda: Hog(g.pid).wait_until_it_has_run(0.3), agent, "counted", "kernel",
                        function="refresh_vm_stats") == 0


@pytest.mark.once
def test_a_devices_interrupts_and_softirqs(own_agent, irqs):
    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            for _ in range(300):
                sender.sendto(b"x", ("192.0.2.255", 9))

    agent = own_agent.start(*STRICT, *NO_SWEEP)
    g = agent.run("--cpus", "1", "--name", "interrupted", mode="spin")
    subprocess.run(["busybox", "ifconfig", "eth1", "192.0.2.1", "up"], check=True)
    try:
        for queue in Path("/proc/irq").glob("*/eth1*"):
            (queue.parent / "smp_affinity_list").write_text(allowed(g.pid))
        with planted(agent, "interrupted", g.pid) as answer:
            send()
        device = loss(answer, "devices")["sources"][0]
        assert device["command"].startswith("eth1") and "vmxnet3" in device["function"]
        if "PREEMPT_RT" in os.uname().version:
            assert any("eth1" in (each["command"] or "") for each in sources(answer, "kernel"))
        else:
            assert sources(answer, "softirqs", function="NET_RX_SOFTIRQ", command=device["command"])
        assert "--shield irq" in loss(answer, "devices")["cure"]

        agent.stop()
        agent.start(*STRICT, *NO_SWEEP, "--shield", "irq")
        send()  # An interrupt moves when it next fires.
        assert count_during(send, agent, "interrupted", "devices", command=device["command"]) == 0
        assert "--shield" not in loss(why(agent, "interrupted"), "devices")["cure"]
    finally:
        subprocess.run(["busybox", "ifconfig", "eth1", "0.0.0.0", "down"], check=True)


@pytest.mark.once
def test_page_faults(agent):
    g = agent.run("--cpus", "1", "--name", "faulting")
    with planted(agent, "faulting", g.pid) as answer:
        touching = float(run_in(g.cgroup, sys.executable, "-c", TOUCH_PAGES))
    assert answer["losses"][0]["kind"] == "faults" and not answer["little_is_explained"]
    assert sources(answer, "faults", command="python3")[0]["count"] >= 16384
    assert answer["seconds"]["memory"] > touching / 3
    assert "mlockall" in answer["losses"][0]["cure"]
    assert count_during(lambda: run_in(g.cgroup, sys.executable, "-c", TOUCH_LOCKED_PAGES), agent,
                        "faulting", "faults", command="locked") < 500


@pytest.mark.once
@needs_v2
@pytest.mark.parametrize("cpus", ["1", "900m"])
def test_reclaim(agent, cpus):
    def fill_the_cache():
        run_in(g.cgroup, "dd", "if=/dev/nvme0n1", "of=/dev/null", "bs=1M", "count=48", "skip=3000")

    name = f"squeezed{cpus}"
    g = agent.run("--cpus", cpus, "--name", name)
    with planted(agent, name, g.pid) as answer, setting(limit(agent, "memory", "max"), "24M"):
        fill_the_cache()
    [source] = sources(answer, "reclaim", command="dd", workload=f"host/{name}/{name}")
    assert "try_to_free_mem_cgroup_pages" in source["stack"]
    assert answer["seconds"]["memory"] >= source["seconds"] > 0
    assert "memory limit" in loss(answer, "reclaim")["cure"]
    assert count_during(fill_the_cache, agent, name, "reclaim") == 0


@pytest.mark.once
@needs_v2
@pytest.mark.parametrize("cpus", ["1", "900m"])
def test_a_slow_disk(agent, cpus):
    def read_blocks():
        began = time.monotonic()
        run_in(g.cgroup, "dd", "if=/dev/nvme0n1", "of=/dev/null", "iflag=direct", "count=20")
        return time.monotonic() - began

    name, disk = f"reading{cpus}", read(Path("/sys/block/nvme0n1/dev"))
    g = agent.run("--cpus", cpus, "--name", name)
    with planted(agent, name, g.pid) as answer:
        limit(agent, "io", "max").write_text(f"{disk} riops=10")
        slow = read_blocks()
    limit(agent, "io", "max").write_text(f"{disk} riops=max")
    assert f"io.max of {agent.root}" in answer["losses"][0]["cure"]
    assert answer["losses"][0]["kind"] == "disk"
    assert answer["losses"][0]["sources"][0]["command"] == "nvme0n1"
    assert 0.7 * slow < answer["seconds"]["disk"] < slow and answer["longest_stall_seconds"] > 0.05
    read_blocks()
    assert why(agent, name)["seconds"]["disk"] < 1.2 * answer["seconds"]["disk"]


@pytest.mark.once
@pytest.mark.skipif(KERNEL < (6, 12), reason="this kernel has no fair server")
def test_the_fair_server(agent):
    g = agent.run("--cpus", "2", "--name", "served", mode="spin", threads=2)
    poller, helper = sorted(threads(g.pid))
    for tid in (poller, helper):
        os.sched_setaffinity(tid, {2})
    with planted(agent, "served", poller) as answer:
        os.sched_setscheduler(poller, os.SCHED_FIFO, os.sched_param(1))
        Hog(helper).wait_until_it_has_run(0.1)
        os.sched_setaffinity(helper, {3})
    assert sources(answer, "own_threads", reason="fair_server", command="workload")
    assert count_during(lambda: Hog(poller).wait_until_it_has_run(1.5), agent, "served",
                        "own_threads") == 0


@pytest.mark.once
def test_a_deadline_thread_has_no_quota(agent):
    g = agent.run("--cpus", "1", "--name", "periodic", mode="spin")
    os.sched_setaffinity(g.pid, range(8))
    with (planted(agent, "periodic", g.pid) as answer,
          setting("/proc/sys/kernel/sched_rt_runtime_us", "-1")):
        subprocess.run(["chrt", "-d", "-T", "20000000", "-P", "100000000", "-p", "0", str(g.pid)],
                       check=True)
        Hog(g.pid).wait_until_it_has_run(0.2)
        os.sched_setscheduler(g.pid, os.SCHED_OTHER, os.sched_param(0))
    assert answer["seconds"]["throttled"] == 0


@pytest.mark.once
def test_an_idle_owner_is_not_delayed(agent, service):
    g = agent.run("--cpus", "1", "--name", "idle")
    with planted(agent, "idle", g.pid) as answer:
        with Hog.start(cpu=int(allowed(g.pid)), cgroup=service) as hog:
            hog.wait_until_it_has_run(0.5)
    host = loss(answer, "host")
    assert host["seconds"] >= 0.5 and host["delayed_seconds"] < 0.05
    assert (host["sources"][0]["workload"], host["sources"][0]["command"]) == (
        "clock.service", "workload")


@pytest.mark.core
def test_a_noisy_neighbour_of_a_sharer(agent):
    noisy = agent.run("--cpus", "1900m", "--name", "batch", mode="spin")
    web = agent.run("--cpus", "1900m", "--name", "web", mode="spin")
    with planted(agent, "web", web.pid) as answer:
        for each in (noisy, web):
            os.sched_setaffinity(each.pid, {7})
        Hog(noisy.pid).wait_until_it_has_run(1.5)
        assert agent.gauge('sharer_delay_ratio{namespace="host",pod="web",container="web"}') > 0
        noisy.kill()
    assert answer["shares"] and "whole" in answer["sharing_reason"]
    assert answer["losses"][0]["sources"][0]["workload"] == "host/batch/batch"
    assert answer["seconds"]["container"] == pytest.approx(answer["waited"], rel=0.1)
    assert answer["seconds"]["interrupts"] is None
    assert "CPUs of its own" in answer["losses"][0]["cure"]

    agent.run("--cpus", "2", "--name", "newcomer")
    change = why(agent, "web")["pool_changes"][-1]
    assert (change["before"], change["cpus"]) == ("2-7", "4-7")


@pytest.mark.once
def test_cpus_of_its_own_end_a_sharers_waits(agent):
    def spin():
        Hog(web.pid).wait_until_it_has_run(0.5)

    noisy = agent.run("--cpus", "1900m", "--name", "cron", mode="spin")
    web = agent.run("--cpus", "900m", "--name", "api", mode="spin")
    for each in (noisy, web):
        os.sched_setaffinity(each.pid, {2})
    assert count_during(spin, agent, "api", "container", workload="host/cron/cron") > 10
    web.kill()
    web = agent.run("--cpus", "1", "--name", "api2", mode="spin")
    assert allowed(web.pid) == "2"
    assert count_during(spin, agent, "api2", "container") == 0


@pytest.mark.core
def test_a_sharers_quota(agent):
    s = agent.run("--cpus", "300m", "--name", "limited", mode="spin")
    wait_for("a wait", lambda: waited(s.pid) > 0.2)
    freeze(s.pid)
    before = why(agent, "limited")["seconds"]["throttled"]
    with planted(agent, "limited", s.pid) as answer:
        os.kill(s.pid, signal.SIGCONT)
        Hog(s.pid).wait_until_it_has_run(1)
    assert answer["losses"][0]["kind"] == "quota"
    assert answer["seconds"]["throttled"] - before == pytest.approx(answer["waited"], rel=0.1)


@pytest.mark.once
@pytest.mark.skipif(not RTLA.exists(), reason="only --kernel rt has rtla and its tracers")
def test_rtla_gives_the_same_account(agent):
    """Its probe is a kernel thread, which the test makes the owner's."""
    def find_probe():
        return subprocess.run(["pgrep", "-x", f"osnoise/{cpu}"], stdout=subprocess.PIPE).stdout

    g = agent.run("--cpus", "1", "--name", "probed")
    cpu = int(allowed(g.pid))
    with subprocess.Popen([RTLA / "bin/rtla", "osnoise", "top", "-q", "-c", str(cpu), "-T", "500"],
                          env={"LD_LIBRARY_PATH": RTLA / "lib/x86_64-linux-gnu"},
                          stdout=subprocess.PIPE, text=True) as rtla:
        try:
            probe = Hog(int(wait_for("rtla's probe", find_probe)))
            move(probe.pid, g.cgroup)
            with Hog.start(cpu=cpu) as hog:
                hog.wait_until_it_has_run(3)
            probe.wait_until_it_has_run(2)
        finally:
            rtla.send_signal(signal.SIGINT)
        table = rtla.communicate()[0]
    noise = int(table.splitlines()[-1].split()[3]) / 1e6
    losses = why(agent, "probed")["losses"]
    ours = sum(each["delayed_seconds"] for each in losses)
    print(table, f"rtla: {noise} s, why: {ours} s")
    assert losses[0]["kind"] == "host" and ours == pytest.approx(noise, rel=0.1)
