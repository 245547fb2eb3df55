"""Running `cpuwarden plan`, and building what it reads."""
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.path.abspath(os.environ.get("CPUWARDEN", ROOT / "build/cpuwarden"))
# CPUs 0-7 on node 0 and 8-15 on node 1; the threads of a core are neighbours.
MACHINE = "pack:2 [numa] l3:1 core:4 pu:2"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status in (0, 1), self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def column(self, key):
        return [line.get(key) for line in self.lines]

    def assert_bad_input(self, cause):
        assert (self.status, self.out) == (2, "")
        assert cause in self.err and self.err.count("\n") == 1


def run(*arguments, stdin=b""):
    done = subprocess.run([BINARY, "plan", *map(str, arguments)], input=stdin, cwd=ROOT,
                          capture_output=True, timeout=20)
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


def plan(given, *options, topology=MACHINE, output="json"):
    """Plans `given`: bytes, text, or objects to send one to a line."""
    if isinstance(given, list):
        given = "".join(json.dumps(item) + "\n" for item in given)
    return run("--topology", topology, "--reserved-cpus", "0-1", "-o", output, *options, "-",
               stdin=given.encode() if isinstance(given, str) else given)


def pod(name, cpu=2, *, uid=None, node=None, phase=None, limits=None):
    resources = {"limits": {"cpu": cpu, "memory": "1Gi", **(limits or {})}}
    return {"kind": "Pod", "metadata": {"name": name, "uid": uid}, "status": {"phase": phase},
            "spec": {"nodeName": node, "containers": [{"name": "main", "resources": resources}]}}


def workload(kind, **spec):
    spec["template"] = {"spec": pod("")["spec"]}
    if kind == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    return {"kind": kind, "metadata": {"name": "w"}, "spec": spec}


def event(kind, item):
    return {"type": kind, "object": item}
