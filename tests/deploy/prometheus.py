"""A real Prometheus that scrapes every second."""

import contextlib
import json
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

import yaml

from tests.support.programs import fetch, free_port, require, running

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


class Prometheus:
    def __init__(self, url):
        self.url = url

    def api(self, path, **parameters):
        try:
            return json.loads(fetch(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]
        except HTTPError as error:  # `eventually` would take it for "not yet"
            raise AssertionError(f"{parameters}: {error.read()}") from None

    def query(self, expr):
        return self.api("query", query=expr)["result"]


@contextlib.contextmanager
def running_prometheus(folder, jobs, rules=None, alertmanager=None):
    """`jobs` gives the admin URL of each job's one target."""

    def target(url):
        return {"static_configs": [{"targets": [urlsplit(url).netloc]}]}

    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [{"job_name": job, **target(url)} for job, url in jobs.items()],
        "rule_files": [str(rules)] if rules else [],
        "alerting": {"alertmanagers": [target(alertmanager)] if alertmanager else []},
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        require("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        f"--web.listen-address={address}",
        "--enable-feature=exemplar-storage",
    ]
    with running(command, ready_url=f"http://{address}/-/ready", log=folder / "prometheus.log"):
        yield Prometheus(f"http://{address}")
