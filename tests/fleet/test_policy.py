"""What the API server lets an agent put in a CPUNode."""
import json

import pytest

OWN = {"name": "own", "ownerReferences": [
    {"apiVersion": "v1", "kind": "Node", "name": "own", "uid": "1", "controller": True}]}
AGENT = {"namespace": "cpuwarden", "pod": "cpuwarden-x"}


@pytest.fixture
def create(kubectl, admin, tmp_path):
    """As the token of the pod cpuwarden-x on the node "own" would."""
    config = json.loads(admin("config", "view", "--raw", "--flatten", "--minify", "-o", "json"))
    config["users"][0]["user"].update({
        "as": "system:serviceaccount:cpuwarden:cpuwarden",
        "as-user-extra": {"authentication.kubernetes.io/node-name": ["own"],
                          "authentication.kubernetes.io/pod-name": ["cpuwarden-x"]}})
    (tmp_path / "config").write_text(json.dumps(config))
    return lambda metadata, status: kubectl(
        "create", f"--kubeconfig={tmp_path}/config", "--dry-run=server", "-f", "-",
        stdin={"apiVersion": "fleet.cpuwarden/v1", "kind": "CPUNode", "metadata": metadata,
               "status": status})


@pytest.mark.parametrize("metadata, status, refusal", [
    (OWN, {"agent": AGENT}, ""),
    (OWN, {}, ""),
    (OWN | {"name": "other"}, {}, "only its own node's"),
    ({"name": "own"}, {}, "deleted with its node"),
    (OWN | {"finalizers": ["a/b"]}, {}, "deleted with its node"),
    (OWN, {"agent": AGENT | {"pod": "other"}}, "only its own pod"),
    (OWN, {"agent": AGENT | {"namespace": "other"}}, "only its own pod"),
    (OWN, {"message": "two\nlines"}, "should match"),
    (OWN, {"containers": [{"reason": "\x1b[2J"}]}, "should match"),
])
def test_agent_writes_only_its_own_object_and_only_text(create, metadata, status, refusal):
    done = create(metadata, status)
    assert bool(done.returncode) == bool(refusal) and refusal in done.stderr, done.stderr


def test_object_goes_with_its_node(admin):
    uid = admin("create", "-o", "jsonpath={.metadata.uid}", "-f", "-",
                stdin={"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gone"}})
    admin("create", "-f", "-", stdin={
        "apiVersion": "fleet.cpuwarden/v1", "kind": "CPUNode", "metadata": {
            "name": "gone",
            "ownerReferences": [OWN["ownerReferences"][0] | {"name": "gone", "uid": uid}]}})
    admin("delete", "node", "gone")
    admin("wait", "--for=delete", "--timeout=90s", "cpunode/gone")
