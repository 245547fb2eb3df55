"""A Go server that the tests start and stop, with its settings and output in files."""

import os
import subprocess
from pathlib import Path

# Go's idle threads spin and its collector wakes them all, which emulated CPUs cannot afford.
GO_SETTINGS = {"GOMAXPROCS": "2", "GOGC": "400"}


def write_file(path: Path, text: str) -> None:
    """Replace a file at once, so that nobody reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}")
    draft.write_text(text)
    draft.rename(path)


class Daemon:
    def __init__(self, *argv: str, **environment: str) -> None:
        self.argv = argv
        self.environment = os.environ | GO_SETTINGS | environment
        self.name = Path(argv[0]).name
        self.log = Path(f"/var/log/{self.name}.log")
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self.argv, stdout=log, stderr=log, env=self.environment)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait(timeout=120)
            self._process = None

    def crashed(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def log_tail(self, lines: int = 25) -> str:
        text = self.log.read_text(errors="replace") if self.log.exists() else ""
        return "\n".join([f"--- {self.log}", *text.splitlines()[-lines:]])
