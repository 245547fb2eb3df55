"""What the last release offers without an agent. docs/dev/compatibility.md explains the record."""
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from planning import BINARY, ROOT, event, plan, pod
from tests.released.record import IS_RECORDING, hold, shape

# Each of these reads its flags, and then ends without having looked at this machine.
CHECK = "check --output=none"
PLAN = "plan '--topology=core:4 pu:2' --reserved-cpus=0 --topology-manager-policy=restricted -"
NO_AGENT = "--socket=/no/such/socket"
NO_HISTORY = "--data-dir=/no/such/directory"
PIN = f"pin {NO_AGENT} --cpus=1 unit/db"
CHOICES = [
    (CHECK, "--allocator", "auto agent kubelet"),
    (CHECK, "--observe", "true false"),
    (CHECK, "--shield", "host irq partition host,irq"),
    (CHECK, "--on-mismatch", "exit observe"),
    (CHECK, "--on-bad-settings", "exit keep"),
    ("check --node-name=w1 --output=none", "--taint", "ignore remove restore"),
    (CHECK, "--container-labels", "true false"),
    (CHECK, "--log-level", "debug info warning error"),
    (CHECK, "--on-escape", "auto return report"),
    (CHECK, "--on-unplaceable", "share refuse"),
    (CHECK, "--write-watch", "true false"),
    (CHECK, "--log-format", "text json"),
    (PLAN, "--output", "text json"),
    (PLAN, "--cpu-manager-policy", "static none"),
    (PLAN, "--cpu-manager-policy-options",
     "full-pcpus-only=true distribute-cpus-across-numa=true distribute-cpus-across-cores=true "
     "align-by-socket=true prefer-align-cpus-by-uncorecache=true strict-cpu-reservation=true"),
    (PLAN, "--topology-manager-policy", "none best-effort restricted single-numa-node"),
    (PLAN, "--topology-manager-scope", "container pod"),
    (PLAN, "--topology-manager-policy-options",
     "prefer-closest-numa-nodes=true max-allowable-numa-nodes=9"),
    (PLAN, "--cgroup-driver", "cgroupfs systemd"),
    (PLAN, "--cgroups-per-qos", "true false"),
    (f"run {NO_AGENT} --cpus=1 true", "--qos", "guaranteed burstable"),
    (f"run {NO_AGENT} true", "--qos", "besteffort"),
    (f"status {NO_AGENT}", "--output", "text json"),
    (f"events {NO_AGENT}", "--output", "text json"),
    (f"top {NO_AGENT} --count=1", "--output", "text json"),
    (f"resize {NO_AGENT} --cpus=1 db", "--output", "text json"),
    (PIN, "--output", "text json"),
    (PIN, "--cpu-load-balancing", "disable enable"),
    (PIN, "--irq-load-balancing", "disable enable housekeeping"),
    (PIN, "--cpu-c-states", "disable enable max_latency:10"),
    (f"unpin {NO_AGENT} unit/db", "--output", "text json"),
    (f"why {NO_AGENT} {NO_HISTORY} db", "--output", "text json"),
]


def cpuwarden(*arguments):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=20,
                          input='{"kind": "List", "items": []}')


def flags(command):
    """The help is printed from the parser's own table."""
    options = re.findall(r"^  (-\w, |    )(--[\w-]+)( \S)?", cpuwarden(command, "--help").stdout,
                         re.MULTILINE)
    for letter, name, argument in options:
        yield f"{command} {name} {'VALUE' if argument else 'alone'} {letter.strip(' ,')}".strip()


def test_commands_and_flags():
    listing = cpuwarden("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    hold(flags=[*(fact for line in listing.splitlines() for fact in flags(line.split()[0])),
                *(flag for flag in ("-h", "--help", "--version") if cpuwarden(flag).stdout)])


@pytest.mark.parametrize("line, flag, choices", CHOICES,
                         ids=[line.split()[0] + flag for line, flag, _ in CHOICES])
def test_choices(line, flag, choices):
    def ending(*more):
        *first, last = shlex.split(line)
        done = cpuwarden(*first, *more, last)
        # The last words are the same in a log of any format.
        return done.returncode, re.findall(r"\w+", done.stderr)[-4:]

    usual = ending()
    assert ending(f"{flag}=nonsense") != usual, "the flag is not read"
    lost = [choice for choice in choices.split() if ending(f"{flag}={choice}") != usual]
    assert not lost, f"{flag} no longer takes {', '.join(lost)}"


def test_json_of_plan():
    steps = [pod("whole"), pod("part", "500m"), event("ADDED", pod("watched", 4)),
             event("MODIFIED", pod("watched", "500m")), event("MODIFIED", pod("whole", 12)),
             event("DELETED", pod("whole")), pod("odd", 3), pod("huge", 64)]
    lines = plan(steps, "--cpu-manager-policy-options=full-pcpus-only=true").lines
    lines += plan([pod("huge", 64)]).lines
    lines += plan([pod("wide", 10)], "--topology-manager-policy=single-numa-node").lines
    hold(plan=(fact for line in lines for fact in shape("plan", line, ("event", "reason"))))


def test_what_users_deploy():
    top = Path(BINARY).parent if IS_RECORDING else ROOT
    files = [*top.glob("deploy/*/kustomization.yaml"), *top.glob("deploy/monitoring/*")]
    alerts = re.findall(r"- (alert): (\w+)", (top / "deploy/monitoring/alerts.yaml").read_text())
    hold(deploy=[*(str(file.relative_to(top)) for file in files), *map(" ".join, alerts)])
