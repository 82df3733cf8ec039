"""`edgespec serve`: the API and the field page."""

import os
import signal
from typing import Any

import click

import edgespec
from edgespec.cli.completion import complete_template
from edgespec.cli.models import progress_bars
from edgespec.cli.options import engine_options, take_load_options
from edgespec.errors import InputError


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, metavar="N", help="0 takes any. [default: 8080]")
@click.option("--api-key", envvar="EDGESPEC_API_KEY", metavar="KEY", help="Demand this key. [or EDGESPEC_API_KEY]")
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="Answer to this name too. Repeatable.")
@click.option("--allow-origin", "origins", multiple=True, metavar="URL", help="Let this site's pages call. Repeatable.")
@click.option(
    "--queue", type=click.IntRange(0, 256), default=16, metavar="N", help="Requests that may wait. [default: 16]"
)
@click.option("--share-drafts", is_flag=True, help="Let one request's reply draft another's. --remember does too.")
@click.option(
    "--template",
    "templates",
    shell_complete=complete_template,
    multiple=True,
    metavar="NAME|FILE",
    help="Offer only these templates. Repeatable.",
)
@engine_options
def serve(
    host: str,
    port: int,
    api_key: str | None,
    hosts: tuple[str, ...],
    origins: tuple[str, ...],
    queue: int,
    share_drafts: bool,
    templates: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve OpenAI's API at /v1, Ollama's at /api, and a page for field reports at /."""
    from edgespec.reports.stored.store import ReportStore
    from edgespec.server.access import Access
    from edgespec.server.app import make_app
    from edgespec.server.models import ServedModels
    from edgespec.server.running import Server, bind, resolve, url_of
    from edgespec.server.service import Service, served_templates
    from edgespec.server.worker import Worker
    from edgespec.system.home import home_folder
    from edgespec.system.systemd import notify_ready

    loading, home, address = take_load_options(options), home_folder(), resolve(host, port)
    if share_drafts and not loading["memory"]:
        raise InputError("--share-drafts uses draft memory, which --no-memory turns off")
    access, offered = Access(host, address.where[0], api_key, hosts, origins), served_templates(templates)
    with bind(address) as listener:
        with progress_bars() as progress:
            engine = edgespec.load(**loading, progress=progress)
        with engine:
            models = ServedModels(engine, loading, shares_text=share_drafts or loading["remember"])
            service = Service(models, offered, Worker(queue), loading["power"])
            server = Server(make_app(service, ReportStore.of_home(home), access), service)
            received: list[int] = []

            def stop(number: int, frame: object) -> None:
                if received:  # asked twice
                    os._exit(128 + number)
                received.append(number)
                server.stop()

            def announce() -> None:
                click.echo(f"serving {service.model} at {url_of(listener)}", err=True)
                notify_ready()

            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, stop)
            server.work(listener, announce)
    if signal.SIGINT in received:
        raise KeyboardInterrupt
