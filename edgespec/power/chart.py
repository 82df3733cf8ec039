"""A trace as a picture: drafts, speed, energy, temperature and threads against time."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edgespec.power.trace import FORMAT, TracedRound

_SOURCES = {"memory": "#76b29c", "drafter": "#89a9d3", "both": "#dfb676"}
_MODES = {"performance": "#fbe9e4", "balanced": "#fdf6dc", "saver": "#e3f3e6"}
_CORES = {"any": "black", "fast": "#b6402f", "efficient": "#1a7f5a"}
# Rounds are drawn in groups, so that there are at most this many.
_MOST_BARS = 150


def draw_trace(rounds: Sequence[TracedRound], path: Path) -> None:
    figure = Figure(figsize=(9, 7.2), layout="constrained")
    drafts, speed, energy, heat, threads = panels = figure.subplots(5, sharex=True, height_ratios=[3, 2, 2, 2, 2])
    edges = np.cumsum([0.0, *(one.seconds + one.rested_seconds for one in rounds)])
    firsts = np.arange(0, len(rounds), 1 + len(rounds) // _MOST_BARS)
    bounds = np.append(edges[firsts], edges[-1])

    def sums(values: Iterable[float]) -> NDArray[np.float64]:
        return np.add.reduceat(np.fromiter(values, float), firsts)

    counts, tokens = sums(1 for _ in rounds), sums(one.accepted + 1 for one in rounds)
    lengths = sums(one.k for one in rounds) / counts
    for source, colour in _SOURCES.items():  # each is drawn over the last, and leaves its share showing
        drafts.stairs(lengths, bounds, fill=True, color=colour, label=f"K, from {source}")
        lengths = lengths - sums(one.k * (one.source == source) for one in rounds) / counts
    drafts.stairs(tokens / counts - 1, bounds, baseline=None, color="black", label="accepted")
    speed.stairs(tokens / sums(one.seconds for one in rounds), bounds, color="silver", label="without the rests")
    speed.stairs(tokens / np.diff(bounds), bounds, color="black", label="as run")
    origin = " and ".join(sorted({one.energy for one in rounds})) or "no rounds"
    energy.stairs(sums(one.joules for one in rounds) / tokens, bounds, color="black", label=origin)
    heat.plot(edges[1:], np.array([one.temperature_c for one in rounds], float), color="#b6402f", label="processor")
    for mode, colour in _MODES.items():
        threads.stairs([one.threads * (one.mode == mode) for one in rounds], edges, fill=True, color=colour, label=mode)
    for cores, colour in _CORES.items():
        used = [one.threads if one.cores == cores else np.nan for one in rounds]
        threads.stairs(used, edges, baseline=None, color=colour, label=f"on {cores} cores")

    for panel, label in zip(panels, ("tokens a round", "tokens a second", "J a token", "°C", "threads"), strict=True):
        panel.set_ylabel(label)
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=6, frameon=False, fontsize=8, borderpad=0)
    threads.set_xlabel("seconds of decoding")
    figure.savefig(path, dpi=110, metadata={"Title": FORMAT})  # by which a later trace may replace it
