"""What `make install` and `make deb` ship: the files, the manual, completion and --help."""
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from planning import BINARY, ROOT

PREFIX = "/opt/cw"
# As readline would call it. Words arrive split at "=", as COMP_WORDBREAKS has it.
COMPLETE = """
source /usr/share/bash-completion/bash_completion
source "$1"
COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=("${@:3}") COMP_CWORD=$(($# - 3))
function=$(complete -p cpuwarden | cut -d ' ' -f 3)
$function cpuwarden "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=600,
                          **options).stdout


def make(*arguments, **options):
    build = os.path.relpath(Path(BINARY).parent, ROOT)
    output("make", "-s", f"BUILD={build}", *arguments, cwd=ROOT, **options)


def help_of(*command):
    return output(BINARY, *command, "--help")


def section(text, heading):
    return text.partition(f"\n{heading}:\n")[2].split("\n\n")[0]


def flags_of(command):
    flags = re.findall(r"^(?:  -., | {6})(--[a-z-]+)", section(help_of(command), "Options"), re.M)
    assert "--help" in flags
    return set(flags)


def files_under(root):
    return {str(path.relative_to(root)): path.stat().st_mode & 0o777
            for path in root.rglob("*") if path.is_file()}


COMMANDS = [line.split()[0] for line in section(help_of(), "Commands").splitlines()]
assert {"agent", "plan"} < set(COMMANDS)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    destination = tmp_path_factory.mktemp("with space")
    make("install", f"DESTDIR={destination}", f"PREFIX={PREFIX}", umask=0o077)
    assert os.listdir(destination) == ["opt"]
    return Path(f"{destination}{PREFIX}")


@pytest.fixture(scope="module")
def manual(prefix):
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou",
                           prefix / "share/man/man8/cpuwarden.8"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture
def complete(prefix, tmp_path):
    (tmp_path / "pods.yaml").touch()
    (tmp_path / "pods.d").mkdir()

    def offers(typed):
        line = f"cpuwarden {typed}"
        words = line.replace("=", " = ").replace("=  ", "= ").split(" ")
        script = prefix / "share/bash-completion/completions/cpuwarden"
        return set(output("bash", "-c", COMPLETE, "bash", script, line, *words, cwd=tmp_path,
                          env={"PATH": f"{prefix}/bin:/usr/bin"}).split())

    return offers


def test_layout(prefix):
    data = ["lib/systemd/system/cpuwarden.service",
            "lib/systemd/system/cpuwarden-uninstall.service",
            "lib/systemd/system-preset/80-cpuwarden.preset",
            "share/bash-completion/completions/cpuwarden", "share/man/man8/cpuwarden.8",
            "share/doc/cpuwarden/CHANGELOG.md",
            *(f"share/doc/cpuwarden/{page.relative_to(ROOT / 'docs')}"
              for page in ROOT.glob("docs/**/*.md"))]
    assert files_under(prefix) == {"bin/cpuwarden": 0o755, "bin/cpuwarden-gate": 0o755,
                                   **dict.fromkeys(data, 0o644)}


def dead_links(page):
    def prose(file):
        return re.sub(r"^```.*?^```", "", file.read_text(), flags=re.M | re.S)

    def anchors(file):
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", prose(file), re.M)}

    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            yield f"{page.name}: {path}#{anchor}"


def test_no_link_is_dead(prefix):
    pages = [ROOT / "README.md", *prefix.rglob("*.md")]
    assert [link for page in pages for link in dead_links(page)] == []


def test_installed_files_name_the_prefix_and_not_destdir(prefix, manual):
    units = prefix / "lib/systemd/system"
    assert f"\nExecStart={PREFIX}/bin/cpuwarden agent " in (units / "cpuwarden.service").read_text()
    assert (f"\nExecStart={PREFIX}/bin/cpuwarden uninstall "
            in (units / "cpuwarden-uninstall.service").read_text())
    assert f" {PREFIX}/share/doc/cpuwarden/" in manual


@pytest.mark.parametrize("bad", ["relative", "/with space"])
def test_a_prefix_that_no_unit_could_use_is_refused(tmp_path, capfd, bad):
    with pytest.raises(subprocess.CalledProcessError):
        make("install", f"DESTDIR={tmp_path}/", f"PREFIX={bad}")
    assert "absolute PREFIX" in capfd.readouterr().err
    assert not os.listdir(tmp_path)


def test_uninstall_removes_only_what_was_installed(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    others = {"usr/local/bin/other", "usr/local/share/doc/cpuwarden/notes.md"}
    for other in others:
        (tmp_path / other).touch()
    make("uninstall", f"DESTDIR={tmp_path}")
    assert set(files_under(tmp_path)) == others


def test_manual_has_the_version(manual):
    assert manual.splitlines()[-1].startswith(output(BINARY, "--version").strip())


@pytest.mark.parametrize("file, pattern", [
    ("CHANGELOG.md", r"^## (.*)"),
    ("deploy/base/kustomization.yaml", r"newTag: (.*)"),
    ("deploy/helm/cpuwarden/Chart.yaml", r"^version: (.*)"),
    ("deploy/helm/cpuwarden/Chart.yaml", r"^appVersion: (.*)"),
    ("docs/kubernetes.md", r"docker tag cpuwarden:(\S+)"),
    ("deploy/Containerfile", r"cpuwarden:(\S+)")])
def test_each_file_has_the_programs_version(file, pattern):
    version = re.search(pattern, (ROOT / file).read_text(), re.M)[1]
    assert output(BINARY, "--version") == f"cpuwarden {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_manual_has_each_flag_and_example_under_its_command(manual, command):
    parts = re.split(r"^(?:   )?(?=\S)", manual, flags=re.M)
    [part] = [each for each in parts if re.match(rf"cpuwarden (\w+\|)?{command}[ |]", each)]
    assert flags_of(command) - {"--help"} <= set(re.findall(r"--[a-z-]+", part))
    for line in section(help_of(command), "Examples").splitlines():
        assert line in part


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_flags_exist(command):
    examples = section(help_of(command), "Examples").replace("\\\n", "")
    uses = re.findall(rf"cpuwarden {command}\b([^|\n]*)", examples)
    assert uses
    for use in uses:
        own = shlex.split(use.partition(" -- ")[0], comments=True)
        assert {word.split("=")[0] for word in own if word.startswith("--")} <= flags_of(command)


def test_top_level_help_has_examples_whose_commands_exist():
    used = set(re.findall(r"cpuwarden (\w+)", section(help_of(), "Examples")))
    assert used and used <= set(COMMANDS)


def test_completes_commands(complete):
    assert complete("") == {*COMMANDS, "--help", "--version"}


@pytest.mark.parametrize("command", COMMANDS)
def test_completes_flags(complete, command):
    assert complete(f"{command} --") == flags_of(command)


@pytest.mark.parametrize("typed, offers", [
    ("res", "resize resume"),
    ("agent --reserved-", "--reserved-cpus --reserved-namespaces"),
    ("agent --allocator ", "auto agent kubelet"),
    ("agent --allocator=k", "kubelet"),
    ("agent --shield ", "host irq partition auto none"),
    ("agent --cpu-manager-policy ", "static none"),
    ("agent --topology-manager-policy ", "none best-effort restricted single-numa-node"),
    ("agent --write-watch=f", "false"),
    ("agent --observe --node-", "--node-name"),
    ("agent --node-name ", ""),
    ("agent --state-dir po", "pods.d"),
    ("agent --config po", "pods.d pods.yaml"),
    ("status -o ", "text json kubelet-state"),
    ("plan --node w1 po", "pods.d pods.yaml"),
    ("run --qos b", "burstable besteffort"),
    ("run --user roo", "root"),
    ("run --cpus=2 -- cpuwar", "cpuwarden cpuwarden-gate"),
    ("run -- cpuwarden pla", "plan"),
    ("nonsense --", ""),
])
def test_completes(complete, typed, offers):
    assert complete(typed) == set(offers.split())
