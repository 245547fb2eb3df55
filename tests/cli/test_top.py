"""`top` against a stand-in for the agent: on a terminal, in a pipe, and as JSON."""
import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from planning import BINARY
from stand_in import LARGE_MACHINE, StandIn
from terminal import ENTER, Terminal

VICTIM_WITH_RATE = r"^F shop/db-57/main +232-235 +- +0 +[1-9]"


@pytest.fixture
def agent(tmp_path):
    stand_in = StandIn(tmp_path / "s")
    stand_in.start()
    yield stand_in
    stand_in.stop()


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.close()


def command(agent, *options):
    return [BINARY, "top", "--socket", str(agent.path), "--topology", LARGE_MACHINE,
            "--interval", "0.1", *options]


def run(agent, *options):
    return subprocess.run(command(agent, *options), capture_output=True, text=True, timeout=30)


def start(terminal, agent, *options, environment=""):
    terminal.type(f"{environment} {shlex.join(command(agent, *options))}\n")
    terminal.wait_for_line("q quit")


def test_384_cpus_fit_80_by_24_with_the_worst_victim_first(terminal, agent):
    start(terminal, agent)
    terminal.wait_for_line(VICTIM_WITH_RATE)
    screen = terminal.screen
    assert len(screen) == 24 and max(map(len, screen)) <= 80
    titles = next(i for i, line in enumerate(screen) if "KERNEL" in line)
    assert "db-57" in screen[titles + 1]
    shown = sum("shop/db-" in line for line in screen)
    assert screen[-1].startswith(f"rows 1-{shown} of 90, {90 - shown} not shown")


@pytest.mark.parametrize("how, status", [("q", 0), ("\x03", 130), (signal.SIGTERM, 143),
                                         (signal.SIGHUP, 129)])
def test_every_way_out_restores_the_terminal(terminal, agent, how, status):
    start(terminal, agent)
    assert terminal.modes() != terminal.first_modes
    if isinstance(how, str):
        terminal.type(how)
    else:
        os.kill(os.tcgetpgrp(terminal.master), how)
    terminal.assert_restored()
    terminal.type("echo status=$?\n")
    terminal.wait_for_text(f"status={status}\r")


@pytest.mark.parametrize("resume", ["fg", "bg; fg"])
def test_ctrl_z_gives_the_terminal_back_until_fg(terminal, agent, resume):
    start(terminal, agent)
    terminal.type("\x1a")
    terminal.assert_restored()
    terminal.type(resume + "\n")
    terminal.wait_for_line(VICTIM_WITH_RATE)
    assert ENTER in terminal.output
    terminal.type("q")
    terminal.assert_restored()


def test_keys_and_a_resize_do_not_wait_for_the_next_frame(terminal, agent):
    start(terminal, agent, "--interval", "1h")
    for keys, footer in [("j\x1b[B", "^rows 3-"), ("k", "^rows 2-"), ("G", "-90 of 90"),
                         ("\x1b[H", "^rows 1-"), ("m", "^90 rows not shown"), ("m", "^rows 1-")]:
        terminal.type(keys)
        terminal.wait_for_line(footer)
    terminal.resize(200, 60)
    terminal.wait_for(lambda: len(terminal.screen) == 60)
    terminal.wait_for_line(r" 383\. ")


@pytest.mark.parametrize("environment, coloured, name", [
    ("", True, "数"), ("NO_COLOR=1", False, "数"), ("LC_ALL=C", True, r"\xe6\x95\xb0")])
def test_colour_and_characters_follow_the_environment(terminal, agent, environment, coloured, name):
    agent.victim["pod"] = "数\x1b]0;"
    start(terminal, agent, environment=environment)
    terminal.wait_for_line(r"^F shop/")
    terminal.resize(160, 24)
    terminal.wait_for_line(re.escape(rf"shop/{name}\x1b]0;/main"))
    assert bool(re.search(r"\x1b\[[1-9][\d;]*m", terminal.output)) == coloured
    assert terminal.received.isascii() == name.isascii() and "\x1b]" not in terminal.output


def test_an_agent_that_goes_away_and_comes_back(terminal, agent):
    start(terminal, agent)
    agent.stop()
    terminal.wait_for_line("^no agent at")
    assert any(re.search(r"shop/db-57/main +232-235( +-){6}$", line) for line in terminal.screen)
    agent.victim["stolen_seconds"]["host"] = 0.0
    agent.start()
    terminal.wait_for_line(VICTIM_WITH_RATE)


def test_an_agent_that_hangs_does_not_hold_the_keys(terminal, agent):
    start(terminal, agent)
    agent.awake.clear()
    terminal.wait_for_line("has not answered")
    terminal.type("q")
    terminal.assert_restored()


def test_an_older_agent_is_shown_without_figures(agent):
    agent.is_old = True
    done = run(agent, "--count", "1")
    assert done.returncode == 0 and "does not count stolen time" in done.stdout
    assert re.search(r"shop/db-57/main +232-235( +-){7}\n", done.stdout)


def test_a_pipe_gets_plain_frames_with_every_row(agent):
    agent.events = [{"time": "2001-02-03T03:12:01.5Z", "kind": "intrusion", "container": None,
                     "victim": agent.victim, "message": "backup ran for 4 ms"}]
    out = run(agent, "--count", "2").stdout
    assert "\x1b" not in out and out.count("shop/db-") == 2 * 91
    assert len(re.findall(VICTIM_WITH_RATE, out, re.MULTILINE)) == 2
    assert "02-03 03:12:01 intrusion shop/db-57/main: backup ran for 4 ms\n" in out


def test_json_is_one_object_a_line(agent):
    agent.victim["pod"] = 'a"\n\x1b'
    frames = [json.loads(line) for line in run(agent, "-n", "2", "-o", "json").stdout.splitlines()]
    assert len(frames) == 2
    for frame in frames:
        worst = frame["containers"][0]
        assert worst["pod"] == agent.victim["pod"] and len(frame["load"]) == 384
        assert worst["stolen_rate"]["host"] * frame["seconds"] == pytest.approx(0.5)


def test_it_keeps_off_exclusive_cpus(agent):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("this needs two CPUs")
    agent.status = lambda: {"exclusive": str(max(cpus)), "containers": []}
    with subprocess.Popen([BINARY, "top", "--socket", agent.path, "-d", "0.1", "-o", "json"],
                          stdout=subprocess.PIPE) as top:
        try:
            assert str(max(cpus)) in json.loads(top.stdout.readline())["load"]
            assert os.sched_getaffinity(top.pid) == cpus - {max(cpus)}
        finally:
            top.terminate()


def test_no_agent_at_the_start_is_a_failure(agent):
    agent.stop()
    done = run(agent)
    assert (done.returncode, done.stdout) == (1, "") and "no agent at" in done.stderr


@pytest.mark.parametrize("option, value", [
    ("--interval", "0"), ("--interval", "soon"), ("--interval", "2h"), ("--count", "0"),
    ("--count", "1x"), ("-o", "yaml"), ("--topology", "nonsense")])
def test_bad_usage(agent, option, value):
    done = run(agent, option, value)
    assert (done.returncode, done.stdout) == (2, "") and value in done.stderr
