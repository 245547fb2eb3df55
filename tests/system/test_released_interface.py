"""What the last release's agent shows and stores. docs/dev/compatibility.md explains the record."""
import json
import os
import re
import subprocess

import pytest
from agent import NO_SWEEP, STRICT
from intruders import Hog, events
from machine import BUILD, QUOTA_FILE, make_cgroup, move, quota, twin, wait_for
from pod_tree import Pod

from tests.released.record import COMMIT, IS_RECORDING, hold, shape

FLAGS = (*STRICT, *NO_SWEEP, "--allocator", "agent", "--shield", "host,irq", "--log-format", "json")
# The keys and labels whose values are words of ours, and not the user's or the machine's.
FIXED_KEYS = ("policy", "allocator", "mode", "qos", "placement", "kind", "outcome", "class",
              "level", "version")
FREE_LABELS = ("namespace", "pod", "container", "numa_node")


def populate(agent):
    """A container of each class, and of each placement that the release had."""
    db = agent.run("--cpus", "2", "--name", "db", "--memory", "64Mi", "--device", "eth0")
    agent.run("--name", "web")
    main = Pod(agent, "pinned").start("main", 1000)
    wait_for("its quota to be lifted", lambda: quota(main.cgroup) is None)
    Pod(agent, "bursting", "burstable").start("bursting", 500)
    Pod(agent, "large").start("large", 7000)
    Pod(agent, "unknown").start("unknown", bundle=False)
    wait_for("every placement", lambda: all(
        agent.gauge(f'containers{{placement="{name}"}}')
        for name in ("shared", "exclusive", "unplaced", "unidentified")))
    return db


def provoke(agent, db):
    """Events of four kinds, which between them give each field a value."""
    def first(kind, fits=bool):
        return wait_for(f"an event of the kind {kind}", lambda: next(
            (each for each in events(agent) if each["kind"] == kind and fits(each)), None))

    yield first("refusal")
    (agent.workloads[1].cgroup / "cpuset.cpus").write_text("0-7")
    yield first("drift")
    # In a pod tree, where the host shield does not reach.
    outside = make_cgroup(agent.root / "kubepods/outside")
    move(db.pid, outside)
    yield first("escape")
    with Hog.start(cpu=2, cgroup=outside):
        yield first("intrusion", lambda event: event["intruder"]["class"] == "host")


def printed(agent, command, *arguments):
    done = agent.cli(command, "-o", "json", *arguments)
    assert done.stdout, f"{command}: {done.stderr}"
    return json.loads(done.stdout.splitlines()[-1])


def json_facts(agent, provoked):
    yield from shape("status", printed(agent, "status"), FIXED_KEYS)
    yield from shape("top", printed(agent, "top", "--count", "1", "--interval", "0.5"))
    yield from shape("resize", printed(agent, "resize", "db", "--cpus", "3"))
    for event in provoked:
        yield from shape("events", event, FIXED_KEYS)
    log = [json.loads(line) for line in agent.log.splitlines()]
    yield from shape("log", log[0])
    yield from shape("log", next(line for line in log if line.get("kind") == "drift"), ("level",))


def http_facts(agent):
    for path in ("/metrics", "/healthz", "/readyz"):
        yield f"GET {path} {agent.get(path)[0]}"
    text = agent.get("/metrics")[1]
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE):
        yield f"{name} {kind}"
        for labels in re.findall(rf"^{name}(?:_bucket)?({{.*}}) ", text, re.MULTILINE):
            for label, value in re.findall(r'(\w+)="(.*?)"', labels):
                yield f"{name} {kind} {label}" + ("" if label in FREE_LABELS else f" {value}")


def bpftool(*arguments):
    return json.loads(subprocess.check_output(["bpftool", "--json", *arguments]))


def btf_facts(path, entry, types):
    while entry["kind"] == "TYPEDEF":
        entry = types[entry["type_id"]]
    if entry["kind"] == "ARRAY":
        yield from btf_facts(f"{path}[{entry['nr_elems']}]", types[entry["type_id"]], types)
        return
    yield f"{path} {entry['kind'].lower()} of {entry['size']}"
    for each in entry.get("values", ()):
        yield f"{path} {each['name']}={each['val']}"
    for each in entry.get("members", ()):
        yield from btf_facts(f"{path}.{each['name']}@{each['bits_offset'] // 8}",
                             types[each["type_id"]], types)


def map_facts(agent):
    for pin in agent.pins.glob("*/*"):
        name, info = pin.relative_to(agent.pins), bpftool("map", "show", "pinned", pin)
        yield f"{name} {info['type']}, keys of {info['bytes_key']}, values of {info['bytes_value']}"
        if "btf_id" not in info:
            continue
        types = {each["id"]: each
                 for each in bpftool("btf", "dump", "id", str(info["btf_id"]))["types"]}
        [value] = bpftool("btf", "dump", "map", "pinned", pin, "value")["types"]
        yield from btf_facts(f"{name} value", value, types)


def stored_facts(agent, db):
    assert agent.cli("pause").returncode == 0
    for file in agent.state.iterdir():
        yield file.name
        if file.suffix == ".json":
            yield from shape(file.name, json.loads(file.read_text()), FIXED_KEYS)
    workload = json.loads(os.getxattr(db.cgroup, "trusted.cpuwarden.workload"))
    yield from shape("trusted.cpuwarden.workload", workload, FIXED_KEYS)
    pod = agent.workloads[2].cgroup
    for file in (pod / "cpuset.cpus", twin(pod, "cpu") / QUOTA_FILE):
        original = os.getxattr(file, "trusted.cpuwarden.original").decode().rstrip("\0\n")
        yield f"trusted.cpuwarden.original of {file.name} {original!r}"


@pytest.mark.once
def test_nothing_released_is_lost(own_agent, no_shared_agent, monkeypatch):
    """All from one agent, since under emulation a start is slow."""
    if IS_RECORDING:
        monkeypatch.setattr("agent.CPUWARDEN", str(BUILD / "commits" / COMMIT / "cpuwarden"))
    agent = own_agent.start(*FLAGS)
    try:
        db = populate(agent)
        fields = [*json_facts(agent, [*provoke(agent, db)])]
        http, maps, stored = [*http_facts(agent)], [*map_facts(agent)], [*stored_facts(agent, db)]
    finally:
        agent.stop()
        undone = printed(agent, "uninstall")
    fields += shape("uninstall", undone)
    fields += shape("check", printed(agent, "check", *FLAGS), ("name", "result"))
    hold(json=fields, http=http, maps=maps, stored=stored)
