"""A host that is full of other people's pinning, and has isolcpus=6-7."""
import json
import os
import random
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import soak
from engines import IMAGE, Engine, with_engines
from host import (attempt, conditions, events, main_pid, pins, run, show, start_agent, status,
                  systemctl, uninstall)
from machine import CGROUPS, allowed, cgroup_of, cpus, read, wait_for
from puppets import nodes_allowed
from residents import Container, Service, VirtualMachine, all_threads

pytestmark = pytest.mark.lived_in

KERNEL_FORGETS_AFFINITIES = os.uname().release.startswith("6.1.")
REASONS = ("would fail to start", "be left with none of its CPUs", "are free", "is free",
           "above it allows only", "are taken", "is taken", "could grow only", "cannot grow")
BINDING, RULE = "--mems=local", "--thread=*=own"


@pytest.fixture
def residents(image):
    assert read(Path("/sys/devices/system/cpu/isolated")) == "6-7"
    docker, podman = Engine("docker", "systemd", image), Engine("podman", "systemd", image)
    systemctl("set-property", "--runtime", "cage.slice", "AllowedCPUs=1-5")
    services = [
        Service("plain"), Service("worker@a"), Service("worker@b"),
        Service("caged", "Slice=cage.slice"), Service("bound", "CPUAffinity=1 4"),
        Service("poller", launcher="taskset -c 3"),
        Service("local", launcher="numactl --cpunodebind=1 --membind=1")]
    machines = [VirtualMachine("router", 2, 6), VirtualMachine("guest", count=1)]
    yield [*services, *machines, Container(docker, "web"),
           Container(docker, "picky", "--cpuset-cpus=4-5"), Container(podman, "db")]
    for each in (*services, *machines):
        each.remove()
    docker.remove_all()
    podman.remove_all()
    systemctl("revert", "cage.slice")


def user_threads():
    """The cgroup, the name and the affinity of all that are not the kernel's."""
    for (tid, _), (name, affinity) in all_threads().items():
        with suppress(OSError):
            os.readlink(f"/proc/{tid}/exe")
            yield cgroup_of(tid), name, affinity


