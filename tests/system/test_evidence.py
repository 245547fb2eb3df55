"""Who took a CPU, for how long, and who made that possible."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from agent import FAST_SWEEP, NO_SWEEP, STRICT
from hindrances import held_before_reading
from intruders import Hog, device_interrupts, events, frozen, stolen, wait_for_event
from machine import CPUWARDEN, V2, allowed, cgroup_of, make_cgroup, mount, read, threads, wait_for

pytestmark = pytest.mark.slow

AWKWARD = 'a"b\n\x1b[2J\\'


@pytest.fixture
def agent(agent_with):
    """With the tests themselves kept off the CPUs whose meters they read."""
    running = agent_with(*STRICT, *NO_SWEEP)
    os.sched_setaffinity(0, {0, 1})
    yield running
    os.sched_setaffinity(0, range(8))


def name_of(cgroup):
    return "/" + str(cgroup.relative_to(mount())).removeprefix(".")


def wait_for_later_start_time():
    """The start times of processes have a resolution of one clock tick."""
    tick = os.times().elapsed
    wait_for("the next ticks", lambda: os.times().elapsed > tick + 0.02)


@pytest.mark.parametrize("mode, wrong", [("spin", "0-7"), ("sleep", "0-7"), ("spin", "4-5")])
def test_writer_of_a_cpuset_is_named(agent, mode, wrong):
    g = agent.run("--cpus", "2", "--name", f"g-{mode}{wrong}", mode=mode)
    (g.cgroup / "cpuset.cpus").write_text(wrong)
    event = wait_for_event(agent, "drift", f"g-{mode}{wrong}")
    assert allowed(g.pid) == "2-3"
    assert (event["before"], event["after"], event["outcome"]) == (wrong, "2-3", "repaired")
    assert event["victim"] == event["container"] and event["duration_seconds"] > 0
    assert event["writer"] == {"pid": os.getpid(), "command": read(Path("/proc/self/comm")),
                               "cgroup": name_of(cgroup_of(os.getpid()))}


@pytest.mark.smoke
@pytest.mark.parametrize("kind", ["drift", "escape"])
def test_writer_is_named_though_it_and_its_cgroup_are_gone(agent, kind):
    g = agent.run("--cpus", "2", "--name", f"late-{kind}")
    home = make_cgroup(agent.root / "jobs" / "nightly")
    deed = {"drift": f"echo 0-7 >{g.cgroup}/cpuset.cpus",
            "escape": f"echo {g.pid} >{mount()}/cgroup.procs"}[kind]
    with frozen(agent):
        writer = subprocess.Popen(["sh", "-c", f"echo $$ >{home}/cgroup.procs; {deed}"])
        assert writer.wait() == 0
        home.rmdir()
    event = wait_for_event(agent, kind, f"late-{kind}")
    assert event["writer"] == {"pid": writer.pid, "command": "sh", "cgroup": name_of(home)}
    assert (event["before"], event["after"]) == ("0-7", "2-3")


@pytest.mark.once
def test_writer_is_named_though_it_started_after_the_agent_began_to_look(agent_with):
    agent = agent_with(*STRICT, *FAST_SWEEP)
    cpus = agent.run("--cpus", "2", "--name", "looked-at").cgroup / "cpuset.cpus"
    with held_before_reading(agent, cpus):
        wait_for_later_start_time()
        writer = subprocess.Popen(["sh", "-c", f"echo 0-7 >{cpus}"])
        assert writer.wait() == 0
    assert wait_for_event(agent, "drift", "looked-at")["writer"] == {
        "pid": writer.pid, "command": "sh", "cgroup": name_of(cgroup_of(os.getpid()))}


@pytest.mark.once
@pytest.mark.parametrize("kind, heir", [("escape", "true"), ("drift", "true"), ("drift", "cat")])
def test_reused_pid_is_not_blamed(agent, kind, heir):
    g = agent.run("--cpus", "2", "--name", f"reused-{kind}-{heir}")
    elsewhere = make_cgroup(agent.root / "elsewhere")
    deed = {"drift": f"echo 0-7 >{g.cgroup}/cpuset.cpus",
            "escape": f"echo {g.pid} >{elsewhere}/cgroup.procs"}[kind]
    with frozen(agent):
        mover = subprocess.Popen(["sh", "-c", deed])
        mover.wait()
        wait_for_later_start_time()
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(mover.pid - 1))
        innocent = subprocess.Popen([heir], stdin=subprocess.PIPE)
        if heir == "true":
            innocent.wait()
    with innocent:
        assert innocent.pid == mover.pid
        assert wait_for_event(agent, kind, f"reused-{kind}-{heir}")["writer"] == {
            "pid": mover.pid, "command": "unknown", "cgroup": "unknown"}


@pytest.mark.once
def test_stray_container_is_named_with_its_victim_and_its_time(agent):
    agent.run("--cpus", "2", "--name", "victim")
    # Guaranteed, since on v2 a fence keeps the other classes off exclusive CPUs.
    s = agent.run("--cpus", "900m", "--name", "stray", mode="spin")
    with frozen(agent):
        (s.cgroup / "cpuset.cpus").write_text("2")
        lost = Hog(s.pid).wait_until_it_has_run(0.3)
    event = wait_for_event(agent, "foreign_cpu", "stray")
    assert (event["victim"]["name"], event["cpu"]) == ("victim", 2)
    assert (event["before"], event["after"]) == ("2", "4-7")
    assert event["intruder"] == {"class": "container", "namespace": "host", "pod": "stray",
                                 "container": "stray", "pid": s.pid, "thread": s.pid,
                                 "command": "workload"}
    assert wait_for_event(agent, "drift", "stray")["writer"]["pid"] == os.getpid()
    assert lost * 0.9 < stolen(agent, "victim")["container"] <= event["duration_seconds"] * 1.1


@pytest.mark.once
@pytest.mark.parametrize("mode", ["sleep", "spin"])
def test_host_hog_is_charged_the_time_that_it_ran(agent, mode):
    g = agent.run("--cpus", "1", "--name", f"hogged-{mode}", mode=mode)
    with Hog.start(cpu=int(allowed(g.pid))) as hog:
        before = stolen(agent, f"hogged-{mode}")
        ran = hog.wait_until_it_has_run(0.7)
        # It is still running, and beside a sleeper may never have been switched out.
        assert stolen(agent, f"hogged-{mode}")["host"] - before["host"] > ran * 0.9
        total = hog.stop()
    after = stolen(agent, f"hogged-{mode}")
    assert after["host"] == pytest.approx(total - hog.runtime_elsewhere, rel=0.1)
    assert after["container"] == 0

    event = wait_for_event(agent, "intrusion", f"hogged-{mode}", role="victim", pid=hog.pid)
    assert (event["intruder"]["class"], event["intruder"]["command"]) == ("host", "workload")
    assert event["duration_seconds"] >= 0.001 and not agent.violations()


def test_own_child_cgroup_and_kernel_threads_are_no_intruders(agent):
    g = agent.run("--cpus", "2", "--name", "vm", mode="spin", threads=2)
    child, vcpu = g.cgroup / "vcpu", max(threads(g.pid))
    child.mkdir()
    if V2:
        (child / "cgroup.type").write_text("threaded")
        (g.cgroup / "cgroup.subtree_control").write_text("+cpuset")
    else:
        (child / "cpuset.mems").write_text(read(g.cgroup / "cpuset.mems"))
    (child / "cpuset.cpus").write_text("3")
    (child / ("cgroup.threads" if V2 else "tasks")).write_text(str(vcpu))
    pinned = int(subprocess.check_output(["pgrep", "-x", "ksoftirqd/2"]))

    before = stolen(agent, "vm")
    Path("/proc/sys/vm/stat_refresh").write_text("1")  # runs a worker on every CPU
    Hog(vcpu).wait_until_it_has_run(0.3)
    after = stolen(agent, "vm")
    assert after["kernel"] > before["kernel"]
    assert (after["host"], after["container"]) == (before["host"], 0)
    assert (allowed(vcpu), allowed(pinned), agent.violations()) == ("3", "2", {})


@pytest.mark.once
def test_interrupts_are_counted_and_the_series_go_with_the_container(agent):
    g = agent.run("--cpus", "2", "--name", "disk")
    labels = '{namespace="host",pod="disk",container="disk"}'
    kernels = -device_interrupts({2, 3})
    ours = -agent.gauge(f"interrupts_total{labels}")
    subprocess.run(["taskset", "-c", "2", "dd", "if=/dev/nvme0n1", "of=/dev/null", "bs=4k",
                    "count=200", "iflag=direct", "status=none"], check=True)
    ours += agent.gauge(f"interrupts_total{labels}")
    kernels += device_interrupts({2, 3})
    assert 100 < ours <= kernels < ours + 20
    assert agent.gauge(f"interrupt_seconds_total{labels}") > 0

    g.kill()
    wait_for("its series to go", lambda: 'pod="disk"' not in agent.get("/metrics")[1])


@pytest.mark.once
def test_names_stay_text_in_a_stream_that_outlasts_a_restart(own_agent, tmp_path):
    agent = own_agent.start(*STRICT, *NO_SWEEP, "--log-format", "json")
    g = agent.run("--cpus", "2", "--name", AWKWARD)
    shell = shutil.copy("/bin/sh", tmp_path / AWKWARD)

    def sabotage():
        subprocess.run([shell, "-c", 'echo 0-7 >"$0"', g.cgroup / "cpuset.cpus"], check=True)

    def next_drift(stream):
        return next(line for line in stream.stdout if "drift" in line)

    sabotage()
    streams = [subprocess.Popen([CPUWARDEN, "events", *agent.socket, "--follow", "-o", form],
                                stdout=subprocess.PIPE, text=True) for form in ("text", "json")]
    try:
        for step in ("history", "live", "after a restart"):
            if step == "after a restart":
                records = [json.loads(line) for line in agent.log.splitlines()]
                agent.restart()
            if step != "history":
                sabotage()
            text, event = next_drift(streams[0]), json.loads(next_drift(streams[1]))
            assert text.count('a"b\\x0a\\x1b[2J\\') == 3 and "\x1b" not in text, step
            assert event["container"]["name"] == event["writer"]["command"] == AWKWARD, step
    finally:
        for stream in streams:
            stream.kill()
            stream.wait()

    assert [each["writer"]["command"] for each in records
            if each.get("kind") == "drift"] == [AWKWARD] * 2
    assert len([each for each in events(agent) if each["kind"] == "drift"]) == 3
    subprocess.run(["promtool", "check", "metrics"], input=agent.get("/metrics")[1], text=True,
                   check=True)
