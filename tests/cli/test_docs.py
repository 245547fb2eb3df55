"""The docs agree with the program and with the tree. test_install.py checks their links."""
import re
import subprocess
import sys
from pathlib import Path

import pytest
from planning import BINARY, ROOT


def test_the_generated_reference_is_current():
    done = subprocess.run([sys.executable, "-B", ROOT / "tools/reference/generate.py", "--check",
                           Path(BINARY).parent], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("folder", ["agent", "deploy", "man", "mk", "tests", "tools"])
def test_each_page_that_a_file_names_exists(folder):
    named = {(str(file.relative_to(ROOT)), page.decode())
             for file in (ROOT / folder).rglob("*") if file.is_file() and file.suffix != ".pyc"
             for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())}
    assert [each for each in sorted(named) if not (ROOT / each[1]).exists()] == []
