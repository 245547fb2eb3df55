"""What plan reads, what it skips, and what it refuses to read."""
import json

import pytest
from planning import MACHINE, event, plan, pod, run, workload

YAML = """\
# A comment, and an empty document.
---
kind: Service
metadata: {name: db}
---
kind: Pod
metadata: {name: db, annotations: {note: café}}
spec:
  containers:
    - &base
      name: main
      resources:
        limits: {cpu: 2, memory: 1Gi}
    - <<: *base
      name: twin
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_as_people_save_it(encoding, newline):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    result = plan((mark + YAML).replace("\n", newline).encode(encoding))
    assert result.column("assignments") == [{"main": "2-3", "twin": "4-5"}]
    assert "skipped 1 Service" in result.err


def test_files_with_byte_order_marks_joined_by_cat():
    second = "---\n" + json.dumps(pod("b"))
    assert plan(YAML.encode("utf-8-sig") + second.encode("utf-8-sig")).column("pod") == ["db", "b"]


PODS = [pod("a"), pod("b")]


@pytest.mark.parametrize("given", [
    PODS,
    [PODS],
    [{"kind": "List", "items": PODS}],
    [{"kind": "PodList", "items": [{**item, "kind": None} for item in PODS]}],
    [event("ADDED", PODS[0]), event("BOOKMARK", {}), event("ADDED", PODS[1])],
    "".join(json.dumps(item, indent="\t") for item in PODS).encode("utf-16"),
    "\n---\n".join(map(json.dumps, PODS)),
], ids=["lines", "array", "List", "PodList", "events", "joined", "documents"])
def test_json_as_tools_print_it(given):
    assert plan(given).column("assignments") == [{"main": "2-3"}, {"main": "4-5"}]


@pytest.mark.parametrize("kind, spec, count", [
    ("Deployment", {}, 1),
    ("Deployment", {"replicas": 0}, 0),
    ("StatefulSet", {"replicas": 3}, 3),
    ("DaemonSet", {}, 1),
    ("Job", {"parallelism": 3, "completions": 2}, 2),
    ("CronJob", {"parallelism": 2}, 2),
])
def test_workloads(kind, spec, count):
    assert plan([workload(kind, **spec)]).column("pod") == [f"w-{i}" for i in range(count)]


def test_a_workload_is_not_counted_beside_its_own_pods():
    owner, child = workload("StatefulSet"), pod("made")
    owner["metadata"]["uid"] = "u"
    child["metadata"]["ownerReferences"] = [{"uid": "u"}]
    result = plan([owner, child])
    assert result.column("pod") == ["made"]
    assert "skipped StatefulSet default/w" in result.err


def test_another_projects_job_is_skipped():
    result = plan([{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {}}])
    assert (result.status, result.out) == (0, "")
    assert "skipped 1 Job" in result.err


def test_a_folder_is_read_in_order(tmp_path):
    for name in ("b.yml", "a.json", "notes.txt"):
        (tmp_path / name).write_text(json.dumps(pod(name)))
    assert run("--topology", MACHINE, "-o", "json", tmp_path).column("pod") == ["a.json", "b.yml"]


DUMP = [pod("here", node="n1"), pod("there", node="n2"), pod("waiting", phase="Pending"),
        pod("done", node="n1", phase="Succeeded"), pod("new")]


@pytest.mark.parametrize("options, pods, warning", [
    (["--node", "n1"], ["here", "new"], "default/done, which has finished"),
    (["--node", "n3"], ["new"], "no pod is on node n3"),
    ([], ["here", "there", "waiting", "new"], "choose one with --node"),
])
def test_a_cluster_dump(options, pods, warning):
    result = plan(DUMP, *options)
    assert result.column("pod") == pods
    assert warning in result.err


def test_a_dump_of_five_thousand_pods():
    items = [pod(f"p{i}", "10m", uid=f"u{i}", node=f"n{i % 50}") for i in range(5000)]
    result = plan([{"kind": "List", "items": items}], "--node", "n7")
    assert len(result.lines) == 100
    assert result.err.count("\n") == 1


@pytest.mark.parametrize("given, cause", [
    (YAML.replace("limits", "limts"), "<stdin>:13: unknown key 'limts'"),
    (YAML.replace("kind: Pod", "kind: pod"), "<stdin>:6: unknown kind 'pod'"),
    (YAML.replace("---\nkind: Pod", "kind: Pod"), "put '---' between documents"),
    ([pod("good"), pod("bad", "two")], "<stdin>:2: cpu: 'two'"),
    ([pod("a", uid="u"), pod("b", uid="u")], "this UID belongs to default/a"),
    ([pod("x" * 254)], "longer than 253 bytes"),
    ([pod(None)], "no metadata.name"),
    ([{"spec": {}}], "no kind"),
    ([event("ERROR", {})], "an event of type 'ERROR'"),
    ([workload("Deployment", replica=3)], "did you mean 'replicas'"),
    ([workload("Deployment", replicas=-1)], "replicas must be a whole number"),
    ([workload("Deployment", replicas=10**9)], "more than 200000 pods"),
    ("# nothing", "standard input is empty"),
    ([{"kind": "Deploymnet"}], "did you mean 'Deployment'"),
    ("[" + "0," * 10**7 + "0]", "more than 10000000 values"),
    ("NAME READY STATUS\ndb 1/1 Running\n", "not a Kubernetes object"),
], ids=lambda value: value[:20] if isinstance(value, str) else "")
def test_bad_input_prints_one_line_and_no_plan(given, cause):
    plan(given).assert_bad_input(cause)


@pytest.mark.parametrize("arguments, cause", [
    ([], "no pods given"),
    (["absent.yaml"], "cannot read absent.yaml"),
    (["-o", "yaml", "-"], "unknown output format"),
    (["--device", "gpu", "-"], "write RESOURCE=ADDRESS"),
    (["--cpu-manager-policy", "static", "-"], "needs reserved CPUs"),
])
def test_bad_usage(arguments, cause):
    run("--topology", MACHINE, *arguments).assert_bad_input(cause)


def test_what_is_not_modelled_is_named(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("memoryManagerPolicy: Static\ntopologyManagerPolicy: best-effort\n")
    item = pod("a", "99500m", limits={"x.io/gpu": 1})
    item["spec"]["runtimeClassName"] = "kata"
    result = plan([item, {"kind": "LimitRange"}], "--config", config)
    assert result.column("admitted") == [True]
    for subject in ("Memory Manager", "overhead", "--device x.io/gpu", "LimitRange", "99.5 CPUs"):
        assert subject in result.err
