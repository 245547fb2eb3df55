"""The guest as an operator sees it: systemd, and the agent under its own unit."""
import json
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from churn import ask
from machine import BUILD, CGROUPS, read

INSTALLATION = BUILD / "services/root"
# What a guest keeps of its disk for the next boot.
DISK = BUILD / "services/disk"
UNITS = Path("/etc/systemd/system")
DATA = Path("/var/lib/cpuwarden")
WORKLOADS = Path("/etc/cpuwarden/workloads.d")
SOCKET = "/run/cpuwarden/control.sock"
REDIS = "redis-server.service"


def attempt(*command: Any, **options: Any) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


def run(*command: Any, **options: Any) -> str:
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def systemctl(*arguments: str) -> str:
    return run("systemctl", *arguments)


def show(unit: str, name: str) -> str:
    return systemctl("show", "--value", "-p", name, unit)


def main_pid(unit: str) -> int:
    return int(show(unit, "MainPID"))


def journal(unit: str) -> str:
    """What the unit has logged since its last start."""
    run("journalctl", "--sync")
    return run("journalctl", "-o", "cat", "_SYSTEMD_INVOCATION_ID=" + show(unit, "InvocationID"))


def environment(pid: int) -> dict[str, str]:
    entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in entries)}


def start_agent(flags: str = "") -> None:
    Path("/etc/default/cpuwarden").write_text(f'CPUWARDEN_FLAGS="--reserved-cpus 0-1 {flags}"\n')
    systemctl("restart", "cpuwarden")


def uninstall() -> None:
    systemctl("start", "cpuwarden-uninstall")


def pin(target: str, *flags: str) -> str:
    return str(json.loads(run("cpuwarden", "pin", target, *flags, "-o", "json"))["cpus"])


def status() -> Any:
    return ask(SOCKET, {"command": "status"})


def pins() -> dict[str, Any]:
    return {each["target"]: each for each in status()["pins"]}


def events(kind: str) -> list[Any]:
    found = ask(SOCKET, {"command": "events"})["events"]
    return [each for each in found if each["kind"] == kind]


def metrics() -> dict[str, float]:
    with urllib.request.urlopen("http://127.0.0.1:9743/metrics", timeout=60) as response:
        samples = [line.rpartition(" ") for line in response.read().decode().splitlines()]
    return {name.removeprefix("cpuwarden_"): float(value)
            for name, _, value in samples if not name.startswith("#")}


def footprint() -> dict[str, Any]:
    """All that a pin or the shield can change."""
    cgroups = [CGROUPS / "init.scope", CGROUPS / "system.slice",
               *(CGROUPS / "system.slice").glob("*.service")]
    return {
        "files": sorted(str(path) for top in (UNITS, Path("/run/systemd/system.control"))
                        for path in top.rglob("*")),
        # A cgroup with no cpuset file has its parent's CPUs.
        "narrow": {path.name: cpus for path in cgroups
                   if (cpus := read(path / "cpuset.cpus.effective")) not in ("", "0-7")},
        "redis": systemctl("show", "-p", "AllowedCPUs,CPUAffinity,Environment,DropInPaths,"
                           "NeedDaemonReload", REDIS),
    }


def condition(target: str, name: str) -> Any:
    return next(each for each in pins()[target]["conditions"] if each["type"] == name)


def conditions(target: str) -> dict[str, bool | None]:
    """Those about its CPUs."""
    return {each["type"]: each["status"] for each in pins()[target]["conditions"]
            if each["type"] != "MemoryLocal"}
