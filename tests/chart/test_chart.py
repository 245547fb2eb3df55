"""What the chart renders, with real Helm and kustomize and no cluster."""
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

CHART = "deploy/helm/cpuwarden"
VERSION = yaml.safe_load(Path(CHART, "Chart.yaml").read_text())["appVersion"]
MONITORING = Path("deploy/monitoring")
HELMS_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "cpuwarden/pool")
POOLS = [{"name": "dpdk", "nodeSelector": {"nic": "fast", "zone": "a"}, "step": "allocate",
          "shields": ["host", "irq"], "image": {"tag": "next"},
          "settings": {"reservedSystemCPUs": "0-3",
                       "cpuManagerPolicyOptions": {"strict-cpu-reservation": False}}},
         {"name": "db", "nodeSelector": {"zone": "a"}, "extraArgs": [], "tolerations": []}]


def helm(values, namespace="cpuwarden"):
    return subprocess.run(["helm", "template", "any", CHART, "-n", namespace, "--values=-"],
                          input=json.dumps(values), capture_output=True, text=True)


def by_name(text):
    objects = [each for each in yaml.safe_load_all(text) if each]
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    assert len(named) == len(objects)
    return named


def render(**values):
    done = helm(values)
    assert done.returncode == 0, done.stderr
    return by_name(done.stdout)


def pod_of(objects, name):
    return objects["DaemonSet", name]["spec"]["template"]["spec"]


def settings_of(objects, name):
    volume = pod_of(objects, name)["volumes"][0]
    return objects["ConfigMap", volume["configMap"]["name"]]["data"]["config.yaml"]


