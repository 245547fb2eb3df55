"""The guest that the tests run in: its cgroups and its processes."""
import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
SANITIZED = os.environ.get("SANITIZED") == "1"
CPUWARDEN = str(BUILD / ("asan/cpuwarden" if SANITIZED else "cpuwarden"))
WORKLOAD = str(BUILD / "tests/system/workload")

CGROUPS = Path("/sys/fs/cgroup")
V2 = (CGROUPS / "cgroup.controllers").exists()
# By its version, so that a wrong answer from the agent's own probe fails the tests.
HAS_SAFE_PARTITIONS = int(os.uname().release.split(".")[0]) >= 7
QUOTA_FILE = "cpu.max" if V2 else "cpu.cfs_quota_us"
THREADS_FILE = "cgroup.threads" if V2 else "tasks"


def wait_for(what: str, probe: Callable[[], T], seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def cpus(text: str) -> set[int]:
    ranges = [part.split("-") for part in text.strip().split(",") if part]
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}


def _status(tid: int, key: str) -> str:
    return Path(f"/proc/{tid}/status").read_text().split(f"\n{key}:")[1].split()[0]


def allowed(tid: int) -> str:
    return _status(tid, "Cpus_allowed_list")


def context_switches(tid: int) -> int:
    return int(_status(tid, "voluntary_ctxt_switches"))


def threads(pid: int) -> dict[int, str]:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {int(task.name): (task / "comm").read_text().strip() for task in tasks}


def mount(controller: str = "cpuset") -> Path:
    return CGROUPS if V2 else CGROUPS / controller


def cgroup_of(tid: int, controller: str = "cpuset") -> Path:
    for line in Path(f"/proc/{tid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if V2 or controller in controllers.split(","):
            return mount(controller) / path.lstrip("/")
    raise LookupError(f"task {tid} has no {controller} cgroup")


def twin(cgroup: Path, controller: str) -> Path:
    """The same cgroup, in another controller's hierarchy."""
    return mount(controller) / cgroup.relative_to(mount())


def read(file: Path) -> str:
    """Empty for a file that is missing, as cgroup files may be at any moment."""
    try:
        return file.read_text().strip()
    except OSError:
        return ""


def quota(cgroup: Path) -> int | None:
    value = (twin(cgroup, "cpu") / QUOTA_FILE).read_text().split()[0]
    return None if value in ("max", "-1") else int(value)


def cpu_stat(cgroup: Path, key: str) -> int:
    lines = (twin(cgroup, "cpu") / "cpu.stat").read_text().splitlines()
    return int(dict(line.split() for line in lines)[key])


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def forks() -> int:
    return int(Path("/proc/stat").read_text().split("processes")[1].split()[0])


def has_shares(cgroup: Path, shares: int) -> bool:
    if V2:
        return int(read(cgroup / "cpu.weight")) == 1 + (shares - 2) * 9999 // 262142
    return int(read(twin(cgroup, "cpu") / "cpu.shares")) == shares


def make_cgroup(cgroup: Path) -> Path:
    """Makes it and its ancestors, ready for tasks, as kubelet and runc do."""
    if cgroup.exists():
        return cgroup
    parent = make_cgroup(cgroup.parent)
    if V2:
        (parent / "cgroup.subtree_control").write_text("+cpuset +cpu")
    cgroup.mkdir()
    if not V2:
        twin(cgroup, "cpu").mkdir(parents=True, exist_ok=True)
        for name in ("cpuset.cpus", "cpuset.mems"):
            (cgroup / name).write_text(read(parent / name))
    return cgroup


def remove_cgroup(cgroup: Path) -> None:
    def removed(directory: str) -> bool:
        try:
            os.rmdir(directory)
        except OSError:
            pass
        return not os.path.exists(directory)

    for top in {twin(cgroup, controller) for controller in ("cpuset", "cpu", "memory")}:
        for directory, _, _ in os.walk(top, topdown=False):
            wait_for(f"{directory} to empty", lambda: removed(directory))


def move(pid: int, cgroup: Path) -> None:
    (cgroup / "cgroup.procs").write_text(str(pid))


def cpusets_written_quietly(pid: int) -> set[str]:
    """The cpusets that an agent has open through the mount that its write watch ignores."""
    infos = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            infos[os.readlink(link)] = read(Path(f"/proc/{pid}/fdinfo/{link.name}"))
    [mount_id] = re.findall(r"fanotify mnt_id:(\w+) .* ignored_mask:2\b",
                            infos["anon_inode:[fanotify]"])
    return {path for path, info in infos.items()
            if path.endswith("/cpuset.cpus") and f"mnt_id:\t{int(mount_id, 16)}\n" in info}
