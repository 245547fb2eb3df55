"""The shipped rules and dashboard, against a Prometheus that scrapes the real agent."""
import json
import re
import subprocess

import pytest

from prometheus import ROOT, SHIPPED, wait_for

DASHBOARD = json.loads((SHIPPED / "dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if "targets" in panel}
ALERTS = re.findall(r"- alert: (\w+)", (SHIPPED / "alerts.yaml").read_text())
VICTIM = {"namespace": "host", "pod": "shop", "container": "db"}


def expand(query, **chosen):
    """Fills in the variables as Grafana does; those not chosen are at All."""
    values = {variable["name"]: variable.get("allValue")
              for variable in DASHBOARD["templating"]["list"]}
    values.update(chosen, __rate_interval="5m")
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def assert_selectors_match(prometheus, expression):
    """A misspelt name or label is no error to Prometheus, and an `or` or a sum would hide it."""
    selectors = re.findall(r"(?<![\w\"])(?:cpuwarden_\w+|up\b)(?:{[^}]*})?", expression)
    assert selectors
    for selector in selectors:
        assert prometheus.query(selector), f"nothing matches {selector}"


def by_label(prometheus, title, label, **chosen):
    expression = expand(PANELS[title]["targets"][0]["expr"], **chosen)
    return {labels[label]: value for labels, value in prometheus.query(expression)}


@pytest.mark.parametrize("arguments", [
    ["check", "config", "--lint-fatal", SHIPPED / "prometheus.yaml"],
    ["test", "rules", ROOT / "tests/monitoring/alerts_test.yaml"]], ids=["check", "test"])
def test_promtool(programs, arguments):
    subprocess.run([programs / "promtool", *arguments], check=True)


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_is_tested_both_firing_and_quiet(name):
    cases = (ROOT / "tests/monitoring/alerts_test.yaml").read_text()
    assert re.search(rf"alertname: {name}, eval_time: \w+, exp_alerts: \[\]", cases)
    assert re.search(rf"alertname: {name}\s+eval_time: \w+\s+exp_alerts:.*\s+- exp_labels", cases)


def test_the_runbook_has_a_section_for_each_alert_and_no_other(prometheus):
    guide = (ROOT / "docs/diagnosis.md").read_text()
    alerts = prometheus.alerts()
    assert re.findall(r"^### (Cpuwarden\w+)$", guide, re.MULTILINE) == list(alerts) == ALERTS
    for name, alert in alerts.items():
        assert alert["annotations"]["runbook"] == f"docs/diagnosis.md#{name.lower()}"


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_reads_what_the_agent_exports(prometheus, name):
    expression = prometheus.alerts()[name]["query"]
    prometheus.query(expression)
    assert_selectors_match(prometheus, expression)


@pytest.mark.parametrize("name, labels", [("CpuwardenTimeStolen", {**VICTIM, "by": "host"}),
                                          ("CpuwardenConflict", VICTIM)])
def test_real_trouble_meets_an_alert_that_names_the_victim(prometheus, name, labels):
    # A few seconds of trouble would vanish in a mean over five minutes.
    expression = prometheus.alerts()[name]["query"].replace("[5m]", "[5s]")
    wait_for(name, lambda: any(labels.items() <= found.items()
                               for found, _ in prometheus.query(expression)))


@pytest.mark.parametrize("title", PANELS)
def test_a_panel_has_data_and_a_legend(prometheus, agent_address, title):
    assert PANELS[title]["datasource"]["uid"] == "${datasource}"
    for target in PANELS[title]["targets"]:
        for chosen in {}, {"node": agent_address, **VICTIM}:
            expression = expand(target["expr"], **chosen)
            assert_selectors_match(prometheus, expression)
            series = prometheus.query(expression)
            assert series, expression
            for labels, _ in series:
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels)


def test_the_dashboard_shows_the_intruder_and_the_drift(prometheus):
    wait_for("stolen time", lambda: by_label(prometheus, "Stolen time", "by", **VICTIM)["host"])
    assert by_label(prometheus, "Stolen time", "by", **VICTIM)["container"] == 0
    assert by_label(prometheus, "Violations on its node", "kind", **VICTIM)["drift"] > 0
    assert not by_label(prometheus, "Stolen time", "by", pod="another")
    assert not by_label(prometheus, "Violations on its node", "kind", pod="another")


def test_the_variables_offer_the_victim_and_not_the_agent(prometheus, agent_address):
    offered = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                           expand(variable["query"])).groups()
            offered[variable["name"]] = prometheus.get(f"label/{label}/values",
                                                       {"match[]": selector})
    assert offered == {"node": [agent_address], "namespace": ["host"], "pod": ["shop"]}


def test_the_pod_monitor_finds_the_daemon_set():
    monitor = (SHIPPED / "podmonitor.yaml").read_text()
    base = (ROOT / "deploy/base/kustomization.yaml").read_text()
    port = re.search(r"- port: (\w+)", monitor)[1]
    assert re.search(r"matchLabels:\s+(.+)", monitor)[1] in base
    assert re.search(r"namespace: \w+\n", monitor)[0] in base
    assert re.search(rf"ports:\s+- name: {port}\n",
                     (ROOT / "deploy/base/daemonset.yaml").read_text())
