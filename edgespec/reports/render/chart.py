"""A chart as a picture."""

import io
import re
import warnings
from typing import Literal

import matplotlib
from matplotlib.figure import Figure

from edgespec.reports.document import Chart, one_line

WIDTH_INCHES = 6.5
_BAR, _ALERT = "#4d7f96", "#b3261e"
_LABEL_CHARACTERS = 38
_STYLE = {
    "font.size": 8.5,
    "text.parse_math": False,  # a label is the user's text
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser has fonts for more scripts
    "svg.hashsalt": "edgespec",  # the same chart gives the same bytes
}


def chart_png(chart: Chart) -> bytes:
    return _drawn(chart, "png")


def chart_svg(chart: Chart) -> str:
    """An element to put in a page, which needs no prologue or namespaces."""
    svg = _drawn(chart, "svg").decode()
    opening, _, rest = svg[svg.index("<svg") :].partition(">")
    rest = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", rest, flags=re.DOTALL)
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening) + ">" + rest


def _drawn(chart: Chart, kind: Literal["png", "svg"]) -> bytes:
    bars, places, picture = chart.bars, range(len(chart.bars)), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(WIDTH_INCHES, 0.1 + 0.21 * len(bars)))
        panel = figure.add_axes((0.38, 0.0, 0.61, 1.0))
        colours = [_ALERT if bar.alert else _BAR for bar in bars]
        drawn = panel.barh(places, [bar.value for bar in bars], height=0.7, color=colours)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        panel.bar_label(drawn, [bar.caption for bar in bars], padding=3, bbox=backing)
        if chart.threshold is not None:
            panel.axvline(chart.threshold, color=_ALERT, linestyle="--", linewidth=0.9)
        panel.set_yticks(places, [_shortened(bar.label) for bar in bars])
        panel.set(xticks=[], ylim=(len(bars) - 0.4, -0.6))
        panel.margins(x=0.45)
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        figure.savefig(picture, format=kind, dpi=170)
    return picture.getvalue()


def _shortened(label: str) -> str:
    """The end is kept, as that is where the date is."""
    label = one_line(label)
    half = _LABEL_CHARACTERS // 2
    return label if len(label) <= _LABEL_CHARACTERS else f"{label[: half - 1]}…{label[-half:]}"
