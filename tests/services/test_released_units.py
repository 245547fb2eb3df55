"""Units that the last release has pinned. docs/dev/compatibility.md explains the record."""
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from host import (DATA, REDIS, UNITS, events, footprint, main_pid, pin, pins, run, start_agent,
                  status, systemctl, uninstall)
from machine import allowed, cgroup_of, wait_for
from releases import program

from tests.released.record import IS_RECORDING, hold

INSTALLED = Path("/usr/bin/cpuwarden")


@contextmanager
def installed(binary):
    """In place of this build, as a package is replaced: a running agent keeps its own."""
    aside = INSTALLED.rename(INSTALLED.with_suffix(".aside"))
    try:
        shutil.copy(binary, INSTALLED)
        yield
    finally:
        aside.replace(INSTALLED)


def pin_units():
    start_agent("--mixed-cpus 1")
    pin(f"unit/{REDIS}", "--cpuset", "2-3", "--cpu-shared", "--irq-load-balancing", "housekeeping")
    pin("unit/pollers.slice", "--cpuset", "6-7")


def drop_ins():
    return {f"{file} {line}" for file in UNITS.glob("*/*cpuwarden*")
            for line in file.read_text().splitlines() if not line.startswith("#")}


def test_upgrade_moves_no_unit_and_their_drop_ins_can_be_undone(service):
    systemctl("start", REDIS)
    redis, poller = main_pid(REDIS), main_pid(service("poller", "Slice=pollers.slice"))
    before = footprint()
    with installed(program()):
        pin_units()
        held, written = pins(), drop_ins()

    systemctl("restart", "cpuwarden")
    assert os.path.samefile(f"/proc/{main_pid('cpuwarden')}/exe", INSTALLED)
    assert (allowed(redis), allowed(poller)) == ("1-3", "6-7")
    assert all(pins()[target].items() >= held[target].items() for target in held)
    assert drop_ins() >= written and not any(status()["violations"].values())
    (cgroup_of(redis) / "cpuset.cpus").write_text("0-7")
    wait_for("the repair", lambda: events("drift") and allowed(redis) == "1-3")

    run("cpuwarden", "unpin", f"unit/{REDIS}")
    uninstall()
    assert (allowed(redis), allowed(poller)) == ("0-7", "0-7")
    assert footprint() == before and not DATA.exists()

    pin_units()
    hold(drop_ins=written if IS_RECORDING else drop_ins())
