"""kubectl cpuwarden, against 500 CPUNodes."""
import json
import shutil
import subprocess

import pytest


@pytest.fixture
def plugin(kubectl, admin):
    return lambda *words, user="reader": kubectl("cpuwarden", *words, f"--as={user}")


def items(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["items"]


@pytest.mark.parametrize("words, count", [
    (["pods"], 50), (["pods", "-A"], 499 * 8 + 50), (["pods", "-n", "team1"], 499 * 4),
    (["-nteam1", "pods", "pod/db-3-1"], 1), (["pods", "--namespace=nobody"], 0),
    (["pods", "team1/db-3-1"], 1), (["victims", "--all-namespaces=true"], 50),
    (["pods", "-A", "--node", "n10"], 9), (["cores"], 1000), (["cores", "n499"], 2),
    (["victims"], 0), (["victims", "-A"], 50), (["victims", "-n", "team0", "db-20-0"], 1)])
def test_reader_gets_what_the_options_select(plugin, words, count):
    assert len(items(plugin(*words, "-o", "json"))) == count


def test_json_has_each_entry_whole_and_its_node(plugin):
    assert items(plugin("pods", "big-10", "-ojson")) == [{
        "node": "n10", "health": "OK", "namespace": "default", "pod": "big-10", "container": "main",
        "state": "Waiting", "reason": 'it needs 40 "whole" CPUs, 100% \\ é'}]


@pytest.mark.parametrize("shell, awk", [("dash", "mawk"), ("bash", "original-awk"),
                                        ("busybox", "busybox")])
def test_tables_are_the_same_with_any_shell_and_awk(admin, tmp_path, monkeypatch, shell, awk):
    def lines(*words):
        return subprocess.run([tmp_path / "sh", "deploy/kubectl-cpuwarden", *words], check=True,
                              stdout=subprocess.PIPE, text=True).stdout.splitlines()

    (tmp_path / "sh").symlink_to(shutil.which(shell))
    for name, program in (("awk", awk), ("sort", "sort"), ("kubectl", "kubectl")):
        (tmp_path / name).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert lines("pods", "db-7-3", "-n", "team1") == [
        "POD     CONTAINER  NODE  STATE      CPUS   NUMA  BUSY  PLACED  ALONE  FROM-START  "
        "MEMORY-LOCAL  REASON",
        "db-7-3  main       n7    Exclusive  12-15  1     3%    yes     yes    yes         "
        "no            -",
        "", "MemoryLocal is false for main: it has 3 GiB on node 0"]
    assert lines("pods", "big-0")[1].endswith('-             it needs 40 "whole" CPUs, 100% \\ é')
    assert lines("cores")[:2] == ["NODE  NUMA  FREE-CORES  FREE-CPUS  EXCLUSIVE  HEALTH",
                                  "n103  1     12          24         16         OK"]
    assert lines("victims", "-A")[:2] == [
        "STALL   TIME                  NAMESPACE  POD       CONTAINER  NODE  CAUSE  AUTHOR",
        "50.0ms  2026-01-31T03:12:01Z  team0      db-490-0  main       n490  host   "
        "cron.service (gzip)"]


def test_selector_goes_by_the_labels_of_pods_and_of_nodes(admin, plugin):
    admin("create", "-f", "-", stdin={"apiVersion": "v1", "kind": "Node", "metadata": {
        "name": "n5", "labels": {"pool": "dpdk"}}})
    admin("wait", "--for=create", "serviceaccount/default")
    admin("run", "big-20", "--image=none", "--labels=app=feed")
    assert [each["pod"] for each in items(
        plugin("pods", "-A", "-l", "app in (feed, x)", "-o", "json", user="viewer"))] == ["big-20"]
    assert "on no node yet" in plugin("why", "big-20", user="viewer").stderr
    assert items(plugin("pods", "-l", "app=other", "-o", "json", user="viewer")) == []
    assert [each["node"] for each in json.loads(
        admin("cpuwarden", "cores", "-l", "pool=dpdk", "-o", "json"))["items"]] == ["n5", "n5"]


def test_agent_that_is_not_running_is_named(kubectl, admin):
    done = kubectl("cpuwarden", "audit", "n1")
    assert done.returncode == 1 and "not running in its pod cpuwarden/cpuwarden-1" in done.stderr


def test_stopped_agent_is_named_beside_its_lines(plugin):
    assert "has stopped on n499," in plugin("cores").stderr
    assert not plugin("cores", "n498").stderr


@pytest.mark.parametrize("user, words, status, cause", [
    ("nobody", ["pods"], 1, "right to list cpunodes.fleet.cpuwarden"),
    ("reader", ["pods", "-l", "a=b"], 1, "right to list pods"),
    ("reader", ["cores", "-l", "a=b"], 1, "right to list nodes"),
    ("reader", ["why", "big-10"], 1, "create pods/exec in the namespace cpuwarden"),
    ("reader", ["why", "big-10"], 1, "main is waiting for CPUs: it needs 40"),
    ("viewer", ["top", "n1"], 1, "create pods/exec in the namespace cpuwarden"),
    ("reader", ["why", "web"], 1, "right to get pods in the namespace default"),
    ("viewer", ["why", "web"], 1, "no node has a pod web"),
    ("reader", ["pods", "web"], 1, "no node lists a pod web"),
    ("reader", ["audit", "n500"], 1, "no CPUNode n500"),
    ("reader", ["audit", "n499"], 1, "has stopped"),
    ("reader", ["why"], 2, "name a pod"),
    ("reader", ["pods", "a", "b"], 2, "one name"),
    ("reader", ["pods", "-o", "yaml"], 2, "only json"),
    ("reader", ["pods", "--since", "1h"], 2, "does not take --since"),
    ("reader", ["pods", "--wide"], 2, "no option --wide"),
    ("reader", ["nodes"], 2, "no command 'nodes'"),
])
def test_refusal_names_its_cause(plugin, user, words, status, cause):
    done = plugin(*words, user=user)
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr
