"""The memory of Debian's Redis, and the threads of real virtual machines."""
import json
import os

import pytest
from engines import with_engines
from host import (REDIS, attempt, condition, events, footprint, main_pid, pin, pins, run, show,
                  start_agent, status, systemctl, uninstall)
from machine import CGROUPS, allowed, cpus, threads, wait_for
from puppets import Puppet, last_cpu, mib_by_node, nodes_allowed, wait_for_places
from residents import Service, VirtualMachine


def test_redis_pages_follow_it_and_it_restarts_on_its_node():
    systemctl("restart", REDIS)
    before, pid = footprint(), main_pid(REDIS)
    os.sched_setaffinity(pid, {2})
    run("redis-cli", "setrange", "filler", str(96 << 20), "x")
    os.sched_setaffinity(pid, range(8))
    start_agent()
    target = f"unit/{REDIS}"

    pin(target, "--cpuset", "4-5")
    wait_for("the condition", lambda: condition(target, "MemoryLocal")["status"] is False)
    assert mib_by_node(pid)[0] >= 96
    bound = attempt("cpuwarden", "pin", target, "--cpuset", "4-5", "--mems", "local", "--thread",
                    "redis-server=own;*=rest")
    assert bound.returncode == 0 and "NUMA" not in bound.stderr
    wait_for("systemd to hold its node", lambda: show(REDIS, "AllowedMemoryNodes") == "1", 120)
    assert (mib_by_node(pid)[0], nodes_allowed(pid), allowed(pid)) == (0, "1", "5")
    assert condition(target, "MemoryLocal")["status"] and condition(target, "Placed")["status"]

    run("redis-cli", "flushall")
    systemctl("stop", "cpuwarden")
    systemctl("restart", REDIS)
    assert nodes_allowed(pid := main_pid(REDIS)) == "1"
    start_agent()
    systemctl("daemon-reload")
    wait_for_places({tid: "5" if tid == pid else "4" for tid in threads(pid)})
    assert nodes_allowed(pid) == "1" and not any(status()["violations"].values())

    run("cpuwarden", "unpin", target)
    assert (nodes_allowed(pid), show(REDIS, "AllowedMemoryNodes")) == ("0-1", "")
    assert {allowed(tid) for tid in threads(pid)} == {"0-7"} and footprint() == before


@pytest.mark.slow
def test_a_units_own_memory_nodes_are_left_alone():
    own = Service("own-nodes", "AllowedMemoryNodes=1")
    try:
        start_agent("--mems local")
        done = attempt("cpuwarden", "pin", own.target, "--cpuset", "2-3", "--mems", "local")
        assert "its manager has chosen its memory nodes" in done.stderr
        start_agent("--mems local")
        own.restart()
        assert nodes_allowed(own.pid) == "1"
        run("cpuwarden", "unpin", own.target)
        assert (nodes_allowed(own.pid), show(own.name, "AllowedMemoryNodes")) == ("1", "1")

        systemctl("stop", own.name)
        done = attempt("cpuwarden", "pin", own.target, "--cpuset", "2-3", "--mems", "local")
        assert done.stderr.count("its manager has chosen its memory nodes") == 1
        run("cpuwarden", "unpin", own.target)
    finally:
        own.remove()


@pytest.mark.slow
def test_binding_yields_to_set_property_and_returns_when_that_is_removed():
    own = Service("yielding")
    try:
        start_agent("--cpu-manager-reconcile-period 1s")
        pin(own.target, "--cpuset", "4-5", "--mems", "local")
        wait_for("its node", lambda: show(own.name, "AllowedMemoryNodes") == "1")
        systemctl("set-property", "--runtime", own.name, "AllowedMemoryNodes=0")
        wait_for("it to yield", lambda: "manager has chosen" in run("cpuwarden", "status"))
        wait_for("its manager's node", lambda: nodes_allowed(own.pid) == "0")
        systemctl("set-property", "--runtime", own.name, "AllowedMemoryNodes=")
        wait_for("its node again", lambda: nodes_allowed(own.pid) == "1")
    finally:
        own.remove()


@pytest.mark.slow
@with_engines(("podman", "systemd"), ("docker", "systemd"))
def test_a_containers_own_memory_nodes_are_left_alone(engine):
    start_agent("--mems local")
    own = engine.start("own", "--label=cpuwarden.cpuset=4", "--cpuset-mems=0")
    plain = engine.start("plain", "--label=cpuwarden.cpuset=5")
    wait_for("their places", lambda: (allowed(own), nodes_allowed(plain)) == ("4", "1"))
    systemctl("daemon-reload")
    start_agent("--mems local")
    assert (nodes_allowed(own), nodes_allowed(plain)) == ("0", "1")


@pytest.mark.slow
def test_proxmox_scope_gets_a_cpu_for_each_vcpu():
    target = "unit/100.scope"
    machine = Puppet("systemd-run", "--quiet", "--scope", "--slice=qemu", "--unit=100")
    try:
        first, second, disk = (machine(f"tick {name}") for name in ("CPU 0/KVM", "CPU 1/KVM", "io"))
        start_agent()
        assert pin(target, "--cpus", "2", "--thread", "io=mixed") == "2-3"
        assert "shared CPUs 0-1,4-7" in run("cpuwarden", "status")
        wait_for("its vCPUs", lambda: {allowed(first), allowed(second)} == {"2", "3"})
        wait_for_places(dict.fromkeys((disk, machine.pid), "0-1,4-7"))
        systemctl("daemon-reload")
        assert condition(target, "Placed")["status"] and not any(status()["violations"].values())
        run("cpuwarden", "unpin", target)
        assert {allowed(tid) for tid in threads(machine.pid)} == {"0-7"}
    finally:
        machine.kill()
        wait_for("the scope to end", lambda: not (CGROUPS / "qemu.slice/100.scope").exists())


