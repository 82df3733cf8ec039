"""Measure what the field page's requests cost with few saved reports and with many, and its DOCX export.

The page's real routes run in this process, with no network and no model, on the reports of records_scale.py. The two
homes take turns, and each figure is a median in CPU-milliseconds, so a save's wait for the disk is left out.
"""

import asyncio
import functools
import json
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import click
import httpx
from fastapi import FastAPI
from records_scale import fill

from edgespec.reports.stored.backup import Backup
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.selection import Selection
from edgespec.reports.stored.store import ReportStore
from edgespec.server.field.saved import saved_routes
from edgespec.server.service import Service, served_templates

LISTS: dict[str, dict[str, Any]] = {
    "first page": {},
    "search, one match": {"search": "17.jpg"},
    "search, all match": {"search": "merlot sulfur"},
    "filter": {"since": "2026-06-01", "until": "2026-06-30", "flagged": True},
}


class Home:
    def __init__(self, folder: Path, count: int) -> None:
        fill(folder, count)
        self.store, app = ReportStore.of_home(folder), FastAPI()
        app.include_router(saved_routes(cast(Service, SimpleNamespace(templates=served_templates([]))), self.store))
        self._client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://page")
        self._sample = self.store.get(self.keys(1)[0])

    def keys(self, count: int) -> list[str]:
        return [json.loads(one.summary)["key"] for one in self.store.find(Selection(), "", count)]

    async def post(self, path: str, body: dict[str, Any]) -> None:
        (await self._client.post(path, json=body)).raise_for_status()

    async def save(self) -> None:
        assert self._sample
        await self.post("/save", {"content": StoredReport.new(self._sample.reading.report).as_json()})


async def in_turns(name: str, jobs: Sequence[Callable[[], Awaitable[object]]], rounds: int) -> None:
    await jobs[0]()  # for the imports
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            began = time.process_time()
            await job()
            taken.append(1000 * (time.process_time() - began))
    few, many = map(statistics.median, times)
    click.echo(f"{name:20}{few:10.1f}{many:10.1f}{many / few:8.2f}")


async def measure(homes: Sequence[Home], exported: Sequence[int], rounds: int) -> None:
    for name, body in LISTS.items():
        await in_turns(name, [functools.partial(home.post, "/list", body) for home in homes], rounds)
    middles = [{"before": str((all_ := home.store.find(Selection(), ""))[len(all_) // 2].position)} for home in homes]
    pages = [functools.partial(home.post, "/list", body) for home, body in zip(homes, middles, strict=True)]
    await in_turns("a middle page", pages, rounds)
    await in_turns("save", [home.save for home in homes], rounds)
    backups = [functools.partial(asyncio.to_thread, Backup(home.store).refresh, now=True) for home in homes]
    await in_turns("hourly backup", backups, 1)
    click.echo(f"\n{'reports exported':20}{exported[0]:10,}{exported[1]:10,}")
    bodies = [{"keys": homes[1].keys(count), "format": "docx"} for count in exported]
    await in_turns("DOCX", [functools.partial(homes[1].post, "/export-saved", body) for body in bodies], 3)


@click.command(help=__doc__)
@click.option("--sizes", nargs=2, type=click.IntRange(1), default=(50, 5000), show_default=True, help="Saved reports.")
@click.option("--exported", nargs=2, type=click.IntRange(1), default=(100, 1000), show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=21, show_default=True)
def main(sizes: tuple[int, int], exported: tuple[int, int], rounds: int) -> None:
    if max(exported) > sizes[1]:
        raise click.UsageError("the second home has too few reports to export")
    with tempfile.TemporaryDirectory() as scratch:
        homes = [Home(Path(scratch, str(at)), size) for at, size in enumerate(sizes)]
        click.echo(f"{'reports saved':20}{sizes[0]:10,}{sizes[1]:10,}{'ratio':>8}")
        asyncio.run(measure(homes, exported, rounds))


if __name__ == "__main__":
    main()
