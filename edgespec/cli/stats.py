"""A reply's statistics, as `--stats` prints them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgespec import Stats


def _tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{name} ({rounds}x)" for name, rounds in counts.items())


def describe(stats: "Stats") -> str:
    decoded = max(stats.completion_tokens - 1, 0)
    speed = f", {decoded / stats.decode_seconds:.1f} tokens/s" if decoded and stats.decode_seconds else ""
    lines = [
        f"prompt   {stats.prompt_tokens} tokens ({stats.cached_tokens} cached) in {stats.prompt_seconds:.2f} s",
        f"reply    {stats.completion_tokens} tokens in {stats.decode_seconds:.2f} s{speed}"
        + ("" if stats.seed is None else f", seed {stats.seed}"),
    ]
    if stats.drafted:
        lines += [
            f"drafts   {stats.accepted} of {stats.drafted} accepted ({stats.accepted / stats.drafted:.0%}), "
            f"{1 + stats.accepted / stats.rounds:.1f} tokens a round",
            f"K used   {_tally(dict(sorted(stats.k_counts.items())))}",
        ]
    lines += _power(stats)
    return "\n".join([*lines, f"kernels  {stats.kernels}, {'exact' if stats.exact else 'not exact'}", *_advice(stats)])


def _power(stats: "Stats") -> list[str]:
    if not stats.power_mode:
        return []
    modes = f"; by round, {_tally(stats.mode_counts)}" if len(stats.mode_counts) > 1 else ""
    rested = f"; rested {stats.rested_seconds:.2f} s" if stats.rested_seconds else ""
    lines = [f"power    {stats.power_mode} ({stats.power_reason}){modes}{rested}"]
    if stats.thread_counts:
        lines.append(f"threads  {_tally(stats.thread_counts)}")
    if stats.joules_per_token is not None:
        cpu = stats.cpu_seconds / stats.completion_tokens
        lines.append(f"energy   {stats.joules_per_token:.3g} J a token, {stats.energy}; {cpu:.3g} CPU-seconds a token")
    return lines


def _advice(stats: "Stats") -> list[str]:
    acceptance, needed = stats.acceptance, stats.break_even
    if needed is None:
        return []
    remedy = "a drafter closer to the verifier"
    if needed >= 1:
        finding = "No acceptance would reach break-even on this device: these drafts cost more than they can save."
        remedy = "a smaller drafter"
    elif acceptance is not None and acceptance < needed:
        finding = f"Acceptance is {acceptance:.0%}, below this device's break-even of {needed:.0%}."
    elif stats.drafter_parked:
        finding = f"Acceptance isn't expected to clear this device's break-even of {needed:.0%} by enough to pay."
    else:
        return []
    return [
        f"advice   {finding}{' The drafter is all but unused.' if stats.drafter_parked else ''}",
        f"         Try --draft memory or {remedy}, and leave --k on auto, which drafts only where it pays.",
    ]
