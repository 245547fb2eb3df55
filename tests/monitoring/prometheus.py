"""A real Prometheus on loopback, with the shipped configuration and rules."""
import json
import re
import shutil
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = ROOT / "deploy/monitoring"
DEADLINE = 60
# What Kubernetes discovery would add to the target.
AGENT_POD = "{namespace: cpuwarden, pod: cpuwarden-x7k2p, container: agent}"

T = TypeVar("T")


def wait_for(what: str, probe: Callable[[], Optional[T]]) -> T:
    deadline = time.monotonic() + DEADLINE
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


class Prometheus:
    def __init__(self, program: Path, directory: Path, target: str) -> None:
        config = (SHIPPED / "prometheus.yaml").read_text().replace("15s", "500ms")
        config = config.replace('"127.0.0.1:9743"]', f'"{target}"]\n        labels: {AGENT_POD}')
        assert target in config
        (directory / "prometheus.yaml").write_text(config)
        shutil.copy(SHIPPED / "alerts.yaml", directory)
        self.log = directory / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program, "--config.file=prometheus.yaml", "--storage.tsdb.path=data",
                 "--web.listen-address=127.0.0.1:0"], cwd=directory, stderr=log)

    def wait_until_ready(self) -> None:
        def log_says(pattern: str) -> Optional[re.Match[str]]:
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        wait_for("Prometheus", lambda: log_says("Server is ready"))
        self.address = wait_for("its port", lambda: log_says(r'"Listening on" address=(\S+)'))[1]

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def get(self, path: str, parameters: Optional[dict[str, str]] = None) -> Any:
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters or {})}"
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with without_proxy.open(url, timeout=DEADLINE) as reply:
                return json.load(reply)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """Each series' labels and value. Like Grafana, it takes NaN for no data."""
        return [(series["metric"], float(series["value"][1]))
                for series in self.get("query", {"query": expression})["result"]
                if series["value"][1] != "NaN"]

    def alerts(self) -> dict[str, Any]:
        return {rule["name"]: rule
                for group in self.get("rules")["groups"] for rule in group["rules"]}
