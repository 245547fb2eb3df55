"""The commands in the guides, so that tests can run them as they are written.

Every `sh` block is one command, and so is each line of a `console` block that begins with "$ ".
The lines after such a line are its output, in which a line "..." stands for any lines. A comment
just before a block changes that: "not run: REASON" leaves it out, and with "output varies" only
the exit status counts.
"""
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?^( *)```(\w*)\n(.*?)^\2```$", re.M | re.S)


@dataclass(frozen=True)
class Command:
    text: str
    shown: str | None = None

    def check(self, output: str) -> None:
        if self.shown is None:
            return
        pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n"
                          for line in self.shown.splitlines())
        assert re.fullmatch(pattern, output), (
            f"$ {self.text}\nprints\n{output}but the guide shows\n{self.shown}")


def commands(page: str) -> list[Command]:
    found = []
    for note, _, language, body in BLOCK.findall((DOCS / page).read_text()):
        assert re.fullmatch("|output varies|not run: .+", note), f"{page}: unknown note '{note}'"
        if note.startswith("not run"):
            continue
        body = textwrap.dedent(body)
        if language == "sh":
            found.append(Command(body))
        elif language == "console":
            for part in re.split(r"^\$ ", body, flags=re.M)[1:]:
                text, _, shown = part.partition("\n")
                found.append(Command(text, None if note else shown))
    assert found, f"{page} has no commands"
    return found