class Host:
    """Does things to a real agent, and knows what must come of them."""

    def __init__(self, residents, dice):
        self.residents, self.dice = residents, dice
        self.before = {each: each.affinities() for each in residents}
        self.pinned, self.tuning = {}, {}
        self.began_on_its_cpus = set()
        # What was exclusive when each last started.
        self.never_had = {each: set() for each in residents}

    def exclusive(self):
        return set().union(*self.pinned.values())

    def pin(self):
        resident = self.dice.choice(self.residents)
        tuning = self.dice.choice([(), (BINDING,), (RULE,), (BINDING, RULE)])
        if isinstance(resident, VirtualMachine):
            tuning = tuple(set(tuning) - {RULE})
        request = self.dice.choice([("--cpus", "1"), ("--cpus", "2"),
                                    ("--cpuset", str(self.dice.randint(2, 7)))])
        command = ("cpuwarden", "pin", resident.target, *request, *tuning, "-o", "json")
        forecast, done = attempt(*command, "--dry-run"), attempt(*command)
        print(*command, done.stdout, done.stderr)
        assert forecast.returncode == done.returncode
        if done.returncode:
            assert forecast.stderr == done.stderr
            assert any(reason in done.stderr for reason in REASONS)
            return
        given = cpus(json.loads(done.stdout)["cpus"])
        assert given == cpus(json.loads(forecast.stdout)["cpus"])
        if given != self.pinned.get(resident):
            self.began_on_its_cpus.discard(resident)
        self.pinned[resident], self.tuning[resident] = given, tuning

    def unpin(self):
        if self.pinned:
            resident = self.dice.choice(list(self.pinned))
            run("cpuwarden", "unpin", resident.target)
            del self.pinned[resident], self.tuning[resident]

    def restart_a_pin(self):
        if self.pinned:
            self._restart(resident := self.dice.choice(list(self.pinned)))
            self.began_on_its_cpus.add(resident)

    def reload(self):
        systemctl(*self.dice.choice([("daemon-reload",), ("reload", "cpuwarden")]))

    def kill_the_agent(self):
        os.kill(pid := main_pid("cpuwarden"), signal.SIGKILL)
        wait_for("the next agent", lambda: main_pid("cpuwarden") not in (0, pid)
                 and show("cpuwarden", "SubState") == "running", 120)

    def _restart(self, resident):
        resident.restart()
        self.never_had[resident] = self.exclusive()

    def _losses(self, resident):
        """The threads that have lost more than the exclusive CPUs, or have gained any."""
        excused = self.never_had[resident] if KERNEL_FORGETS_AFFINITIES else set()
        due = {name: had - self.exclusive() for name, had in self.before[resident].items()}
        return {(resident.name, name): (has, due[name])
                for name, has in resident.affinities().items()
                if name in due and not due[name] - excused <= has <= due[name]}

    def _untruths(self, resident):
        own, home = self.pinned[resident], cgroup_of(resident.pid)
        while not home.name.endswith((".service", ".scope")):
            home = home.parent
        is_machine = isinstance(resident, VirtualMachine)
        seen = [(cgroup.is_relative_to(home) and (not is_machine or name.startswith("CPU ")), its)
                for cgroup, name, its in user_threads()]
        seats = [its for is_own, its in seen if is_own]
        is_placed = (all(len(its) == 1 for its in seats) if RULE in self.tuning[resident]
                     or is_machine else set().union(*seats) == own)
        said = conditions(resident.target)
        truth = {"Placed": is_placed,
                 "Alone": not any(its & own for is_own, its in seen if not is_own),
                 "FromStart": resident in self.began_on_its_cpus and (
                     is_machine or resident.first_cpus() <= own)}
        # Docker's start and libvirt's are races, and the agent may doubt one that it has won.
        if resident.target.startswith(("docker/", "vm/")) and said["FromStart"] is False:
            truth["FromStart"] = False
        # Its own taskset keeps it to one of its CPUs, and `pin` has warned of that.
        wastes_a_cpu = resident.name == "poller.service" and own > {3}
        is_held = ((is_placed or wastes_a_cpu) and truth["Alone"]
                   and all(its <= own for its in seats))
        if said == truth and is_held:
            return {}
        return {resident.name: (pins()[resident.target], truth)}

    def _wrong_nodes(self, resident):
        due = {0, 1}
        # One has bound its memory itself, with numactl.
        if BINDING in self.tuning.get(resident, ()) and resident.name != "local.service":
            due = {cpu // 4 for cpu in self.pinned[resident]}
        has = cpus(nodes_allowed(resident.pid))
        return {} if has == due else {(resident.name, "nodes"): (has, due)}

    def _settle(self):
        def faults():
            found.clear()
            for each in self.residents:
                found.update(self._untruths(each) if each in self.pinned else self._losses(each))
                found.update(self._wrong_nodes(each))
            return found

        found = {}
        with suppress(TimeoutError):
            wait_for("the host to settle", lambda: not faults(), 60)
        assert not found

    def check(self):
        assert cpus(status()["exclusive"]) == self.exclusive()
        self._settle()
        for resident in self.residents:
            if resident not in self.pinned:
                self._restart(resident)
        self._settle()


def test_no_sequence_of_changes_harms_a_bystander_or_makes_a_condition_untrue(residents):
    print(f"SEED={soak.SEED}")
    host, before = Host(residents, dice := random.Random(soak.SEED)), all_threads()
    # On an old kernel, Docker has undone isolcpus= by itself.
    assert KERNEL_FORGETS_AFFINITIES or host.before[residents[0]] == {"sleep": cpus("0-5")}
    start_agent()
    steps = [host.pin] * 4 + [host.unpin, host.restart_a_pin] * 2 + [host.reload,
                                                                     host.kill_the_agent]
    for number in range(soak.count(10, 40)):
        # Every kind of step comes up in every round.
        if number % len(steps) == 0:
            steps = dice.sample(steps, len(steps))
            steps.insert(0, steps.pop(steps.index(host.pin)))
        print(number, (step := steps[number % len(steps)]).__name__, flush=True)
        step()
        host.check()

    uninstall()
    host.pinned.clear()
    host.tuning.clear()
    host._settle()
    assert not {(name, str(had), str(now[1])) for key, now in all_threads().items()
                for name, had in [before.get(key, now)]
                if had != now[1]}
    assert not [path for path in CGROUPS.glob("**/") for name in os.listxattr(path)
                if "cpuwarden" in name]


def test_a_virtual_machine_is_avoided_and_loses_a_cpu_only_by_force(service):
    machine = VirtualMachine("router", 2, 3)
    try:
        service("db")
        start_agent()
        refused = attempt("cpuwarden", "pin", "unit/db", "--cpuset", "3-4")
        assert refused.returncode == 1 and "router" in refused.stderr and not pins()
        assert run("cpuwarden", "pin", "unit/db", "--cpus", "2").endswith("4-5")
        forced = attempt("cpuwarden", "pin", "unit/db", "--cpuset", "3-4", "--force")
        assert forced.returncode == 0 and "router" in forced.stderr
        assert not any(3 in each for each in machine.affinities().values())
        run("cpuwarden", "unpin", "unit/db")
        assert {3} in machine.affinities().values()
    finally:
        machine.remove()


def test_postgresqls_wrapper_is_refused_with_the_unit_that_does_the_work():
    systemctl("start", "postgresql", "postgresql@15-main")
    start_agent()
    refused = attempt("cpuwarden", "pin", "unit/postgresql", "--cpus", "2")
    assert refused.returncode == 1 and not pins()
    advice = refused.stderr.partition("use: ")[2].split()
    assert advice[2].startswith("unit/postgresql@")
    run(*advice[:3], "--cpus", "2")
    assert conditions(advice[2]) == {"Placed": True, "Alone": True, "FromStart": False}
    systemctl("restart", "postgresql")
    wait_for("its start", lambda: all(conditions(advice[2]).values()), 120)
    systemctl("stop", "postgresql")


@contextmanager
def list_held_up(podman, folder):
    """Podman's list waits for a container that is starting, and a hook holds this one."""
    os.mkfifo(pipe := folder / "pipe")
    (folder / "hold.json").write_text(json.dumps({
        "version": "1.0.0", "hook": {"path": "/bin/cat", "args": ["cat", str(pipe)]},
        "when": {"always": True}, "stages": ["createRuntime"]}))
    with subprocess.Popen([*podman.command, f"--hooks-dir={folder}", "run", "--network=none", IMAGE,
                           "/busybox", "true"]), pipe.open("w"):
        yield


@with_engines(("podman", "systemd"))
def test_a_pod_is_pinned_by_its_label_with_all_its_containers(engine, tmp_path):
    start_agent()
    with list_held_up(engine, tmp_path):
        engine("pod", "create", "--network=none", "--name=shop", "--label=cpuwarden.cpuset=4-5")
        first = engine.start("first", "--pod", "shop")
        assert wait_for("its first words", lambda: engine.first_cpus("first")) == ["4-5"]
    assert list(pins()) == ["podman/shop"] and not events("refusal")
    run("cpuwarden", "pin", "podman/shop", "--cpuset", "2-3")
    assert allowed(first) == allowed(engine.start("second", "--pod", "shop")) == "2-3"
