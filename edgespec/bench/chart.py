"""A benchmark's result as a picture: speed by setting, and the cost of a pass by width."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgespec.bench.tables import describe_setup

_OURS, _OTHER, _STOCK = "#1a7f5a", "#8fbfae", "#9a9a9a"


def draw_chart(result: Mapping[str, Any], path: Path) -> None:
    suites = result["suites"]
    figure = Figure(figsize=(3.7 * (len(suites) + 1), 3.3), layout="constrained")
    panels = figure.subplots(1, len(suites) + 1)
    for panel, (name, suite) in zip(panels, suites.items(), strict=False):
        _draw_speeds(panel, name, suite["settings"])
    _draw_passes(panels[-1], result["passes"])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(describe_setup(result["setup"]), fontsize=8, color="#555555", parse_math=False)
    figure.savefig(path, dpi=130)


def _draw_speeds(panel: Axes, name: str, settings: Mapping[str, Any]) -> None:
    colours = [{"auto": _OURS, "stock": _STOCK}.get(setting, _OTHER) for setting in settings]
    bars = panel.barh(list(settings), [figures["tokens_per_second"] for figures in settings.values()], color=colours)
    panel.bar_label(bars, fmt="%.0f", padding=3)
    panel.invert_yaxis()
    panel.margins(x=0.15)
    panel.set_title(name, parse_math=False)
    panel.set_xlabel("tokens a second")


def _draw_passes(panel: Axes, passes: Mapping[str, Any]) -> None:
    for name, seconds in passes["seconds"].items():
        colour = _STOCK if name == "stock" else _OURS
        panel.plot(passes["widths"], [1e3 * one for one in seconds], "o-", color=colour, label=name, markersize=4)
    if passes["limits"]:
        limit = [1e3 * one for one in passes["limits"]["seconds"]]
        panel.plot(passes["widths"], limit, ":", color="black", label="measured limit")
    panel.set(title="cost of a pass", xlabel="tokens in the pass", ylabel="ms", ylim=0, xticks=passes["widths"])
    panel.legend(frameon=False)
