"""`why` and `events` on a history that was copied from a node, and bad input to them."""
import json
import subprocess

import pytest

from planning import BINARY

AWKWARD = "a\n\x1b[2J"
OWNER = {"namespace": "shop", "pod": "db-0", "name": "main"}
# From 2026-03-01T03:12:00Z.
RECORD = {**OWNER, "until": 1772334721000000, "length": 1000000, "cpus": "2-3", "sibling": 400000,
          "lost": {"container": 70000, "own_threads": 9000, "tick": 900, "devices": 1000,
                   "hypervisor": None},
          "stints": {"container": {"time": 1772334720200000, "length": 50000, "cpu": 2, "thread": 7,
                                   "command": AWKWARD, "container": f"test/noisy/{AWKWARD}"},
                     "own_threads": {"time": 1772334720800000, "length": 4000, "cpu": 3,
                                     "thread": 11, "command": "helper", "waiter_thread": 10,
                                     "waiter": "poller"},
                     "devices": {"time": 1772334720900000, "length": 1000, "cpu": 3,
                                 "command": "eth1", "waiter_thread": 10, "waiter": "poller"}}}
EVENT = {"time": "2026-03-01T03:12:00.100000Z", "kind": "drift", "message": AWKWARD,
         "container": {"namespace": "test", "pod": "noisy", "name": "main"}, "victim": OWNER}


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "crlf"])
def cli(tmp_path, request):
    history = tmp_path / "copy/history/v1"
    history.mkdir(parents=True)
    for stream, record in (("losses", RECORD), ("events", EVENT)):
        (history / f"{stream}-00000007.jsonl").write_text(json.dumps(record) + request.param)
    return lambda *arguments: run(*arguments, "--socket", tmp_path / "none",
                                  "--data-dir", tmp_path / "copy")


def run(*arguments):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True)


def test_why_gives_the_worst_first_with_names_that_stay_text(cli):
    done = cli("why", "db-0", "--at", "2026-03-01T04:12+01:00")
    lines = [line.strip() for line in done.stdout.splitlines()]
    assert done.returncode == 0 and "\x1b" not in done.stdout and "damaged" not in done.stderr
    first = lines.index("Time lost, to:") + 1
    assert lines[first:first + 2] == [
        "70.0 ms  other containers",
        r"one stretch of 50.0 ms at 2026-03-01T03:12:00.200Z on CPU 2: thread 7 (a\x0a\x1b[2J) "
        r"of test/noisy/a\x0a\x1b[2J"]
    assert "--shield partition" in lines[first + 2] and "nohz_full" not in done.stdout
    for part in ("thread 11 (helper) held up thread 10 (poller)", "sleeps, the hypervisor,",
                 "thread 10 (poller) waited for an interrupt from eth1",
                 "siblings busy for 400 ms", "drift: test/noisy/main", "2-3       shop/db-0/main"):
        assert part in done.stdout


def test_why_names_a_sharers_neighbours_as_text_and_lets_no_sharer_hide_an_owner(cli, tmp_path):
    source = {"kind": "container", "command": AWKWARD, "workload": AWKWARD, "function": AWKWARD,
              "stack": [AWKWARD], "count": 3, "lost": 70000, "delayed": 70000}
    wait = {**RECORD, "pod": "web", "cpus": "", "shares": True, "stints": {}, "sibling": 0,
            "lost": {"container": 70000}, "delayed": {"container": 70000}, "sources": [source]}
    change = {"until": RECORD["until"], "before": "0-7", "pool": "0-1,4-7"}
    (tmp_path / "copy/history/v1/waits-00000001.jsonl").write_text(
        f"{json.dumps(wait)}\n{json.dumps(change)}\n")
    text = cli("why", "web", "--at", "2026-03-01T03:12Z").stdout
    assert r"70.0 ms, 3 times: a\x0a\x1b[2J (a\x0a\x1b[2J), in a" in text and "\x1b" not in text
    assert "from CPUs 0-7 to 0-1,4-7" in text and "2-3       shop/db-0/main" in text
    assert cli("why", "main", "--at", "2026-03-01T03:12Z").stdout.startswith("shop/db-0/main, from")


@pytest.mark.parametrize("zone, time, note", [
    ("CET-1", "2026-03-01T03:12", "03:12 UTC, which is 04:12 CET here"),
    ("CET-1", "2026-03-01T03:12Z", None),
    ("CET-1", "2026-03-01T04:12+01:00", None),
    ("UTC0", "2026-03-01T03:12", None),
])
def test_why_says_how_it_read_a_time_that_could_be_local(cli, monkeypatch, zone, time, note):
    monkeypatch.setenv("TZ", zone)
    done = cli("why", "db-0", "--at", time)
    assert done.returncode == 0
    assert note in done.stderr if note else "is read as" not in done.stderr


def test_why_speaks_of_a_machines_vcpus(cli, tmp_path):
    stint = {**RECORD["stints"]["own_threads"], "command": "CPU 3/KVM", "waiter": "CPU 0/KVM"}
    (tmp_path / "copy/history/v1/losses-00000007.jsonl").write_text(
        json.dumps({**RECORD, "stints": {"own_threads": stint}}) + "\n")
    question = ("why", "db-0", "--at", "2026-03-01T03:12Z")
    assert "vCPU 3 (thread 11) held up vCPU 0 (thread 10)" in cli(*question).stdout
    longest = json.loads(cli(*question, "-o", "json").stdout)["losses"][1]["longest"][0]
    assert (longest["vcpu"], longest["waiter_vcpu"]) == (3, 0)


def test_events_are_chosen_by_container_or_victim_and_by_age(cli):
    def count(*flags):
        return len(cli("events", *flags).stdout.splitlines())

    assert [count("--workload", name) for name in ("noisy", "shop/db-0", "web")] == [1, 1, 0]
    assert (count(), count("--since", "1s"), count("--last", "0")) == (1, 0, 0)


@pytest.mark.parametrize("arguments, status, said", [
    ("why", 2, "name one workload"),
    ("why a b", 2, "name one workload"),
    ("why a --at 03:12 --since 1h", 2, "either --at or --since"),
    ("why a --at noon", 2, "--at cannot be 'noon'"),
    ("why a --socket /nonexistent/socket", 1, "no agent at /nonexistent/socket"),
    ("events --since 5", 2, "--since cannot be '5'"),
    ("audit --cpuset 1023", 2, "not online"),
    ("check --stall-threshold 1", 2, "give a time from 10us to 10s"),
])
def test_bad_input_is_named(arguments, status, said):
    done = run(*arguments.split())
    assert (done.returncode, done.stdout) == (status, "") and said in done.stderr
