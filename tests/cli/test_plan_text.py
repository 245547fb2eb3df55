"""What plan prints for people."""
import pty
import re
import shlex
import subprocess

import pytest
from planning import BINARY, MACHINE, ROOT, plan, pod, run, workload


@pytest.mark.parametrize("page", ["docs/placement.md", "docs/reference/json.md"])
def test_the_manual_shows_real_output(page):
    manual = (ROOT / page).read_text().replace("\\\n", "")
    examples = re.findall(r"```console\n\$ cpuwarden plan (.*?)\n(.*?)```", manual, re.DOTALL)
    assert examples
    for command, output in examples:
        assert run(*shlex.split(command)).out == output


def test_a_large_machine_fits_80_columns():
    result = plan([workload("Deployment", replicas=60), pod("huge", 999)], output="text",
                  topology="pack:2 [numa] l3:1 core:96 pu:2")
    assert "384 CPUs, 192 cores" in result.out
    assert max(map(len, result.out.splitlines())) <= 80


def test_names_stay_text():
    name = "a\033[2J\nb"
    assert "\033" not in plan([pod(name)], output="text").out
    assert plan([pod(name)]).column("pod") == [name]


@pytest.mark.parametrize("environment, coloured", [
    ({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(environment, coloured):
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb", 0) as terminal:
        subprocess.run([BINARY, "plan", "--topology", MACHINE, ROOT / "examples/pods.yaml"],
                       stdout=terminal, env=environment, timeout=20)
        assert (b"\033[" in screen.read(4096)) == coloured
