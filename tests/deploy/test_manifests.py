import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kref.api.access import guarded_address
from kref.cli.loading import load_settings, variable_of
from kref.connectors.kafka import group_name
from kref.schemas.settings import Settings
from tests.support.servers import ROOT
from tests.support.topics import consume

TOKEN = "0123456789abcdef0123456789abcdef"
COMPOSE = ("docker-compose", "-f", "deploy/compose.yaml", "config")
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()


@pytest.fixture(scope="module")
def services(tool):
    return yaml.safe_load(tool(*COMPOSE, env={"KREF_TOKEN": TOKEN}))["services"]


@pytest.fixture(scope="module")
def objects(tool):
    rendered = yaml.safe_load_all(tool("kustomize", "build", "deploy/kubernetes"))
    return {item["kind"]: item for item in rendered}


def settings_in_the_image(environment):
    """What `kref serve` would load, which must be enough to listen."""
    environment = dict(re.findall(r"(KREF_\w+)=(\S+)", DOCKERFILE)) | environment
    assert environment.keys() <= set(map(variable_of, Settings.model_fields))
    settings = load_settings(None, environment, dict.fromkeys(Settings.model_fields))
    guarded_address(settings)
    return settings


def test_compose_has_no_default_token(tool):
    assert "openssl rand" in tool(*COMPOSE, env={"KREF_TOKEN": ""}, fails=True)


def test_a_new_token_makes_every_container_that_holds_it_again(tool):
    old, new = (
        set(tool(*COMPOSE, "--hash", "*", env={"KREF_TOKEN": token}).splitlines())
        for token in (TOKEN, TOKEN[::-1])
    )
    assert {line.split()[0] for line in new - old} == {"kref", "prometheus", "grafana"}


def test_compose_publishes_ports_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_compose_mounts_files_that_exist(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert {Path(m["source"]).is_file() for m in mounts if m["type"] == "bind"} == {True}


def test_the_parts_of_the_stack_find_each_other(services):
    settings = settings_in_the_image(services["kref"]["environment"])
    assert (
        f"//{settings.brokers}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    assert f"--topic {settings.topic[0]} " in " ".join(services["topic"]["command"])
    assert f"-b {settings.brokers} -t {settings.topic[0]}" in services["traffic"]["command"][0]

    prometheus = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    (job,), (alerting,) = prometheus["scrape_configs"], prometheus["alerting"]["alertmanagers"]
    address = f"alertmanager:{services['alertmanager']['ports'][0]['target']}"
    assert alerting["static_configs"] == [{"targets": [address]}]
    assert [url.get_secret_value() for url in settings.alertmanager] == [f"http://{address}"]
    (secret,) = services["prometheus"]["secrets"]
    assert job["static_configs"] == [{"targets": [f"kref:{settings.port}"]}]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret['source']}"


def test_the_traffic_command_fills_the_topic(services, brokers, topic):
    name = topic()
    command = services["traffic"]["command"][0]
    command = command.replace("kafka:19092", brokers).replace("-t requests", f"-t {name}")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(command, shell=True, env=os.environ | path, process_group=0) as traffic:
        try:
            messages = consume(brokers, name, 50)
        finally:
            os.killpg(traffic.pid, signal.SIGKILL)
    assert all(isinstance(yaml.safe_load(message.value()), dict) for message in messages[:50])


def test_the_pods_settings_load_and_scaling_watches_their_group(objects):
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["envFrom"] == [
        {"configMapRef": {"name": objects["ConfigMap"]["metadata"]["name"]}}
    ]
    secret = {"token": TOKEN, "redis": "redis://redis", "webhook": "https://hooks.example.com/a"}
    environment = objects["ConfigMap"]["data"] | {
        item["name"]: secret[item["valueFrom"]["secretKeyRef"]["key"]] for item in container["env"]
    }
    if pod.get("enableServiceLinks", True):
        environment["KREF_PORT"] = "tcp://kref:8000"
    settings = settings_in_the_image(environment)

    assert container["ports"] == [{"name": "http", "containerPort": settings.port}]
    assert f"\nUSER {pod['securityContext']['runAsUser']}\n" in DOCKERFILE
    (trigger,) = objects["ScaledObject"]["spec"]["triggers"]
    watched = environment[trigger["metadata"]["consumerGroupFromEnv"]]
    assert watched == group_name(settings, store_id="any")


def test_each_selector_finds_what_it_is_meant_to(objects):
    pods = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    service, monitor = objects["Service"], objects["ServiceMonitor"]["spec"]
    assert service["spec"]["selector"] == pods
    for kind in "Deployment", "PodDisruptionBudget":
        assert objects[kind]["spec"]["selector"]["matchLabels"] == pods
    assert monitor["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    scaled = objects["ScaledObject"]["spec"]["scaleTargetRef"]["name"]
    assert scaled == objects["Deployment"]["metadata"]["name"]
