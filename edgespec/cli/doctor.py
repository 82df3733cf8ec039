"""`edgespec doctor`."""

import json
from typing import Any

import click

from edgespec.cli.options import json_option, model_option
from edgespec.store import DEFAULT_MODEL


@click.command()
@model_option
@click.option("--draft", default="auto", metavar="auto|none|memory|MODEL", help="The drafter, for the break-even.")
@click.option("--threads", type=int, metavar="N", help="[default: the physical cores, up to 8]")
@json_option
def doctor(as_json: bool, **options: Any) -> None:
    """Show the kernels, sensors, costs and models that suit this device. Nothing is downloaded."""
    from edgespec.bench.diagnosis import describe_diagnosis, diagnose
    from edgespec.models.config import LoadConfig

    is_named = click.get_current_context().get_parameter_source("model") == click.core.ParameterSource.COMMANDLINE
    needs_model = is_named and options["model"] != DEFAULT_MODEL
    diagnosis = diagnose(LoadConfig(**options, offline=True), needs_model=needs_model)
    click.echo(json.dumps(diagnosis) if as_json else describe_diagnosis(diagnosis))
