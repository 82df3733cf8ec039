"""A trace as a picture: drafts, speed, energy, temperature and threads against time."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from edgespec.power.trace import TracedRound

_SOURCES = {"memory": "#1a7f5a", "drafter": "#3b6fb6", "both": "#c9861a", "none": "#9a9a9a"}
_MODES = {"performance": "#fbe9e4", "balanced": "#fdf6dc", "saver": "#e3f3e6"}
_INK = "#222222"
# Past this many rounds, single ones can't be told apart, so groups are drawn.
_MOST_BARS = 300
_SMOOTHING_BARS = 7
Series = NDArray[np.float64]


def draw_trace(rounds: Sequence[TracedRound], path: Path, title: str = "") -> None:
    has_heat = any(one.temperature_c is not None for one in rounds)
    figure = Figure(figsize=(9, 7.2 if has_heat else 6), layout="constrained")
    panels = figure.subplots(4 + has_heat, 1, sharex=True, height_ratios=[2, 1.3, 1.3, *[1.3] * has_heat, 1])
    figure.suptitle(title or f"{len(rounds)} rounds", fontsize=11, parse_math=False)
    if rounds:
        edges = np.cumsum([0.0, *(one.seconds + one.rested_seconds for one in rounds)])
        _draw_rates(panels, rounds, edges)
        _draw_threads(panels[-1], rounds, edges)
        if has_heat:
            panels[3].plot(edges[1:], np.array([one.temperature_c for one in rounds], float), color="#b6402f")
            panels[3].set_ylabel("°C")
    panels[-1].set_xlabel("seconds of decoding")
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0)
    figure.align_ylabels()
    figure.savefig(path, dpi=110)


def _legend(panel: Axes) -> None:
    panel.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=6, frameon=False, fontsize=8, borderpad=0)


def _draw_rates(panels: Sequence[Axes], rounds: Sequence[TracedRound], edges: Series) -> None:
    size = -(-len(rounds) // _MOST_BARS)
    firsts = np.arange(0, len(rounds), size)
    bounds = np.append(edges[firsts], edges[-1])

    def grouped(values: Sequence[float]) -> Series:
        return np.add.reduceat(np.array(values, float), firsts)

    def smoothed(values: Sequence[float]) -> Series:
        return np.convolve(grouped(values), np.ones(_SMOOTHING_BARS))[_SMOOTHING_BARS // 2 :][: len(firsts)]

    counts, below = grouped([1] * len(rounds)), np.zeros(len(firsts))
    for source, colour in _SOURCES.items():
        if (lengths := grouped([one.k * (one.source == source) for one in rounds]) / counts).any():
            label = f"K, from {source}"
            panels[0].stairs(below + lengths, bounds, baseline=below, fill=True, color=colour, alpha=0.6, label=label)
            below = below + lengths
    accepted = grouped([one.accepted for one in rounds]) / counts
    panels[0].plot((bounds[1:] + bounds[:-1]) / 2, accepted, ".", color=_INK, markersize=4, label="accepted")
    panels[0].set_ylabel("tokens a round")
    panels[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(panels[0])

    tokens = smoothed([one.accepted + 1 for one in rounds])
    seconds = smoothed([one.seconds + one.rested_seconds for one in rounds])
    panels[1].stairs(tokens / np.maximum(seconds, 1e-9), bounds, baseline=None, color=_INK, label="as run")
    if any(one.rested_seconds for one in rounds):
        working = np.maximum(smoothed([one.seconds for one in rounds]), 1e-9)
        panels[1].stairs(tokens / working, bounds, baseline=None, color="#aaaaaa", label="without the rests")
        _legend(panels[1])
    panels[1].set(ylabel="tokens a second", ylim=0)
    panels[2].stairs(smoothed([one.joules for one in rounds]) / tokens, bounds, baseline=None, color=_INK)
    labels = [one.energy for one in rounds]
    panels[2].set(ylabel=f"J a token,\n{'measured' if labels.count('measured') > 0.9 * len(labels) else 'estimated'}")
    panels[2].set_ylim(0)


def _draw_threads(panel: Axes, rounds: Sequence[TracedRound], edges: Series) -> None:
    start, named = 0, set[str]()
    for mode, run in itertools.groupby(one.mode for one in rounds):
        end = start + len(list(run))
        label = mode if mode in _MODES and mode not in named else None
        panel.axvspan(edges[start], edges[end], color=_MODES.get(mode, "white"), label=label, linewidth=0)
        start, named = end, named | {mode}
    for cores, colour in (("any", _INK), ("fast", "#b6402f"), ("efficient", "#1a7f5a")):
        threads = np.array([one.threads if one.cores == cores else np.nan for one in rounds])
        if not np.isnan(threads).all():
            panel.stairs(threads, edges, baseline=None, color=colour, linewidth=2, label=f"on {cores} cores")
    panel.set(ylabel="threads", ylim=(0, 1.25 * max(1, *(one.threads for one in rounds))))
    panel.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    _legend(panel)
