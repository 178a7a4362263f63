"""What a dashboard is made of, and its JSON."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Literal

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from deploy.generate.queries import Counter

CHOSEN = ('route=~"$route"', 'model=~"$model"')
STEP = "$__rate_interval"
RANGE = "$__range"

_SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")


@dataclass(frozen=True)
class Query:
    expr: str
    legend: str = ""
    exemplars: bool = False


@dataclass(frozen=True)
class Panel:
    title: str
    reading: str  # a line on how to read it
    unit: str
    queries: list[Query]
    form: Literal["lines", "stack", "number", "heatmap"] = "lines"
    review: str = ""  # filters of the review page, besides the time, route and model
    per_series: tuple[str, ...] = ()  # labels of the clicked series that become filters too


@dataclass(frozen=True)
class Board:
    uid: str
    title: str
    description: str
    rows: dict[str, list[list[Panel]]]  # by heading; the panels of one line share its width


def rate(counter: Counter, by: str = "", window: str = STEP) -> str:
    """Within the route and model that the viewer chose."""
    return counter.where(*CHOSEN).rate(by, window)


def share(part: Counter, whole: Counter, by: str = "", window: str = STEP) -> str:
    """A gap, not a zero, where there was no traffic."""
    return f"{rate(part, by, window)} / ({rate(whole, by, window)} > 0)"


def quantiles(histogram: str) -> list[Query]:
    buckets = rate(Counter(f"{histogram}_bucket"), "le, model")
    return [
        Query(f"histogram_quantile({p / 100}, {buckets})", f"{{{{model}}}} p{p}", exemplars=p > 50)
        for p in (50, 95)
    ]


def render(board: Board, review_url: str) -> str:
    built = (
        dashboard.Dashboard(board.title)
        .uid(board.uid)
        .description(board.description)
        .tags(["thinktap"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource")
            .id("datasource")
            .label("Data source")
            .type("prometheus")
        )
        .with_variable(_filter("route", "thinktap_exchanges_total"))
        .with_variable(_filter("model", 'thinktap_exchanges_total{route=~"$route"}'))
        .with_variable(
            dashboard.TextBoxVariable("review")
            .id("review")
            .label("Review page")
            .description("The admin port as your browser reaches it, with no slash at the end.")
            .default_value(review_url)
            .current(models.VariableOption(text=review_url, value=review_url))
        )
        .link(_review_link())
        .link(
            dashboard.DashboardLink("thinktap")
            .type(models.DashboardLinkType.DASHBOARDS)
            .tags(["thinktap"])
            .include_vars(True)
            .keep_time(True)
        )
    )
    ids = count(1)
    for heading, lines in board.rows.items():
        built.with_row(dashboard.Row(heading).id(next(ids)))
        for line in lines:
            for panel in line:
                built.with_panel(_panel(panel).id(next(ids)).span(24 // len(line)))
    return json.dumps(built.build(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


def _filter(label: str, series: str) -> dashboard.QueryVariable:
    """One value or all: in a link, Grafana would write several as `{a,b}`."""
    return (
        dashboard.QueryVariable(label)
        .id(label)  # or all variables would share one
        .label(label.capitalize())
        .datasource(_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
        .include_all(True)
        .all_value(".*")
        .current(models.VariableOption(text="All", value="$__all"))
    )


def _review_link(fixed: str = "", per_series: tuple[str, ...] = ()) -> dashboard.DashboardLink:
    sources = {"route": "route", "model": "model"}
    sources |= {label: f"__field.labels.{label}" for label in per_series}
    filters = [f"{name}=${{{source}:percentencode}}" for name, source in sources.items()]
    query = "&".join([*filter(None, [fixed]), *filters, "since=${__from}", "until=${__to}"])
    return (
        dashboard.DashboardLink("Review these exchanges")
        .type(models.DashboardLinkType.LINK)
        .url(f"${{review:raw}}/?{query}")
        .target_blank(True)
    )


def _panel(panel: Panel) -> stat.Panel | heatmap.Panel | timeseries.Panel:
    built: stat.Panel | heatmap.Panel | timeseries.Panel
    if panel.form == "number":
        built = _number().height(4)
    elif panel.form == "heatmap":
        built = _heatmap(panel.unit).height(8)
    else:
        built = _graph(stacked=panel.form == "stack").height(8)
    built.title(panel.title).description(panel.reading).unit(panel.unit).datasource(_SOURCE)
    built.links([_review_link(panel.review)])
    built.data_links([_review_link(panel.review, panel.per_series)])
    for letter, query in zip("ABCD", panel.queries, strict=False):
        target = prometheus.Dataquery().ref_id(letter).expr(query.expr).datasource(_SOURCE)
        target.legend_format(query.legend or panel.title).exemplar(query.exemplars)
        if panel.form == "heatmap":
            target.format(PromQueryFormat.HEATMAP)
        built.with_target(target.instant() if panel.form == "number" else target.range())
    return built


def _number() -> stat.Panel:
    return (
        stat.Panel()
        .graph_mode(styles.BigValueGraphMode.NONE)
        .color_mode(styles.BigValueColorMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def _heatmap(unit: str) -> heatmap.Panel:
    return (
        heatmap.Panel()
        .calculate(False)
        .color(
            heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Oranges").steps(64)
        )
        .y_axis(heatmap.YAxisConfig().unit(unit))
        .scale_distribution(common.ScaleDistributionConfig().type(styles.ScaleDistribution.LINEAR))
        .show_tooltip()
        .max_data_points(60)
    )


def _graph(*, stacked: bool) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    stacking = styles.StackingMode.NORMAL if stacked else styles.StackingMode.NONE
    return (
        timeseries.Panel()
        .min(0)
        .interval("1m")  # flags are rare, and their rate over less is noise
        .fill_opacity(40 if stacked else 0)
        .stacking(common.StackingConfig().mode(stacking))
        .legend(legend.display_mode(styles.LegendDisplayMode.LIST))
        .tooltip(
            common.VizTooltipOptions()
            .mode(styles.TooltipDisplayMode.MULTI)
            .sort(styles.SortOrder.DESCENDING)
        )
    )
