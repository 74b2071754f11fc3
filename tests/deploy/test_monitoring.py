import json
import re

import httpx
import pytest
import yaml

from kref.api.metrics import OfReplica, OfStream
from tests.support.servers import LOOPBACK, ROOT, Server, free_port, program, wait_for
from tests.support.service import Replica
from tests.support.topics import create_topic, produce
from tests.support.traffic import encoded, records

TOKEN = "a-token-for-prometheus"
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
OPERATIONS = (ROOT / "docs/operations.md").read_text()


class Prometheus(Server):
    """With the Compose stack's own configuration, but for the targets, the token and the pace."""

    def __init__(self, folder, replica):
        super().__init__(folder)
        config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        del config["alerting"]
        (job,) = config["scrape_configs"]
        job["static_configs"][0]["targets"] = [f"{LOOPBACK}:{replica.port}"]
        job["authorization"]["credentials_file"] = "token"
        (self.folder / "token").write_text(TOKEN)
        (self.folder / "alerts.yml").write_text(ALERTS.read_text())
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def command(self):
        return [
            program("prometheus", "Run scripts/install-tools.sh."),
            f"--config.file={self.folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={LOOPBACK}:{self.port}",
        ]

    def answers(self):
        return super().answers() and self._get("/-/ready").is_success

    def ask(self, what, **parameters):
        answer = self._get(f"/api/v1/{what}", **parameters).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def query(self, expression, **when):
        for variable, value in ("$job", "kref"), ("$namespace", ".*"), ("$__rate_interval", "1m"):
            expression = expression.replace(variable, value)
        return self.ask("query", query=expression, **when)["result"]

    def _get(self, path, **parameters):
        url = f"http://{LOOPBACK}:{self.port}{path}"
        return httpx.get(url, params=parameters, timeout=60, trust_env=False)


@pytest.fixture(scope="module")
def watched(tmp_path_factory, brokers):
    """A Prometheus that has scraped a kref on Kafka through two frames and some anomalies."""
    folder, topic = tmp_path_factory.mktemp("monitoring"), create_topic(brokers, 2)
    produce(brokers, topic, encoded([*records(3000), b"broken"]))
    env = {"KREF_TOKEN": TOKEN, "KREF_ALERTMANAGER": f"http://{LOOPBACK}:{free_port()}"}
    replica = Replica(folder, "--brokers", brokers, "--topic", topic, env=env)
    replica.http.headers["authorization"] = f"Bearer {TOKEN}"
    with Prometheus(folder / "prometheus", replica) as prometheus, replica:
        replica.counted(3001)
        wait_for(lambda: replica.answers("/v1/quality"))
        replica.post("/v1/frames/refit")
        replica.post("/v1/frames/pin")
        wait_for(lambda: prometheus.query("kref_frame_pinned == 1"))
        produce(brokers, topic, encoded([*records(500, 1), *[{"ms": 900, "zone": "a"}] * 30]))
        wait_for(lambda: prometheus.query('kref_stream_records_total{outcome="projected"} == 3530'))
        (alert, *_) = wait_for(lambda: prometheus.query("kref_alert_info"))
        yield prometheus, replica, alert["value"][0]


def test_promtool_passes_the_rules_own_tests(tool):
    tool("promtool", "check", "rules", "--lint-fatal", ALERTS)
    tool("promtool", "test", "rules", ALERTS.with_name("alerts.test.yml"))


def test_each_alert_has_a_test_that_rings_and_a_runbook_entry():
    tests = yaml.safe_load(ALERTS.with_name("alerts.test.yml").read_text())["tests"]
    rung = {c["alertname"] for test in tests for c in test["alert_rule_test"] if "exp_alerts" in c}
    names = [rule["alert"] for rule in RULES]
    assert set(names) == rung
    assert names == re.findall(r"^### (\w+)", OPERATIONS, re.M)
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/operations.md#{rule['alert'].lower()}"


def test_the_docs_command_wraps_the_rules_for_the_operator(tool):
    (command,) = re.findall(r"(\{ echo .*?; \}) \| kubectl", OPERATIONS, re.S)
    assert yaml.safe_load(tool("sh", "-c", command))["spec"]["groups"][0]["rules"] == RULES


def test_a_real_prometheus_finds_data_for_every_query(watched, tool):
    """One test, since each would otherwise start its own servers under pytest-xdist."""
    prometheus, replica, alerted = watched
    tool("promtool", "check", "metrics", input=replica.http.get("/metrics").text)

    every_metric = [f"kref_{metric.name}" for metric in (*OfReplica, *OfStream)]
    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    on_dashboard = [target["expr"] for target in targets + DASHBOARD["annotations"]["list"]]
    in_docs = re.findall(r"^\| [A-Z].* \| `(.*)` \|$", (ROOT / "docs/metrics.md").read_text(), re.M)
    # A quiet rule gives no data, so each series that it reads is looked for by itself.
    in_rules = [s for rule in RULES for s in re.findall(r"kref_\w+(?:\{.*?\})?", rule["expr"])]
    for queries in every_metric, on_dashboard, in_docs, in_rules:
        assert queries
        for query in queries:
            wait_for(
                lambda q=query: prometheus.query(q) or prometheus.query(q, time=alerted), what=query
            )

    (group,) = prometheus.ask("rules")["groups"]
    assert {rule["name"]: rule["health"] for rule in group["rules"]} == {
        rule["alert"]: "ok" for rule in RULES
    }
    (rejected,) = prometheus.query('sum(kref_records_total{outcome="rejected"})')
    assert rejected["value"][1] == "1"
    assert prometheus.query('kref_field_anomalies_total{field="ms"} > 0')
