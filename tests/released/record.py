"""The record of what is released: facts, one to a line, of which a later build may lose none."""
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
*EARLIER_COMMITS, COMMIT = (HERE / "commits").read_text().split()
# `make record-released` runs the same tests on the release, and they write the record.
IS_RECORDING = bool(os.environ.get("RECORD_RELEASED"))

JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer",
              float: "number"}


def _implied(facts: Iterable[str]) -> set[str]:
    """A fact's first words are a weaker fact, which a build may come to say more about."""
    return {fact[:gap.start()] for fact in facts for gap in re.finditer(" ", fact)}


def hold(**facts: Iterable[str]) -> None:
    """Fails if a line of NAME.txt is not among the facts that are given as NAME."""
    report = []
    for name in facts:
        file, now = HERE / f"{name}.txt", set(facts[name])
        if IS_RECORDING:
            file.write_text("".join(f"{fact}\n" for fact in sorted(now - _implied(now))))
        released = set(file.read_text().splitlines())
        assert released, f"{file.name} is empty"
        if lost := released - now - _implied(now):
            report += [f"lost from {file.name}: {fact}" for fact in sorted(lost)]
            report += [f"  new: {fact}" for fact in sorted(now - released - _implied(released))]
    assert not report, "\n".join(report)


def shape(path: str, value: object, fixed: Collection[str] = ()) -> Iterator[str]:
    """Each field of a JSON value with its type, and with its value if its key is in `fixed`."""
    if value is None:
        yield path
    elif path.rpartition(".")[2] in fixed and not isinstance(value, (dict, list)):
        yield f"{path} {JSON_TYPES[type(value)]} {value}"
    else:
        yield f"{path} {JSON_TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from shape(f"{path}[]", item, fixed)
    if isinstance(value, dict):
        for key, item in value.items():
            # A CPU's number or a file's path is data, and no field.
            yield from shape(f"{path}.{'*' if re.match('[0-9/]', key) else key}", item, fixed)
