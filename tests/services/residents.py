"""What lives on a host before the agent comes. Each can be restarted, and looked at."""
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from engines import Engine
from host import UNITS, journal, main_pid, run, systemctl
from machine import cgroup_of, cpus, read, threads, wait_for

TELL_AND_SLEEP = "sh -c 'grep Cpus_allowed_list /proc/self/status; exec sleep 1d'"
DOMAIN = """<domain type="qemu">
  <name>{name}</name><memory unit="MiB">32</memory><vcpu>{count}</vcpu><os><type>hvm</type></os>
  <cpu><topology sockets="1" cores="{cores}" threads="{threads}"/></cpu><cputune>{pins}</cputune>
</domain>"""
PF_WQ_WORKER = 0x20


class Resident(ABC):
    name: str
    target: str
    pid: int

    @abstractmethod
    def restart(self) -> None:
        """Fails unless its program is running again."""

    def first_cpus(self) -> set[int]:
        raise NotImplementedError

    def affinities(self) -> dict[str, set[int]]:
        """By the names of its threads, which outlast a restart."""
        found = {}
        for tid, name in threads(self.pid).items():
            with suppress(ProcessLookupError):
                found[name] = os.sched_getaffinity(tid)
        return found

    def _wait_for_sleep(self) -> None:
        wait_for(f"{self.name} to run", lambda: b"sleep" in Path(
            f"/proc/{self.pid}/cmdline").read_bytes().split(b"\0")[:2], 120)


class Service(Resident):
    def __init__(self, name: str, settings: str = "", launcher: str = "") -> None:
        self.name, self.target = f"{name}.service", f"unit/{name}.service"
        self.file = UNITS / f"{''.join(name.partition('@')[:2])}.service"
        self.file.write_text("[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=exec\n"
                             f"{settings}\nExecStart={launcher} {TELL_AND_SLEEP}\n")
        self.restart()

    def restart(self) -> None:
        systemctl("restart", self.name)
        self.pid = main_pid(self.name)
        self._wait_for_sleep()

    def first_cpus(self) -> set[int]:
        return cpus(wait_for("its journal", lambda: journal(self.name)).split()[-1])

    def remove(self) -> None:
        systemctl("stop", self.name)
        self.file.unlink(missing_ok=True)


class Container(Resident):
    def __init__(self, engine: Engine, name: str, *flags: str) -> None:
        self.engine, self.name, self.target = engine, name, f"{engine.name}/{name}"
        self.pid = engine.start(name, *flags)
        self._wait_for_sleep()

    def restart(self) -> None:
        self.engine("restart", self.name)
        self.pid = self.engine.pid(self.name)
        self._wait_for_sleep()

    def first_cpus(self) -> set[int]:
        return cpus(self.engine.first_cpus(self.name)[-1])


class VirtualMachine(Resident):
    """It is paused, and has the scope, the cgroups and the threads of one that runs."""

    def __init__(self, name: str, *vcpu_pins: int, count: int = 2,
                 threads_per_core: int = 1, tuning: str = "") -> None:
        self.name, self.target = name, f"vm/{name}"
        file = Path(f"/run/{name}.xml")
        file.write_text(DOMAIN.format(
            name=name, count=count, cores=count // threads_per_core, threads=threads_per_core,
            pins=tuning + "".join(f'<vcpupin vcpu="{vcpu}" cpuset="{cpu}"/>'
                                  for vcpu, cpu in enumerate(vcpu_pins))))
        Path("/etc/libvirt/qemu.conf").write_text(
            'user = "root"\ngroup = "root"\nsecurity_driver = "none"\nnamespaces = []\n')
        systemctl("restart", "libvirtd")
        run("virsh", "define", file)
        self.restart()

    def stop(self) -> None:
        if Path(f"/run/libvirt/qemu/{self.name}.pid").exists():
            run("virsh", "destroy", self.name)

    def restart(self) -> None:
        self.stop()
        run("virsh", "start", "--paused", self.name)
        self.pid = int(read(Path(f"/run/libvirt/qemu/{self.name}.pid")))
        assert "machine.slice" in cgroup_of(self.pid).parts

    def remove(self) -> None:
        self.stop()
        run("virsh", "undefine", self.name)


def all_threads() -> dict[tuple[int, str], tuple[str, set[int]]]:
    """Each thread's name and affinity, by its id and its start time.

    It leaves out the workers of workqueues, which take the affinity of the work that they do.
    """
    found = {}
    for task in Path("/proc").glob("[0-9]*/task/*"):
        with suppress(OSError):
            head, _, tail = (task / "stat").read_text().rpartition(")")
            if int(tail.split()[6]) & PF_WQ_WORKER:
                continue
            found[int(task.name), tail.split()[19]] = (head.partition("(")[2],
                                                       os.sched_getaffinity(int(task.name)))
    return found
