"""A benchmark's result as plain-text tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_COLUMNS = (
    ("tokens/s", "tokens_per_second", "{:.1f}"),
    ("x plain", "speedup", "{:.2f}"),
    ("x stock", "speedup_over_stock", "{:.2f}"),
    ("first token", "first_token_seconds", "{:.2f} s"),
    ("request", "request_seconds", "{:.2f} s"),
    ("accepted", "acceptance", "{:.0%}"),
    ("a round", "tokens_per_round", "{:.1f}"),
    ("CPU s/token", "cpu_seconds_per_token", "{:.4f}"),
    ("Python", "python_share", "{:.1%}"),
)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def cell(layout: str, value: float | None) -> str:
    return "-" if value is None else layout.format(value)


def describe_setup(setup: Mapping[str, Any]) -> str:
    drafter = f" with {setup['drafter']}" if setup["drafter"] else ""
    kernels = f"{setup['kernels']} kernels ({'exact' if setup['exact'] else 'not exact'})"
    kernels += f"; {setup['placement']}" if setup.get("placement") else ""
    return f"{setup['model']}{drafter}; {setup['cpu']}, {setup['threads']} threads, {kernels}"


def describe_passes(passes: Mapping[str, Any]) -> str:
    rows = [[f"ms by width, after {passes['context']} tokens", *map(str, passes["widths"]), "prompt tokens/s"]]

    def add(label: str, layout: str, values: Iterable[float], last: str = "") -> None:
        rows.append([label, *map(layout.format, values), last])

    for name, seconds in passes["seconds"].items():
        add(name, "{:.1f}", (1e3 * one for one in seconds), f"{passes['prompt_tokens_per_second'][name]:.0f}")
    if limits := passes["limits"]:
        bandwidth, arithmetic = limits["bytes_per_second"] / 1e9, limits["multiply_adds_per_second"] / 1e9
        add("limit", "{:.1f}", (1e3 * one for one in limits["seconds"]))
        add(f"share of {bandwidth:.1f} GB/s", "{:.0%}", limits["bandwidth_share"])
        add(f"share of {arithmetic:.0f} G multiply-adds/s", "{:.0%}", limits["arithmetic_share"])
    return table(rows)


def _describe_rounds(settings: Mapping[str, Any]) -> str:
    rows = [["a round", "guesses", "verifier, ms", "drafter, ms", "Python, ms"]]
    for setting, figures in settings.items():
        seconds = (figures[f"{part}_seconds_per_round"] for part in ("verifier", "drafter", "python"))
        milliseconds = (cell("{:.1f}", one and 1e3 * one) for one in seconds)
        rows.append([setting, cell("{:.1f}", figures["guesses_per_round"]), *milliseconds])
    return table(rows)


def _describe_suite(name: str, suite: Mapping[str, Any]) -> list[str]:
    rows = [[name, *(title for title, _, _ in _COLUMNS), "same as plain"]]
    for setting, figures in suite["settings"].items():
        cells = [cell(layout, figures[key]) for _, key, layout in _COLUMNS]
        rows.append([setting, *cells, f"{figures['identical']} of {figures['requests']}"])
    if len(suite["categories"]) == 1:
        return [table(rows), _describe_rounds(suite["settings"])]
    by_category = [["x plain, by category", *suite["settings"]]]
    for category, settings in suite["categories"].items():
        by_category.append([category, *(cell("{:.2f}", figures["speedup"]) for figures in settings.values())])
    return [table(rows), _describe_rounds(suite["settings"]), table(by_category)]


def describe_benchmark(result: Mapping[str, Any]) -> str:
    start = result["start"]
    memory = f", and peaks at {start['peak_memory_bytes'] / 1e9:.2f} GB" if start["peak_memory_bytes"] else ""
    return "\n\n".join(
        [
            describe_setup(result["setup"]),
            *(text for name, suite in result["suites"].items() for text in _describe_suite(name, suite)),
            describe_passes(result["passes"]),
            f"A new process shows its first token after {start['first_token_seconds']:.2f} s{memory}.",
        ]
    )
