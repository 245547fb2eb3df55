"""What the last release's agent shows and stores. docs/dev/compatibility.md explains the record."""
import json
import os
import re
import subprocess
from contextlib import closing

import pytest
from agent import NO_SWEEP, STRICT
from intruders import Hog, events
from machine import QUOTA_FILE, allowed, make_cgroup, mount, move, quota, twin, wait_for
from nri import Runtime
from pod_tree import Pod
from releases import claim, program, wait_for_record_of_claims

from tests.released.record import COMMIT, IS_RECORDING, hold, shape

FLAGS = (*STRICT, *NO_SWEEP, "--allocator", "agent", "--shield", "host,irq", "--log-format", "json")
PINS_FLAGS = ("--reserved-cpus", "0", "--mixed-cpus", "1", *NO_SWEEP, "--allocator", "agent",
              "--on-bad-settings", "keep")
# The keys and labels whose values are words of ours, and not the user's or the machine's.
FIXED_KEYS = ("policy", "allocator", "mode", "qos", "placement", "kind", "outcome", "class",
              "level", "version", "origin")
FREE_LABELS = ("namespace", "pod", "container", "numa_node", "cpus")

pytestmark = pytest.mark.once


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
        # A shield's map holds its record, and is as long as that.
        size = "" if pin.name.startswith("shield-") else f" of {info['bytes_value']}"
        yield f"{name} {info['type']}, keys of {info['bytes_key']}, values{size}"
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


def why_facts(agent, owner):
    """Only the host's losses are certain to be there, since the test plants one."""
    def answer():
        whole = printed(agent, "why", "db")
        losses = [each for each in whole["losses"] if each["cause"] == "host" and each["longest"]]
        return losses and whole["longest_stall_time"] and whole | {"losses": losses}

    with Hog.start(cpu=int(allowed(owner.pid))) as hog:
        hog.wait_until_it_has_run(0.2)
    found = wait_for("the loss", answer)
    found["events"] = [each for each in found["events"] if each["kind"] == "placement"]
    for stretch in found["losses"][0]["longest"]:
        stretch.update(waiter=None, waiter_thread=None)
    yield from shape("why", found, ("cause",))


def history_facts(agent):
    def records(row):
        files = agent.state.glob(f"history/v1/{row}-00000001.jsonl")
        # The agent may be in the middle of the last line.
        return [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]

    def host_loss():
        return next((each for each in records("losses")
                     if "host" in each.get("stints", ()) and "longest" in each), None)

    loss = wait_for("the loss to be stored", host_loss)
    loss.pop("sibling", None)
    for key in ("lost", "stints"):
        loss[key] = {"host": loss[key]["host"]}
    yield from shape("history/v1/losses", loss)
    yield from shape("history/v1/events", wait_for("an event", lambda: records("events"))[0])


def data_facts(agent):
    for name in ("pins.json", "claims.json", "settings.json"):
        record = json.loads((agent.state / name).read_text())
        yield from shape(name, record, ("version", "kind", *["origin"] * (name == "pins.json")))


def attribute_facts(name, cgroup):
    value = os.getxattr(cgroup, f"trusted.cpuwarden.{name}").decode().rstrip("\0\n")
    yield f"trusted.cpuwarden.{name} {value!r}"


def pin_facts(agent):
    """One pin by command and one from a file, which between them ask for all that a pin can."""
    yield from shape("pin", printed(agent, "pin", "cgroup/batch/feed", "--cpus", "2"))
    yield from shape("unpin", printed(agent, "unpin", "cgroup/batch/feed"), FIXED_KEYS)
    printed(agent, "pin", "cgroup/batch/feed", "--cpus", "1", "--device", "eth1", "--cpu-shared",
            "--idle-siblings", "--irq-load-balancing", "disable", "--cpu-c-states", "disable")
    (agent.home / "pins.yaml").write_text("{target: cgroup/later, cpuset: '5'}")
    yield from shape("reload", printed(agent, "reload"))
    status = printed(agent, "status")
    yield from shape("status", {key: status[key] for key in ("pins", "containers")}, FIXED_KEYS)


def resize_through_nri(runtime, pod, workload):
    cgroup = f"/{workload.cgroup.relative_to(mount())}"
    runtime.ask("UpdateContainer", pod, cgroup, milli=1000, wanted_milli=2000)
    wait_for("its second CPU", lambda: len(os.sched_getaffinity(workload.pid)) == 2)


@pytest.fixture(autouse=True)
def recorded_from_the_release(monkeypatch):
    if IS_RECORDING:
        monkeypatch.setattr("agent.CPUWARDEN", str(program(COMMIT)))


def test_nothing_released_is_lost(own_agent, no_shared_agent):
    """All from one agent, since under emulation a start is slow."""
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


def test_nothing_released_of_pins_claims_and_the_history_is_lost(batch, own_agent):
    agent, file, socket = own_agent, own_agent.home / "pins.yaml", own_agent.home / "nri.sock"
    make_cgroup(batch / "feed")
    (batch / "cgroup.subtree_control").write_text("-cpuset")
    file.write_text("")
    claim(agent, claimant := Pod(agent, "claimant", "burstable"), node=1, count=1)
    with closing(Runtime(socket)) as runtime:
        agent.start(*PINS_FLAGS, "--workloads", str(file), "--nri-socket", str(socket))
        runtime.accept()
        try:
            pod = Pod(agent, "resized")
            resized = pod.start("main", 1000)
            wait_for("its CPU", lambda: allowed(resized.pid).isdigit())
            resize_through_nri(runtime, pod, resized)
            db = claimant.start("db", 100, command=("spin",))
            wait_for("its claim", lambda: allowed(db.pid).isdigit())
            fields = [*pin_facts(agent)]
            stored = [*attribute_facts("request", resized.cgroup),
                      *attribute_facts("enabled", batch)]
            fields += why_facts(agent, db)
            audit = printed(agent, "audit")
            fields += shape("audit", audit | {"checks": [
                each | {"cure": None} for each in audit["checks"]]}, ("name",))
            wait_for_record_of_claims(agent)
            stored += [*data_facts(agent), *history_facts(agent)]
            resized.kill()
            pod.delete()
            wait_for("the release", lambda: any(each["kind"] == "release" and
                     each["container"]["pod"] == "resized" for each in events(agent)))
            fields += (fact for each in events(agent) for fact in shape("events", each, ("kind",))
                       if each["kind"] in ("placement", "change", "release"))
        finally:
            agent.stop()
            agent.end_workloads()
            claimant.delete()
            assert agent.cli("uninstall", *agent.flags).returncode == 0
    hold(pins_and_why=fields, data=stored)
