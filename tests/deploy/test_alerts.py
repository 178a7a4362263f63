import contextlib
import json
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml
from aiohttp import web

from tests.deploy.prometheus import DEPLOY, ROOT, running_prometheus
from tests.support.programs import eventually, fetch, free_port, require, running
from tests.support.upstream import LOOP, chatting, serving

RULES = DEPLOY / "prometheus" / "rules.yml"
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
MODEL = "org/<!channel> & co#7b"


def generate(*flags):
    command = [sys.executable, "-m", "deploy.generate", *map(str, flags)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_shipped_rules_and_dashboards_are_what_the_generator_writes():
    assert generate("--check").returncode == 0
    other = generate("--check", "--budget", 0.02)
    assert other.returncode == 1
    assert "rules.yml is out of date" in other.stderr


def test_a_budget_given_in_percent_is_refused(tmp_path):
    refused = generate("--budget", 5, "--out", tmp_path)
    assert refused.returncode == 2
    assert "give a share" in refused.stderr


def test_the_rules_pass_their_unit_tests():
    command = [require("promtool"), "test", "rules", RULES.with_name("rules.test.yml")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_firing_case_a_quiet_case_and_a_runbook_entry():
    tests = yaml.safe_load(RULES.with_name("rules.test.yml").read_text())["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    assert cases == {(name, firing) for name in ALERTS for firing in (True, False)}
    runbook = (ROOT / "docs" / "alerts.md").read_text()
    assert set(re.findall(r"^### (Thinktap\w+)$", runbook, re.MULTILINE)) == set(ALERTS)


def test_only_a_runaway_or_an_outage_pages():
    paging = {name for name, rule in ALERTS.items() if rule["labels"]["severity"] == "critical"}
    assert paging == {"ThinktapRunawayFastBurn", "ThinktapProxyDown"}


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "pager"), ("warning", "tickets")])
def test_the_alertmanager_example_routes_by_severity(severity, receiver):
    config = DEPLOY / "alertmanager" / "alertmanager.yml"
    command = [require("amtool"), "config", "routes", "test", f"--config.file={config}"]
    assert (
        subprocess.check_output([*command, f"severity={severity}"], text=True).strip() == receiver
    )


@contextlib.contextmanager
def running_alertmanager(folder, receiver):
    """The example, with its Slack block uncommented and moved to the pager, and no waiting."""
    shutil.copytree(DEPLOY / "alertmanager", folder)
    file = folder / "alertmanager.yml"
    config = yaml.safe_load(file.read_text().replace("    # ", "    "))
    config["route"]["group_wait"] = "0s"
    pager, tickets = config["receivers"]
    for each in (pager, tickets):
        each["webhook_configs"][0]["url"] = f"{receiver}/{each['name']}"
    pager["slack_configs"] = tickets.pop("slack_configs")
    pager["slack_configs"][0]["api_url_file"] = str(folder / "slack-url")
    (folder / "slack-url").write_text(f"{receiver}/slack")
    file.write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        require("prometheus-alertmanager"),
        f"--config.file={file}",
        f"--storage.path={folder / 'data'}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    with running(command, ready_url=f"http://{address}/-/ready", log=folder / "log"):
        yield f"http://{address}"


async def model_server(request):
    prompt = (await request.json())["messages"][-1]["content"]
    if prompt == "loop":
        return await chatting(LOOP, finish_reason="length")(request)
    if prompt == "no reasoning":
        return await chatting("", "Good morning.")(request)
    return await chatting("Two and five make seven. So the answer is 7.", "The answer is 7.")(
        request
    )


async def accept(request):
    return web.Response(text="ok")


def test_a_model_that_begins_to_loop_pages_with_a_link_to_its_exchanges(proxied, stack, tmp_path):
    proxy = proxied(model_server, keep="flagged")
    receiver = stack.enter_context(serving(accept))
    alertmanager = stack.enter_context(running_alertmanager(tmp_path / "am", receiver.url))
    flags = ["--out", tmp_path, "--speed-up", 60, "--review-url", proxy.admin_url]
    assert generate(*flags).returncode == 0
    rules = tmp_path / "prometheus" / "rules.yml"
    jobs = {"thinktap": proxy.admin_url}
    prometheus = stack.enter_context(running_prometheus(tmp_path, jobs, rules, alertmanager))

    def send(prompt, model):
        return proxy.chat(prompt, model=model)[0]["x-thinktap-id"]

    def healthy_for_long_enough():
        for prompt in ("sound", "no reasoning"):
            send(prompt, MODEL)
            send(prompt, "steady")
        enough = "route_model_detector:thinktap_judged:increase1h >= 100"
        return prometheus.query(f"count_over_time(({enough})[1m:1s]) >= 6")

    send("loop", "steady")  # one flag is no alert, and is not among those that the link opens
    eventually(healthy_for_long_enough)
    # Until its first scrape Prometheus has no `up`, so that alert is briefly pending.
    for alerts in ('alertname!="ThinktapProxyDown"', 'alertstate="firing"'):
        assert prometheus.query(f"last_over_time(ALERTS{{{alerts}}}[1h])") == []
    assert receiver.requests == []

    looped = []

    def paged():
        looped.append(send("loop", MODEL))
        send("sound", "steady")
        received = {request.target: request for request in receiver.requests}
        return {"/pager", "/slack"} <= received.keys() and received

    received = eventually(paged)
    [alert] = received["/pager"].json["alerts"]
    assert alert["labels"]["alertname"] == "ThinktapRunawayFastBurn"
    assert alert["labels"]["model"] == MODEL
    link = alert["annotations"]["review_url"]
    assert b"<title>" in fetch(link)

    def listed():
        url = f"{proxy.admin_url}/api/v1/exchanges?{urlsplit(link).query}&brief=true"
        ids, cursor = [], ""
        while cursor is not None:
            page = json.loads(fetch(f"{url}&cursor={cursor}"))
            ids += [exchange["id"] for exchange in page["exchanges"]]
            cursor = page["next"] or None
        return sorted(ids)

    eventually(lambda: listed() == sorted(looped))
    [slack] = received["/slack"].json["attachments"]
    assert "org/&lt;!channel&gt; &amp; co#7b" in slack["text"]
    assert "<!channel>" not in json.dumps(slack)
    broken = [
        r for g in prometheus.api("rules")["groups"] for r in g["rules"] if r["health"] == "err"
    ]
    assert broken == []
