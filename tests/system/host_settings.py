"""What the shields and the tuning may change on the machine."""
import os
from pathlib import Path

from machine import allowed, cgroup_of, mount, read

DEFAULT_AFFINITY = Path("/proc/irq/default_smp_affinity")
WORKQUEUES = Path("/sys/devices/virtual/workqueue/cpumask")


def interrupts() -> dict[Path, str]:
    return {file: read(file) for file in Path("/proc/irq").glob("*/smp_affinity_list")}


def packet_steering() -> list[Path]:
    return sorted(Path("/sys/class/net").glob("*/queues/rx-*/rps_cpus"))


def kernel_threads() -> dict[str, str]:
    """The affinities of some that every kernel has, and that can be moved."""
    names = {read(file): int(file.parent.name) for file in Path("/proc").glob("[0-9]*/comm")}
    return {name: allowed(names[name]) for name in ("kcompactd0", "kswapd0", "oom_reaper")}


def resume_latency(cpu: int) -> Path:
    return Path(f"/sys/devices/system/cpu/cpu{cpu}/power/pm_qos_resume_latency_us")


def partitions() -> dict[Path, str]:
    """Every trace of one, in any cgroup."""
    traces = {file: read(file) for name in ("exclusive", "partition")
              for file in mount().glob(f"**/cpuset.cpus.{name}")
              if read(file) not in ("", "member")}
    for cgroup in mount().glob("**/"):
        try:
            traces[cgroup] = os.getxattr(cgroup, "trusted.cpuwarden.partition").decode()
        except OSError:
            pass
    return traces


def host_settings() -> dict[object, object]:
    cpusets = [*mount().glob("*.slice/**/cpuset.cpus"), *mount().glob("cpuwarden-host/cpuset.cpus")]
    files = (*cpusets, DEFAULT_AFFINITY, WORKQUEUES, *packet_steering(),
             *map(resume_latency, range(8)))
    return {**{file: read(file) for file in files}, "interrupts": interrupts(),
            "kernel threads": kernel_threads(), "partitions": partitions(),
            "pid 1": (cgroup_of(1), allowed(1))}
