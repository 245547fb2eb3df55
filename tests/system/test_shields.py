"""Keeping the host off exclusive CPUs, and leaving it as it was."""
import json
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from agent import FAST_SWEEP, NO_SWEEP, RESERVED, start_workload
from host_settings import (DEFAULT_AFFINITY, WORKQUEUES, host_settings, interrupts, kernel_threads,
                           packet_steering, partitions)
from intruders import Hog, stolen
from machine import (CPUWARDEN, HAS_SAFE_PARTITIONS, V2, WORKLOAD, allowed, cgroup_of, cpus,
                     make_cgroup, mount, read, remove_cgroup, wait_for)

BOTH = ("--shield", "host", "--shield", "irq")
# The services below have chosen these.
BY_FORCE = ("--cpuset", "2-3", "--force")


@pytest.fixture
def services(no_shared_agent):
    """Host cgroups: one with CPUs of its own choice and a child, and one with no opinion."""
    chosen = make_cgroup(mount() / "chosen.slice")
    (chosen / "cpuset.cpus").write_text("1-4")
    child = make_cgroup(chosen / "a.service")
    (child / "cpuset.cpus").write_text("2")
    yield child, make_cgroup(mount() / "plain.slice")
    remove_cgroup(chosen)
    remove_cgroup(mount() / "plain.slice")


@pytest.mark.smoke
def test_hog_steals_time_without_the_shield_and_none_with_it(own_agent, services):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    with Hog.start(cpu=2) as in_root, Hog.start(cgroup=services[0]) as in_service:
        g = agent.run("--cpus", "2", "--name", "g")
        in_root.wait_until_it_has_run(0.3)
        assert stolen(agent, "g")["host"] >= 0.3
        g.kill()

        agent.restart(*RESERVED, *NO_SWEEP, "--shield", "host")
        agent.run(*BY_FORCE, "--name", "g")
        for hog in (in_root, in_service):
            hog.wait_until_it_has_run(0.3)
            assert not cpus(allowed(hog.pid)) & {2, 3}
        assert stolen(agent, "g")["host"] == 0
        assert agent.status()["shields"]["host"] == {"enabled": True, "unmovable": 0}
        assert allowed(agent.process.pid) == "0-1"

        agent.end_workloads()
        wait_for("the shield to go", lambda: not (mount() / "cpuwarden-host").exists())
        assert (allowed(in_service.pid), cgroup_of(in_root.pid)) == ("2", mount())


@pytest.fixture
def steering():
    (file := packet_steering()[0]).write_text("ff")
    yield file
    file.write_text("0")


def test_shields_are_undone_by_release_by_uninstall_and_after_a_crash(own_agent, services,
                                                                      steering):
    agent = own_agent.start(*RESERVED, *NO_SWEEP, *BOTH)
    before = host_settings()

    def assert_shielded(exclusive):
        assert not cpus(allowed(1)) & exclusive
        assert read(services[0].parent / "cpuset.cpus") == {2: "1,4", 4: "1"}[len(exclusive)]
        mask = 0xff & ~sum(1 << cpu for cpu in exclusive)
        assert int(read(DEFAULT_AFFINITY), 16) == int(read(WORKQUEUES), 16) == mask
        assert int(read(steering), 16) == mask
        assert {name: cpus(now) for name, now in kernel_threads().items()} == {
            name: cpus(had) - exclusive for name, had in before["kernel threads"].items()}
        stuck = [file for file, value in interrupts().items() if cpus(value) & exclusive]
        assert len(stuck) == agent.gauge('shield_unmovable{shield="irq"}')
        assert {each["name"].split()[1] for each in agent.status()["shield_faults"]} == {
            file.parent.name for file in stuck}
        for file in stuck:
            with pytest.raises(OSError):
                file.write_text("0")

    g, h = agent.run(*BY_FORCE), agent.run("--cpuset", "4-5")
    assert_shielded({2, 3, 4, 5})
    agent.restart()
    h.kill()
    wait_for("h's CPUs", lambda: agent.status()["exclusive"] == "2-3")
    assert_shielded({2, 3})
    g.kill()
    wait_for("g's CPUs", lambda: not agent.status()["exclusive"])
    assert host_settings() == before

    agent.run(*BY_FORCE)
    agent.restart(*RESERVED, *NO_SWEEP)
    assert host_settings() == before

    agent.restart(*RESERVED, *NO_SWEEP, "--shield", "host,irq")
    assert_shielded({2, 3})
    agent.stop(signal.SIGKILL)
    assert "took the shields down" in agent.cli("uninstall").stdout
    assert host_settings() == before and not agent.state.exists()


@pytest.mark.parametrize("by", ["uninstall", "agent"])
def test_shields_are_undone_without_the_state_directory(own_agent, services, by):
    agent = own_agent.start(*RESERVED, *NO_SWEEP, *BOTH)
    before = host_settings()
    agent.run(*BY_FORCE)
    assert host_settings() != before
    agent.stop(signal.SIGKILL)
    shutil.rmtree(agent.state)
    if by == "agent":
        agent.start(*RESERVED, *NO_SWEEP)
    else:
        assert "took the shields down" in agent.cli("uninstall").stdout
    assert host_settings() == before


