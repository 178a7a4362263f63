import json
import re
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml

from tests.deploy.prometheus import DEPLOY
from tests.support.programs import require
from thinktap import __version__
from thinktap.config import load

CHART = DEPLOY / "helm" / "thinktap"
EVERYTHING = {
    "config": {
        "grpc_port": 8642,
        "limits": {"drain_seconds": 1800, "request_bytes": 134217728},
        "routes": [
            {"name": "a", "prefix": "/a", "upstream": "http://a:8000", "on_runaway": "cut"},
            {"name": "b", "grpc_upstream": "b:8001"},
        ],
    },
    "reviewUrl": "https://review.example/",
    "adminToken": {"secret": "admin"},
    "redis": {"secret": "redis"},
    "env": [{"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://collector:4318"}],
    "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    "volumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "proxy": {"autoscaling": {"enabled": True, "openStreams": 500}},
    "worker": {
        "enabled": True,
        "autoscaling": {"enabled": True, "queuedJobs": 50},
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {
        "enabled": True,
        "runawayBudget": 0.02,
        "runbookUrl": "https://wiki.example",
    },
    "dashboards": {"enabled": True},
}


def helm(*arguments, values):
    command = [require("helm"), *arguments, CHART, "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values, release="prod"):
    done = helm("template", release, values=values)
    assert done.returncode == 0, done.stderr
    return {(m["kind"], m["metadata"]["name"]): m for m in yaml.safe_load_all(done.stdout) if m}


@pytest.fixture(scope="module")
def usual():
    return render({})


@pytest.fixture(scope="module")
def full():
    return render(EVERYTHING)


def pod(manifests, name="prod-thinktap"):
    return manifests["Deployment", name]["spec"]["template"]


def config_file(manifests, folder):
    file = folder / "thinktap.toml"
    file.write_text(manifests["Secret", "prod-thinktap-config"]["stringData"]["thinktap.toml"])
    return file


def test_the_chart_passes_lint_and_has_the_packages_version():
    done = helm("lint", "--strict", values=EVERYTHING)
    assert done.returncode == 0, done.stdout
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


def test_the_manifests_fit_kubernetes_schemas(usual, full):
    built_in = [manifest for manifest in full.values() if "coreos" not in manifest["apiVersion"]]
    for manifest in [usual["Deployment", "prod-thinktap"], *built_in]:
        kubernetes_validate.validate(manifest, "1.33", strict=True)


@pytest.mark.parametrize("values", ["usual", "full"])
def test_serve_accepts_the_config_and_the_pod_outlasts_its_drain(request, values, tmp_path):
    manifests = request.getfixturevalue(values)
    file = config_file(manifests, tmp_path)
    command = [sys.executable, "-m", "thinktap", "serve", "--check", "--config", file]
    subprocess.run(command, check=True)
    spec = pod(manifests)["spec"]
    pause = int(spec["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][1])
    assert spec["terminationGracePeriodSeconds"] > pause + load(file).limits.drain_seconds > 600


def test_routes_replace_the_default_upstream(full, tmp_path):
    assert [route.name for route in load(config_file(full, tmp_path)).all_routes] == ["a", "b"]


def test_a_changed_config_rolls_the_pods(usual, full):
    assert pod(usual)["metadata"]["annotations"] != pod(full)["metadata"]["annotations"]


def test_kubernetes_sets_no_variable_that_thinktap_would_read(usual):
    assert pod(usual)["spec"]["enableServiceLinks"] is False


def test_each_service_reaches_a_port_of_one_deployment(full):
    pods = [pod(full), pod(full, "prod-thinktap-worker")]
    for service in (m["spec"] for (kind, _), m in full.items() if kind == "Service"):
        [chosen] = [
            p for p in pods if service["selector"].items() <= p["metadata"]["labels"].items()
        ]
        ports = {port["name"] for port in chosen["spec"]["containers"][0]["ports"]}
        assert {port["targetPort"] for port in service["ports"]} <= ports


def test_autoscalers_own_the_replica_counts(usual, full):
    assert usual["Deployment", "prod-thinktap"]["spec"]["replicas"] == 1
    for name in ("prod-thinktap", "prod-thinktap-worker"):
        assert full["HorizontalPodAutoscaler", name]["spec"]["scaleTargetRef"]["name"] == name
        assert "replicas" not in full["Deployment", name]["spec"]


def test_workers_get_their_own_image_and_the_proxies_settings(full):
    [container] = pod(full, "prod-thinktap-worker")["spec"]["containers"]
    assert container["image"] == f"thinktap:{__version__}-deep"
    [proxy] = pod(full)["spec"]["containers"]
    assert proxy["image"] == f"thinktap:{__version__}"
    assert container["env"] == proxy["env"]
    assert {"THINKTAP_REDIS", "THINKTAP_ADMIN_TOKEN"} <= {each["name"] for each in proxy["env"]}


@pytest.mark.parametrize("release", ["prod", "thinktap", "thinktap-worker"])
def test_the_scraped_jobs_have_names_that_the_rules_tell_apart(release):
    manifests = render(EVERYTHING, release)
    [monitor] = [m["spec"] for (kind, _), m in manifests.items() if kind == "ServiceMonitor"]
    jobs = {
        m["spec"]["selector"]["app.kubernetes.io/component"]: labels[monitor["jobLabel"]]
        for m in manifests.values()
        if monitor["jobLabel"] in (labels := m["metadata"]["labels"])
        and monitor["selector"]["matchLabels"].items() <= labels.items()
    }
    assert re.fullmatch(".*thinktap.*(?<!worker)", jobs["proxy"])
    assert re.fullmatch(".*thinktap.*worker", jobs["worker"])


def test_the_rules_and_dashboards_are_the_generators_for_these_values(full, tmp_path):
    flags = ["--review-url=https://review.example", "--runbook-url=https://wiki.example"]
    command = [sys.executable, "-m", "deploy.generate", f"--out={tmp_path}", "--budget=0.02"]
    subprocess.run([*command, *flags], cwd=DEPLOY.parent, check=True)
    rules = yaml.safe_load((tmp_path / "prometheus" / "rules.yml").read_text())
    assert full["PrometheusRule", "prod-thinktap"]["spec"] == rules
    shipped = full["ConfigMap", "prod-thinktap-dashboards"]["data"]
    generated = {file.name: json.loads(file.read_text()) for file in tmp_path.rglob("*.json")}
    assert {name: json.loads(text) for name, text in shipped.items()} == generated


@pytest.mark.parametrize(
    ("values", "mend"),
    [
        ({"worker": {"enabled": True}}, "set redis.url or redis.secret"),
        ({"config": {"port": 80}}, "remove them"),
        ({"prometheusRule": {"enabled": True, "runawayBudget": 5}}, "at most 0.15"),
    ],
)
def test_values_that_cannot_work_are_refused_with_the_mend(values, mend):
    done = helm("template", values=values)
    assert done.returncode != 0
    assert mend in done.stderr