@pytest.mark.second_boot
def test_busy_threads_are_spread_over_the_cpus_of_isolcpus():
    start_agent()
    program = Puppet("cpuwarden", "run", "--cpuset", "6-7", "--")
    try:
        workers = [program("spin worker") for _ in range(4)]
        wait_for("two on each", lambda: sorted(map(last_cpu, workers)) == [6, 6, 7, 7])
        wait_for_places(dict.fromkeys(workers, "6-7"))
    finally:
        program.kill()


def vcpus(machine):
    found = {name: each for name, each in machine.affinities().items() if name.startswith("CPU ")}
    return [found[name] for name in sorted(found)]


def emulator(machine):
    return set().union(*(each for name, each in machine.affinities().items()
                         if not name.startswith("CPU ")))


@pytest.mark.lived_in
def test_libvirt_machine_is_followed_through_restarts_with_its_xml_unchanged():
    machine = VirtualMachine("core db", count=4, threads_per_core=2)
    definition = run("virsh", "dumpxml", "--inactive", machine.name)

    def is_placed():
        seats = vcpus(machine)
        return (all(len(each) == 1 for each in seats) and emulator(machine) == cpus("0-3") and
                sorted(map(min, (seats[0] | seats[1], seats[2] | seats[3]))) == [4, 6] and
                set().union(*seats) == cpus("4-7") and nodes_allowed(machine.pid) == "1")

    try:
        start_agent()
        assert pin(machine.target, "--cpus", "4", "--mems", "local") == "4-7"
        wait_for("its threads", is_placed)
        for _ in range(2):
            machine.restart()
            wait_for("its threads after a restart", is_placed)
            seats = vcpus(machine)
            start_agent()
            systemctl("daemon-reload")
            assert vcpus(machine) == seats and is_placed()
        assert condition(machine.target, "Placed")["status"] and not events("drift")
        assert run("virsh", "dumpxml", "--inactive", machine.name) == definition

        run("cpuwarden", "unpin", machine.target)
        assert set().union(*vcpus(machine)) == emulator(machine) != cpus("0-3")
        assert nodes_allowed(machine.pid) == "0-1"
    finally:
        machine.remove()


@pytest.mark.lived_in
def test_machine_that_leaves_during_a_units_reload_gets_its_threads_back():
    machine, service = VirtualMachine("guest", count=1), Service("plain")
    try:
        before = machine.affinities()
        start_agent()
        assert (pin(machine.target, "--cpuset", "5"), pin(service.target, "--cpuset", "4")) == (
            "5", "4")
        wait_for("its vCPU", lambda: vcpus(machine) == [{5}])
        uninstall()
        after = machine.affinities()
        assert all(after[name] == before[name] for name in after.keys() & before.keys()), after
    finally:
        machine.remove()
        service.remove()


@pytest.mark.lived_in
def test_libvirt_machine_with_a_vcpupin_gets_exactly_those_cpus():
    machine = VirtualMachine("router", 3, 5)
    try:
        machine.stop()
        start_agent()
        assert "libvirt has no QEMU machine" in attempt(
            "cpuwarden", "pin", "vm/none", "--cpus", "1").stderr
        reply = json.loads(run("cpuwarden", "pin", machine.target, "--cpus", "4", "-o", "json"))
        assert reply["cpus"] == "3,5" and "vcpupin" in reply["warnings"][0]
        machine.restart()
        wait_for("the emulator to leave", lambda: not emulator(machine) & {3, 5})
        assert vcpus(machine) == [{3}, {5}] and not os.sched_getaffinity(1) & {3, 5}
        assert condition(machine.target, "Alone")["status"] and not events("drift")

        machine.stop()
        run("virsh", "vcpupin", "--config", machine.name, "1", "2")
        wait_for("the new CPUs", lambda: pins()[machine.target]["cpus"] == "2-3", 60)
        machine.restart()
        assert vcpus(machine) == [{3}, {2}]
    finally:
        machine.remove()


@pytest.mark.lived_in
def test_vcpupin_on_a_running_machine_is_named_as_the_cause():
    machine = VirtualMachine("router")
    try:
        start_agent()
        assert pin(machine.target, "--cpuset", "4-5") == "4-5"
        wait_for("it to be placed", lambda: condition(machine.target, "Placed")["status"])
        run("virsh", "vcpupin", "--live", machine.name, "0", "2")
        wait_for("the cause", lambda: "its cgroup vcpu0 allows only 2; undo what has set that, "
                 "such as libvirt's vcpupin" in condition(machine.target, "Placed")["message"])
        assert vcpus(machine)[0] == {2}
    finally:
        machine.remove()


@pytest.mark.lived_in
@pytest.mark.parametrize("vcpu_pins", [(4, 5), ()], ids=["vcpupin", "none"])
def test_emulatorpin_is_kept_and_its_cpu_is_not_given_away(service, vcpu_pins):
    machine = VirtualMachine("router", *vcpu_pins, tuning='<emulatorpin cpuset="2"/>')
    try:
        service("db")
        start_agent()
        done = attempt("cpuwarden", "pin", machine.target, "--cpus", "2", "--mems", "local")
        assert done.returncode == 0 and "loses" not in done.stderr, done.stderr
        machine.restart()
        wait_for("it to be placed", lambda: condition(machine.target, "Placed")["status"])
        assert (sorted(map(list, vcpus(machine))), emulator(machine)) == ([[4], [5]], {2})
        refused = attempt("cpuwarden", "pin", "unit/db", "--cpuset", "2")
        assert refused.returncode == 1 and "router" in refused.stderr
        run("cpuwarden", "unpin", machine.target)
        assert emulator(machine) == {2}
    finally:
        machine.remove()
