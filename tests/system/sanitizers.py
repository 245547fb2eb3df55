"""A pytest plugin for what the sanitizers report, from any process that a test starts.

Reports go to files: a status or a line on stderr is lost when a test kills the agent, restarts it
or expects it to fail.
"""
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

REPORTS = Path("/tmp/sanitizer-reports")


def pytest_configure() -> None:
    REPORTS.mkdir(exist_ok=True)
    # Some commands run as nobody.
    REPORTS.chmod(0o1777)
    os.environ["ASAN_OPTIONS"] = f"log_path={REPORTS}/report:detect_leaks=1"
    os.environ["UBSAN_OPTIONS"] = f"log_path={REPORTS}/report:print_stacktrace=1"
    os.environ["TSAN_OPTIONS"] = f"log_path={REPORTS}/report"


def take_reports() -> str:
    """Those since the last call."""
    reports = []
    for file in sorted(REPORTS.glob("report.*")):
        reports.append(f"A sanitizer reported on process {file.suffix[1:]}:\n"
                       + file.read_text(errors="replace"))
        file.unlink()
    return "\n".join(reports)


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """A sanitizer's report fails the test during which it came, whatever that test expected."""
    result = (yield).get_result()
    if reports := take_reports():
        if result.failed:
            result.sections.append(("Sanitizers", reports))
        else:
            result.outcome, result.longrepr = "failed", reports