def test_worker_that_was_recorded_before_the_kernel_bound_it_is_let_go(own_agent, services):
    agent = own_agent.start(*RESERVED, *NO_SWEEP, "--shield", "host")
    before = host_settings()
    agent.run(*BY_FORCE)
    agent.stop(signal.SIGKILL)

    # The race cannot be arranged, so this adds what it leaves in the record.
    rescuer = next(file.parent for file in Path("/proc").glob("[0-9]*/comm")
                   if re.fullmatch("(kworker/R-)?writeback", read(file)))
    started = read(rescuer / "stat").split()[21]
    file = agent.state / "shield-threads.json"
    record = json.loads(file.read_text())
    record["masks"][f"{rescuer.name}/{started}"] = {
        "original": "0-1023", "found": allowed(int(rescuer.name)), "wanted": "0-1,4-1023"}
    file.write_text(json.dumps(record))

    result = agent.cli("uninstall")
    assert (result.returncode, result.stderr) == (0, "")
    assert host_settings() == before


def test_others_settings_are_narrowed_and_given_back(own_agent, services, irqs, tmp_path):
    irq, plain = irqs[0], services[1] / "cpuset.cpus"
    agent = own_agent
    agent.workloads.append(start_workload(shutil.copy(WORKLOAD, tmp_path / "irqbalance"), "sleep"))
    agent.start(*RESERVED, *FAST_SWEEP, *BOTH)
    assert "irqbalance is running" in agent.log and agent.gauge("irqbalance_running") == 1
    g = agent.run(*BY_FORCE)

    agent.cli("pause")
    irq.write_text("3-4")
    plain.write_text("0-2")
    newcomer = make_cgroup(services[0].parent / "b.service") / "cpuset.cpus"
    agent.wait_for_sweeps()
    assert (read(irq), read(plain)) == ("3-4", "0-2")
    agent.cli("resume")
    assert (read(irq), read(plain)) == ("4", "0-1")
    irq.write_text("2,5")
    wait_for("the interrupt to leave", lambda: read(irq) == "5")
    named = f"interrupt {irq.parent.name} (i8042)"
    assert f"shield irq: something had undone 1 of its settings: {named}" in agent.log
    shown = agent.cli("status").stdout
    assert f"irq had to redo {named}" in shown and f"host had to redo {plain}" in shown

    g.kill()
    wait_for("g's CPUs", lambda: not agent.status()["exclusive"])
    assert (read(irq), read(plain), read(newcomer)) == ("2,5", "0-2", "" if V2 else "1-4")


@pytest.mark.once
def test_exempt_interrupt_stays_only_while_it_is_pinned_to_exclusive_cpus(own_agent, irqs):
    keyboard, mouse = irqs
    agent = own_agent.start(*RESERVED, *FAST_SWEEP, "--shield", "irq", "--irq-exempt", "eth*,i80*")
    agent.run("--cpus", "2")
    assert read(keyboard) == "0-1,4-7"
    keyboard.write_text("3")
    mouse.write_text("3-4")
    wait_for("the mouse's to leave", lambda: read(mouse) == "4")
    assert read(keyboard) == "3" and f"interrupt {keyboard.parent.name} " not in agent.log

    agent.restart(*RESERVED, *NO_SWEEP, "--shield", "irq", "--irq-exempt", mouse.parent.name)
    assert read(keyboard) == "0-1,4-7"
    agent.end_workloads()
    wait_for("the CPUs", lambda: not agent.status()["exclusive"])
    assert (read(keyboard), read(mouse)) == ("3", "3-4")


@pytest.mark.smoke
@pytest.mark.skipif(HAS_SAFE_PARTITIONS, reason="this kernel needs no fallback")
def test_host_shield_stands_in_where_partitions_are_unsafe(own_agent, services):
    agent, before = own_agent, (host_settings(), set(mount().iterdir()))
    reason = ("cgroup v1 has no partitions" if not V2
              else "lose its CPUs until it is rebooted" if os.uname().release.startswith("6.12")
              else "only within another")
    [verdict] = [each for each in json.loads(agent.cli(
        "check", "--shield", "partition", "-o", "json").stdout)["checks"]
        if each["name"] == "partitions"]
    assert verdict["result"] == "warning" and reason in verdict["message"]
    assert (host_settings(), set(mount().iterdir())) == before

    agent.start(*RESERVED, *NO_SWEEP, "--shield", "partition")
    g = agent.run(*BY_FORCE, "--name", "g")
    assert (allowed(g.pid), allowed(1), partitions()) == ("2-3", "0-1,4-7", {})
    assert verdict["message"] in agent.cli("status").stdout and verdict["message"] in agent.log
    assert agent.gauge("partition_fallback") == 1 and agent.container("g")["partition"] is None
    refusal = agent.cli("run", "--cpus", "2", "--cpu-load-balancing", "disable", "--", "true")
    assert refusal.returncode == 125 and reason in refusal.stderr

    g.kill()
    wait_for("g's CPUs", lambda: not agent.status()["exclusive"])
    assert host_settings() == before[0]
    assert allowed(agent.run("--cpus", "6", "--force").pid) == "2-7"
    agent.end_workloads()
    wait_for("all CPUs back", lambda: allowed(1) == "0-7")


@pytest.mark.once
def test_run_mentions_the_shield_only_to_a_person(agent_with):
    agent = agent_with(*RESERVED, *NO_SWEEP)

    def on_a_terminal(*flags):
        ours, theirs = pty.openpty()
        subprocess.run([CPUWARDEN, "run", *agent.socket, *flags, "--", "sh", "-c", "echo . >&2"],
                       stderr=theirs, check=True)
        said = b""
        while b".\r\n" not in said:
            said += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return said.decode()

    assert "--shield host" in on_a_terminal("--cpus", "1")
    assert "shield" not in on_a_terminal("--cpus", "500m")
    assert agent.cli("run", "--cpus", "1", "--", "true").stderr == ""
