"""What ASan, UBSan and LeakSanitizer report, from any process that a test starts.

Reports go to files: a status or a line on stderr is lost when a test kills the agent, restarts it
or expects it to fail.
"""
import os
from pathlib import Path

REPORTS = Path("/tmp/sanitizer-reports")


def collect_reports() -> None:
    REPORTS.mkdir(exist_ok=True)
    # Some commands run as nobody.
    REPORTS.chmod(0o1777)
    os.environ["ASAN_OPTIONS"] = f"log_path={REPORTS}/report:detect_leaks=1"
    os.environ["UBSAN_OPTIONS"] = f"log_path={REPORTS}/report:print_stacktrace=1"


def take_reports() -> str:
    """Those since the last call."""
    reports = []
    for file in sorted(REPORTS.glob("report.*")):
        reports.append(f"A sanitizer reported on process {file.suffix[1:]}:\n"
                       + file.read_text(errors="replace"))
        file.unlink()
    return "\n".join(reports)