def without_bookkeeping(value):
    """Each tool has its own way to know its objects."""
    if isinstance(value, list):
        return [without_bookkeeping(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: yaml.safe_load(each) if key == "config.yaml" else without_bookkeeping(each)
            for key, each in value.items() if key not in HELMS_LABELS}


def comparable(text):
    [hashed] = [name for kind, name in by_name(text) if kind == "ConfigMap"]
    objects = by_name(text.replace(hashed, "cpuwarden"))
    objects.pop(("Namespace", "cpuwarden"), None)
    # Only Helm can write the account's exact name there. Another test holds what both match.
    for (kind, _), each in objects.items():
        if kind == "ValidatingAdmissionPolicy":
            del each["spec"]["matchConditions"][0]["expression"]
        # Kustomize does not know that these kinds have no namespace, and kubectl ignores it.
        if kind.startswith("ValidatingAdmissionPolicy"):
            each["metadata"].pop("namespace", None)
    return without_bookkeeping(objects)


def kustomize(folder):
    return subprocess.run(["kubectl", "kustomize", folder], check=True, stdout=subprocess.PIPE,
                          text=True).stdout


@pytest.mark.parametrize("step, overlay", [
    ("observe", "base"), ("follow-kubelet",) * 2, ("allocate",) * 2, ("dra",) * 2, ("remove",) * 2])
def test_overlay_and_chart_agree(step, overlay):
    assert comparable(helm({"step": step}).stdout) == comparable(kustomize(f"deploy/{overlay}"))


def test_taint_component_and_chart_agree(tmp_path):
    deploy = os.path.relpath("deploy", tmp_path)
    (tmp_path / "kustomization.yaml").write_text(json.dumps(
        {"resources": [f"{deploy}/dra"], "components": [f"{deploy}/taint"]}))
    charted = helm({"step": "dra", "taint": "remove"}).stdout
    assert comparable(charted) == comparable(kustomize(tmp_path))


def applies(policy, user):
    """Evaluates the two forms of CEL that the policies use."""
    [condition] = policy["spec"]["matchConditions"]
    operator, text = re.fullmatch(r'request.userInfo.username( == |.matches\()"(.*)"\)?',
                                  condition["expression"]).groups()
    return user == text if operator == " == " else bool(re.search(text, user))


@pytest.mark.parametrize("rendered", [
    lambda: kustomize("tests/chart/renamed"),
    lambda: helm({"step": "dra", "taint": "remove"}, namespace="infra").stdout,
], ids=["kustomize", "helm"])
def test_renamed_agent_has_its_rights_and_its_policies_hold_it(rendered):
    objects = by_name(rendered())

    def each_of(wanted):
        return [each for (kind, _), each in objects.items() if kind == wanted]

    [agents] = each_of("DaemonSet")
    account = agents["spec"]["template"]["spec"]["serviceAccountName"]
    assert [each["subjects"] for each in each_of("ClusterRoleBinding")] == 4 * [
        [{"kind": "ServiceAccount", "name": account, "namespace": "infra"}]]
    policies = [objects["ValidatingAdmissionPolicy", each["spec"]["policyName"]]
                for each in each_of("ValidatingAdmissionPolicyBinding")]
    for user, is_held in [(f"system:serviceaccount:infra:{account}", True),
                          ("system:serviceaccount:cpuwarden:default", False),
                          ("system:serviceaccount:kube-system:node-controller", False),
                          ("system:node:cpuwarden", False)]:
        assert [applies(policy, user) for policy in policies] == [is_held] * 4, user


def test_nodes_can_be_patched_only_with_a_taint_and_never_without_its_policy():
    def rights(**values):
        return sorted(kind for kind, name in render(**values) if name == "cpuwarden-taint")

    assert rights(step="dra") == []
    assert rights(step="remove", pools=[POOLS[1] | {"taint": "restore"}]) == [
        "ClusterRole", "ClusterRoleBinding", "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding"]


@pytest.mark.parametrize("version, has_objects", [("1.29.9", False), ("1.30.0-gke.1", True)])
def test_agents_may_write_cpunodes_only_where_a_policy_can_hold_them(version, has_objects):
    rendered = subprocess.run(["helm", "template", CHART, "--kube-version", version], check=True,
                              stdout=subprocess.PIPE, text=True).stdout
    assert ("cpunodes" in rendered, "ValidatingAdmissionPolicy" in rendered) == (has_objects,) * 2


def test_gke_and_openshift_admit_the_pods():
    objects = render()
    [scope] = objects["ResourceQuota", "cpuwarden"]["spec"]["scopeSelector"]["matchExpressions"]
    assert scope["values"] == [pod_of(objects, "cpuwarden")["priorityClassName"]]
    assert {"apiGroups": ["security.openshift.io"], "resources": ["securitycontextconstraints"],
            "resourceNames": ["privileged"],
            "verbs": ["use"]} in objects["ClusterRole", "cpuwarden"]["rules"]


def is_scheduled(pod, labels):
    terms = pod.get("affinity", {}).get("nodeAffinity", {}).get(
        "requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms")
    return pod["nodeSelector"].items() <= labels.items() and (terms is None or any(
        all(each["operator"] == "NotIn" and labels.get(each["key"]) not in each["values"]
            for each in term["matchExpressions"]) for term in terms))


def test_each_node_gets_the_first_pool_that_it_matches():
    objects = render(pools=POOLS)
    for nic, zone in itertools.product(("fast", "slow", None), ("a", "b", None)):
        labels = {"kubernetes.io/os": "linux", "nic": nic, "zone": zone}
        found = [name for kind, name in objects
                 if kind == "DaemonSet" and is_scheduled(pod_of(objects, name), labels)]
        pool = "" if zone != "a" else "-dpdk" if nic == "fast" else "-db"
        assert found == [f"cpuwarden{pool}"], labels


def test_pool_overrides_only_what_it_names():
    objects = render(step="follow-kubelet", extraArgs=["--log-format=json"], pools=POOLS,
                     image={"repository": "example.com/cw"},
                     settings={"reservedSystemCPUs": "0", "topologyManagerScope": "pod"})
    agents = [pod_of(objects, f"cpuwarden{pool}")["containers"][0] for pool in ("-dpdk", "-db", "")]
    assert [(each["image"], " ".join(each["args"])) for each in agents] == [
        ("example.com/cw:next", "--allocator agent --shield=host --shield=irq --log-format=json"),
        (f"example.com/cw:{VERSION}", "--allocator kubelet"),
        (f"example.com/cw:{VERSION}", "--allocator kubelet --log-format=json")]
    assert pod_of(objects, "cpuwarden-db")["tolerations"] == []
    assert yaml.safe_load(settings_of(objects, "cpuwarden-dpdk")).items() >= {
        "reservedSystemCPUs": "0-3", "topologyManagerScope": "pod",
        "cpuManagerPolicyOptions": {"strict-cpu-reservation": False}}.items()
    assert yaml.safe_load(settings_of(objects, "cpuwarden"))["reservedSystemCPUs"] == "0"


def test_removal_reaches_every_pool_with_its_flags():
    objects = render(step="remove", extraArgs=["--kubelet-dir=/data"], pools=POOLS[:1])
    for name in ("cpuwarden", "cpuwarden-dpdk"):
        [uninstall] = pod_of(objects, name)["initContainers"]
        assert uninstall["args"][-1] == "--kubelet-dir=/data"


@pytest.mark.parametrize("reserved", [0, "0", "0-1,4"])
def test_agent_reads_the_settings_and_a_change_rolls_the_pods(tmp_path, reserved):
    objects = render(step="allocate", settings={
        "reservedSystemCPUs": reserved, "cpuManagerPolicyOptions": {"full-pcpus-only": True}})
    (tmp_path / "config.yaml").write_text(settings_of(objects, "cpuwarden"))
    planned = subprocess.run(
        [os.environ["CPUWARDEN"], "plan", "--topology", "core:32 pu:2", "-o", "json",
         "--config", tmp_path / "config.yaml", "examples/pods.yaml"], stdout=subprocess.PIPE)
    assert json.loads(planned.stdout.splitlines()[0])["reserved"] == str(reserved)
    before, after = (each["DaemonSet", "cpuwarden"]["spec"]["template"]
                     for each in (render(step="allocate"), objects))
    assert before["spec"]["volumes"] != after["spec"]["volumes"]


def test_monitoring_is_that_of_deploy_monitoring():
    objects = render(monitoring={"podMonitor": True, "rules": True, "dashboard": True,
                                 "labels": {"release": "prometheus"}})
    monitor, rules = objects["PodMonitor", "cpuwarden"], objects["PrometheusRule", "cpuwarden"]
    dashboard = objects["ConfigMap", "cpuwarden.dashboard"]
    assert monitor["spec"] == yaml.safe_load((MONITORING / "podmonitor.yaml").read_text())["spec"]
    assert rules["spec"] == yaml.safe_load((MONITORING / "alerts.yaml").read_text())
    assert json.loads(dashboard["data"]["cpuwarden.json"]) == json.loads(
        (MONITORING / "dashboard.json").read_text())
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    for each in (monitor, rules, dashboard):
        assert each["metadata"]["labels"]["release"] == "prometheus"


@pytest.mark.parametrize("values, cause", [
    ({"step": "enforce"}, "/step"),
    ({"shield": ["host"]}, "shield"),
    ({"shields": ["irqs"]}, "/shields/0"),
    ({"settings": {"reservedSystemCpus": "0"}}, "reservedSystemCpus"),
    ({"pools": [{"name": "a"}]}, "nodeSelector"),
    ({"pools": [{"name": "a", "nodeSelector": {}}]}, "nodeSelector"),
    ({"pools": [POOLS[1]] * 2}, 'two pools are called "db"'),
    ({"pools": [POOLS[1] | {"name": "default"}]}, 'two pools are called "default"'),
    ({"pools": [POOLS[0] | {"name": f"p{n}"} for n in range(9)]}, "one label"),
])
def test_bad_values_are_refused_by_name(values, cause):
    done = helm(values)
    assert done.returncode != 0 and cause in done.stderr


def test_lint_finds_nothing():
    assert subprocess.run(["helm", "lint", "--strict", CHART]).returncode == 0


@pytest.mark.parametrize("values, is_lifted", [
    ({}, False), ({"gate": None}, False), ({"gate": False}, True),
    ({"pools": [{"name": "p", "nodeSelector": {"a": "b"}, "gate": False}]}, True)])
def test_only_an_explicit_false_lifts_the_gate(values, is_lifted):
    name = "cpuwarden-p" if "pools" in values else "cpuwarden"
    [agent] = pod_of(render(step="allocate", **values), name)["containers"]
    assert ("--gate=false" in agent["args"]) == is_lifted


@pytest.mark.parametrize("step", ["allocate", "remove"])
def test_taint_key_reaches_the_agent_and_its_policy(step):
    done = helm({"step": step, "taint": "remove", "taintKey": "startup.example/cpus"})
    assert "--taint-key=startup.example/cpus" in done.stdout
    assert 't.key != "startup.example/cpus"' in done.stdout and "not-ready" not in done.stdout


def test_every_documented_upgrade_keeps_the_operators_values():
    pages = [Path("README.md"), *Path("docs").rglob("*.md"), Path(CHART, "templates/NOTES.txt")]
    commands = [line for page in pages for line in page.read_text().splitlines()
                if "helm upgrade" in line]
    assert commands and not [line for line in commands if "--reuse-values" not in line]
