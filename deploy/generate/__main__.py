import argparse
import sys
from pathlib import Path

from deploy.generate import grafana, proxy_health, reasoning_health, rule_file, rules
from deploy.generate.rule_file import Site

DEPLOY = Path(__file__).parent.parent


def files(site: Site) -> dict[str, str]:
    dashboards = (reasoning_health.BOARD, proxy_health.BOARD)
    return {
        "prometheus/rules.yml": rule_file.render(rules.groups(site)),
        **{
            f"grafana/dashboards/{board.uid}.json": grafana.render(board, site.review_url)
            for board in dashboards
        },
    }


def main() -> int:
    usual = Site()
    parser = argparse.ArgumentParser(
        prog="python -m deploy.generate", description="Write the alert rules and the dashboards."
    )
    add = parser.add_argument
    add("--check", action="store_true", help="Write nothing; exit 1 if a file is out of date.")
    add("--out", type=Path, default=DEPLOY, metavar="DIR", help="Default: deploy/.")
    add("--review-url", default=usual.review_url, help="The admin port as people reach it.")
    add("--runbook-url", default=usual.runbook_url, help="Where people read docs/alerts.md.")
    add("--budget", type=float, default=usual.budget, help="Share of responses that may loop.")
    add("--speed-up", type=int, default=1, metavar="N", help="Divide the windows by N, for tests.")
    given = parser.parse_args()
    try:
        site = Site(given.review_url.rstrip("/"), given.runbook_url, given.budget, given.speed_up)
    except ValueError as error:
        parser.error(str(error))

    stale = False
    for name, text in files(site).items():
        path = given.out / name
        if not given.check:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            print(f"{path} is out of date; run python -m deploy.generate", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
