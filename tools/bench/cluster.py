"""What an idle agent costs when it watches its pods and keeps its CPUNode, as in the chart."""
import base64
import json
import os
import subprocess
import time
from collections import defaultdict
from itertools import chain
from typing import Any

from agent import running_agent
from idle import ROUNDS, WINDOW_SECONDS
from node import BUSY_NODE, VARIABLES, Node, Pod
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build, Sandbox, wait_for

NODE = "bench"


def _kubectl(*words: str, stdin: object = None) -> str:
    return subprocess.check_output(["kubectl", *words], input=json.dumps(stdin), text=True)


def _manifest(pod: Pod) -> dict[str, Any]:
    """It has as many variables as the pod's bundle, which makes it as large as a real pod."""
    variables = [{"name": name, "value": value} for name, value in VARIABLES.items()]
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": pod.name, "labels": {"app": pod.name, "tier": "backend"}},
            "spec": {"nodeName": NODE, "containers": [{
                "name": "main", "image": "unused", "env": variables,
                "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}}}]}}


def _register(node: Node) -> None:
    _kubectl("create", "-f", "deploy/helm/cpuwarden/files/cpunode.yaml")
    _kubectl("wait", "--for=condition=Established", "crd/cpunodes.fleet.cpuwarden")
    _kubectl("create", "-f", "-", stdin={"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}},
        *map(_manifest, node.pods)]})


def _as_in_a_pod(sandbox: Sandbox) -> list[str]:
    """Returns a wrapper that gives the agent a service account, in a mount namespace of its own."""
    config = json.loads(_kubectl("config", "view", "--flatten", "--minify", "-o", "json"))
    server = config["clusters"][0]["cluster"]
    account = sandbox.home / "var/run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    (account / "token").write_text(config["users"][0]["user"]["token"])
    (account / "ca.crt").write_bytes(base64.b64decode(server["certificate-authority-data"]))
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var && exec "$@"',
            str(sandbox.home / "var"), "env", "KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"KUBERNETES_SERVICE_PORT={server['server'].rpartition(':')[2]}"]


def _is_published() -> bool:
    return _kubectl("get", "cpunodes", "-o", "jsonpath={..health}") not in ("", "Stopped")


def cluster(node: Node) -> Rows:
    if "cpuwarden-cluster" not in os.environ.get("KUBECONFIG", ""):
        raise BenchError("this benchmark fills a cluster with pods; run it with make bench-cluster")
    node.resize(BUSY_NODE)
    _register(node)
    wrapper = _as_in_a_pod(node.sandbox)
    sizes: dict[Build, list[float]] = defaultdict(list)
    usage: dict[Build, list[float]] = defaultdict(list)
    with node.guest("spin", exclusive=True):
        for build in chain(*node.sandbox.rounds(ROUNDS)):
            with running_agent(node.sandbox, build, "--node-name", NODE, wrapper=wrapper) as agent:
                wait_for("the pods", lambda: agent.metric("api_server_connected") == 1)
                wait_for("the CPUNode", _is_published)
                agent.status()
                before = agent.cpu_seconds()
                time.sleep(WINDOW_SECONDS)
                usage[build].append(100 * (agent.cpu_seconds() - before) / WINDOW_SECONDS)
                sizes[build].append(agent.resident_mib())
    for build in sizes:
        yield build, Row("CPU when idle, with an API server", "%", Figure.median(usage[build]),
                         target=Target("figure", "<", 0.1))
        yield build, Row("Resident memory, with an API server", "MiB", Figure.median(sizes[build]),
                         target=Target("figure", "<", 12))
