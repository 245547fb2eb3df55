"""docs/kubernetes.md, followed from the installation of the chart to its removal."""

import re
import shlex

import pytest
from control_plane import helm, kubectl
from guides import commands
from pods import IMAGE

# A command, and the here-document that it may have.
LINE = re.compile(r"^(.+?)(?: <<END\n((?s:.*?))^END)?$", re.M)


def fit_to_the_node(manifest):
    """It has neither a registry nor a network for pods."""
    assert "image: busybox\n" in manifest
    return (manifest.replace("image: busybox\n", f"image: {IMAGE}\n")
            .replace("\nspec:\n", "\nspec:\n  hostNetwork: true\n"))


def run(line, document):
    program, *words = shlex.split(line.replace("$IMAGE", "cpuwarden"))
    client = {"helm": helm, "kubectl": kubectl}[program]
    return client(*words, stdin=document and fit_to_the_node(document))


@pytest.mark.short
@pytest.mark.once
@pytest.mark.step("removed")
def test_a_reader_of_the_guide_pins_a_pod_and_gets_the_node_back(warden):
    for command in commands("kubernetes.md"):
        output = "".join(run(line, document)
                         for line, document in LINE.findall(command.text.replace("\\\n", "")))
        print(f"$ {command.text}\n{output}")
        command.check(output)
    assert warden.snapshot() == warden.before_installation
