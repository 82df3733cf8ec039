"""`edgespec pair`."""

import json
from collections.abc import Mapping
from typing import Any

import click

from edgespec.cli.completion import complete_model
from edgespec.cli.models import progress_bars
from edgespec.cli.options import device_options, json_option
from edgespec.errors import InputError

PAIRING_SECONDS, _MOST_SECONDS = 90, 86_400


@click.command()
@click.argument("verifier", shell_complete=complete_model)
@click.argument("drafters", nargs=-1, shell_complete=complete_model)
@click.option("--suite", "suites", multiple=True, metavar="NAME|FILE", help="field, general or a file. [default: both]")
@click.option("--prompt", "prompts", multiple=True, metavar="TEXT", help="A prompt of your own. Repeatable.")
@click.option(
    "--seconds",
    type=float,
    default=PAIRING_SECONDS,
    metavar="S",
    help="How long the verifier writes in all. [default: 90]",
)
@device_options
@json_option
def pair(
    verifier: str,
    drafters: tuple[str, ...],
    suites: tuple[str, ...],
    prompts: tuple[str, ...],
    seconds: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Rank drafters for VERIFIER on this device, and make the best one its --draft auto.

    The candidates are DRAFTERS, or else every smaller installed model. Draft memory alone, heads inside the
    verifier, and what auto uses now always take part.
    """
    from edgespec.bench.pairing import pair as rank
    from edgespec.bench.suites import cases_for, load_suites
    from edgespec.models.config import LoadConfig
    from edgespec.system.validation import real_number

    if word := next((name for name in drafters if name in ("auto", "none")), None):
        raise InputError(f"a DRAFTER is a model, memory or mtp, not {word}")
    real_number("--seconds", seconds, 0, _MOST_SECONDS)
    cases = load_suites(suites) if suites or not prompts else {}
    cases |= {"your prompts": cases_for(prompts)} if prompts else {}
    with progress_bars() as progress:
        config = LoadConfig(model=verifier, progress=progress, **options)
        result = rank(config, drafters, cases, seconds, lambda line: click.echo(line, err=True))
    click.echo(json.dumps(result) if as_json else describe_pairing(result))


def describe_pairing(result: Mapping[str, Any]) -> str:
    from edgespec.bench.tables import cell, table

    setup, suites = result["setup"], list(result["candidates"][0]["speedups"])
    suites = suites if len(suites) > 1 else []
    rows = [["drafter", "vocabulary", "a step", "first guess right", "accepted", *suites, "x plain"]]
    for one in result["candidates"]:
        shared, step = one["shared_tokens"], one["step_seconds"]
        vocabulary = f"bridged, {shared:.0%} shared" if one["kind"] == "bridged" else cell("same", shared)
        speedups = [*(one["speedups"][suite] for suite in suites), one["speedup"]]
        shares = [cell("{:.0%}", one[key]) for key in ("agreement", "acceptance")]
        rows.append([one["name"], vocabulary, cell("{:.1f} ms", step and 1e3 * step), *shares])
        rows[-1] += [f"{speedup:.2f}" for speedup in speedups]
    heading = (
        f"{result['verifier']} takes {1e3 * result['pass_seconds']:.1f} ms a token; {setup['cpu']}, "
        f"{setup['threads']} threads, {setup['kernels']} kernels ({'exact' if setup['exact'] else 'not exact'})\n"
        f"Measured on {result['tokens']:,} tokens in {result['replies']} replies. Each drafter has draft memory too."
    )
    skipped = "\n".join(f"{one['name']} was left out: {one['reason']}" for one in result["skipped"])
    return "\n\n".join(filter(None, [heading, table(rows), skipped, result["verdict"]]))
