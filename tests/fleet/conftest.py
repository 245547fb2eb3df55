"""A real API server with the chart in it, and 500 nodes that exist only as objects."""
import json
import os
import subprocess

import pytest

NODES = 500


def run_kubectl(*words, stdin=None, path=""):
    environment = {**os.environ, "PATH": f"{path}:{os.path.abspath('deploy')}:{os.environ['PATH']}"
                   .lstrip(":")}
    return subprocess.run(["kubectl", *words], input=json.dumps(stdin), env=environment,
                          capture_output=True, text=True)


def conditions(is_far):
    memory = {"status": "False", "message": "it has 3 GiB on node 0"} if is_far else {}
    return [{"type": each, "status": "True", **(memory if each == "MemoryLocal" else {})}
            for each in ("Placed", "Alone", "FromStart", "MemoryLocal")]


def cpunode(number):
    """Every tenth node has a stall and a pod that waits. The last has no pod, and has stopped."""
    containers = [{"namespace": f"team{slot % 2}", "pod": f"db-{number}-{slot}",
                   "container": "main", "state": "Exclusive", "numaNodes": "1",
                   "cpus": f"{4 * slot}-{4 * slot + 3}", "busyPercent": slot,
                   "conditions": conditions(number == 7)}
                  for slot in range(8 * (number < NODES - 1))]
    waiting = {"namespace": "default", "pod": f"big-{number}", "container": "main",
               "state": "Waiting", "reason": 'it needs 40 "whole" CPUs, 100% \\ é'}
    stall = {"time": "2026-01-31T03:12:01Z", "namespace": "team0", "pod": f"db-{number}-0",
             "container": "main", "microseconds": 1000 + 100 * number, "cause": "host",
             "author": "cron.service (gzip)"}
    is_tenth = number % 10 == 0
    return {"apiVersion": "fleet.cpuwarden/v1", "kind": "CPUNode",
            "metadata": {"name": f"n{number}"},
            "status": {"step": "allocate", "health": "OK" if containers else "Stopped",
                       "agent": {"namespace": "cpuwarden", "pod": f"cpuwarden-{number}"},
                       "exclusiveCPUs": 32, "mostFreeCores": number % 13,
                       "numaNodes": [{"id": node, "freeCores": node * (number % 13),
                                      "freeCPUs": 2 * node * (number % 13), "exclusiveCPUs": 16}
                                     for node in (0, 1)],
                       "containers": containers + [waiting] * is_tenth,
                       "stalls": [stall] * is_tenth}}


@pytest.fixture(scope="session")
def kubectl():
    if "cpuwarden-cluster" not in os.environ.get("KUBECONFIG", ""):
        pytest.exit("these tests fill a cluster with objects; run them with make test-fleet", 2)
    return run_kubectl


@pytest.fixture(scope="session")
def admin(kubectl):
    def run(*words, stdin=None):
        done = kubectl(*words, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    subprocess.run(["helm", "install", "--create-namespace", "-n", "cpuwarden", "cpuwarden",
                    "deploy/helm/cpuwarden", "--set", "nodeSelector.no=node"], check=True)
    run("wait", "--for=condition=Established", "crd/cpunodes.fleet.cpuwarden")
    run("create", "clusterrolebinding", "reader", "--clusterrole=cpuwarden-view", "--user=reader")
    run("create", "clusterrolebinding", "viewer", "--clusterrole=view", "--user=viewer")
    run("create", "--validate=false", "-f", "-",
        stdin={"apiVersion": "v1", "kind": "List", "items": list(map(cpunode, range(NODES)))})
    return run
