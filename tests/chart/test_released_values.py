"""The values that the last release's chart takes. docs/dev/compatibility.md explains the record."""
import json
import os
from pathlib import Path

import yaml

from tests.released.record import IS_RECORDING, hold, shape

CHART = (Path(os.environ["CPUWARDEN"]).parent if IS_RECORDING else Path()) / "deploy/helm/cpuwarden"


def accepted(path, rule, definitions):
    """Each value of a schema with each of its types, or else with each of its words."""
    if "$ref" in rule:
        rule = definitions[rule["$ref"].rpartition("/")[2]]
    types = rule.get("type", [])
    for each in [*rule.get("enum", []), *([types] if isinstance(types, str) else types)]:
        yield f"{path} {each}"
    inner = [*((f"{path}.{key}", each) for key, each in rule.get("properties", {}).items()),
             *((path, each) for each in rule.get("allOf", [])),
             (f"{path}[]", rule.get("items")), (f"{path}.*", rule.get("additionalProperties"))]
    for name, each in inner:
        if each:
            yield from accepted(name, each, definitions)


def test_values_and_their_defaults():
    schema = json.loads((CHART / "values.schema.json").read_text())
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    hold(chart=[*accepted("values", schema, schema["definitions"]),
                *shape("defaults", defaults, ("step", "taint", "repository", "podMonitor", "rules",
                                              "dashboard"))])
