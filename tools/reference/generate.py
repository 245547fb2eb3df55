"""Usage: generate.py [--check] BUILD

Rewrites the generated part of each page in docs/reference, from the programs in BUILD and from the
chart. With --check it writes nothing, and fails with the difference if a page is stale.
"""
import argparse
import difflib
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy/helm/cpuwarden"
BEGIN = "<!-- make reference writes what follows. -->\n"
END = "<!-- End of what make reference writes. -->\n"
# The sample has only an example of these labels' values. Of any other label it has every value.
OPEN_LABELS = {"namespace", "pod", "container", "cpus", "cgroup", "numa_node", "type"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def code_list(words: Any) -> str:
    return ", ".join(f"`{word}`" for word in words)


def options_of(text: str) -> str:
    """Without --help, which comes last."""
    return text.partition("\nOptions:\n")[2].partition("  -h, --help")[0]


def commands(build: Path) -> Iterator[str]:
    program = build / "cpuwarden"
    listing = output(program, "--help").partition("\nCommands:\n")[2].partition("\n\n")[0]
    summaries = dict(line.split(maxsplit=1) for line in listing.splitlines())
    yield "| Command | Summary |\n|---|---|"
    for name, summary in summaries.items():
        yield f"| [`{name}`](#{name}) | {summary} |"

    agent_options = options_of(output(program, "agent", "--help"))
    for name in summaries:
        text = output(program, name, "--help")
        if name != "agent":
            text = text.replace(agent_options, "      (all the options of agent)\n")
        yield f"\n## {name}\n\n```text\n{text}```"


def labels_of(name: str, page: str) -> str:
    series = re.findall(rf"^{name}(?:_count)?(?:{{(.*)}})? ", page, re.M)
    if not series:
        sys.exit(f"{name} has no series; give it one in tools/reference/sample_metrics.c")
    values: dict[str, dict[str, None]] = {}
    for label, value in re.findall(r'(\w+)="([^"]*)"', ",".join(series)):
        values.setdefault(label, {})[value] = None
    return ", ".join(f"`{label}`" + ("" if label in OPEN_LABELS else f" ({', '.join(words)})")
                     for label, words in values.items())


def metrics(build: Path) -> Iterator[str]:
    page = output(build / "sample-metrics")
    meanings = dict(re.findall(r"^# HELP (\w+) (.*)", page, re.M))
    yield "| Name | Type | Labels | Meaning |\n|---|---|---|---|"
    for name, kind in sorted(re.findall(r"^# TYPE (\w+) (\w+)", page, re.M)):
        yield f"| `{name}` | {kind} | {labels_of(name, page)} | {meanings[name]} |"


def helm_values(_: Path) -> Iterator[str]:
    schema = json.loads((CHART / "values.schema.json").read_text())
    in_a_pool = schema["properties"]["pools"]["items"]["properties"]

    def resolve(value: Any) -> Any:
        return schema["definitions"][value["$ref"].split("/")[-1]] if "$ref" in value else value

    def accepted(value: Any) -> str:
        if "enum" in value:
            return f"one of {code_list(value['enum'])}"
        if "enum" in value.get("items", {}):
            return f"a list of any of {code_list(value['items']['enum'])}"
        kinds = value["type"] if isinstance(value["type"], list) else [value["type"]]
        names = {"array": "a list", "object": "a map", "integer": "an integer"}
        return " or ".join(names.get(kind, f"a {kind}") for kind in kinds)

    def rows(path: str, value: Any) -> Iterator[str]:
        value = resolve(value)
        if "properties" in value:
            for key, member in value["properties"].items():
                yield from rows(f"{path}.{key}", member)
        else:
            pool = "yes" if path.split(".")[0] in in_a_pool else "no"
            yield f"| `{path}` | {accepted(value)} | {pool} |"

    yield f"```yaml\n{(CHART / 'values.yaml').read_text()}```\n"
    yield "| Value | Accepts | A node pool can set it |\n|---|---|---|"
    for key, value in schema["properties"].items():
        # Helm itself gives every chart this one.
        if key != "global":
            yield from rows(key, value)


PAGES: dict[str, Callable[[Path], Iterator[str]]] = {
    "commands.md": commands, "helm.md": helm_values, "metrics.md": metrics}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("build", type=Path)
    arguments = parser.parse_args()

    differences: list[str] = []
    for name, generate in PAGES.items():
        page = ROOT / "docs/reference" / name
        old = page.read_text()
        head, _, rest = old.partition(BEGIN)
        if END not in rest:
            sys.exit(f"{page} needs the lines {BEGIN!r} and {END!r}")
        body = "\n".join(generate(arguments.build.resolve()))
        new = f"{head}{BEGIN}\n{body}\n\n{END}{rest.partition(END)[2]}"
        if arguments.check:
            differences += difflib.unified_diff(old.splitlines(True), new.splitlines(True),
                                                name, "generated", n=0)
        elif new != old:
            page.write_text(new)
    if differences:
        sys.exit(f"{''.join(differences)}docs/reference is stale; run make reference")


if __name__ == "__main__":
    main()
