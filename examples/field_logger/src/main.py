"""A field logger: type a note, get a report, with no network. docs/guide/embedding.md says how to run it."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import flet as ft
import logbook

import edgespec

DATA = Path(os.environ.get("FLET_APP_STORAGE_DATA") or "storage")
BUNDLED_MODEL = Path(os.environ.get("FLET_ASSETS_DIR") or Path(__file__).parent / "assets") / "model.gguf"
MODEL = BUNDLED_MODEL if BUNDLED_MODEL.exists() else os.environ.get("FIELD_LOGGER_MODEL", "smollm2-1.7b")
TEMPLATES = ("pest-scouting", "equipment-inspection", "incident")
TABLES = ft.MarkdownExtensionSet.GITHUB_FLAVORED


class FieldLogger:
    def __init__(self, page: ft.Page) -> None:
        self.page, self.battery = page, ft.Battery()
        # One thread does all the engine's work, in order, and the screen never waits for it.
        self.worker = ThreadPoolExecutor(1)
        self.engine: edgespec.Engine | None = None
        self.cancel = threading.Event()
        self.redraft_on_return = False

        options = [ft.DropdownOption(name) for name in TEMPLATES]
        self.template = ft.Dropdown(label="Template", options=options, value=TEMPLATES[0], expand=True)
        self.note = ft.TextField(label="Note", multiline=True, min_lines=3)
        self.start = ft.FilledButton("Draft report", on_click=self.draft)
        self.stop = ft.TextButton("Cancel", on_click=lambda: self.cancel.set(), visible=False)
        self.status = ft.Text()
        self.log = ft.Column([entry(report) for report in logbook.saved(DATA / "reports")])

        page.title, page.scroll = "Field logger", ft.ScrollMode.AUTO
        page.on_app_lifecycle_state_change = self.follow_lifecycle
        page.on_close = self.close
        form = [ft.Row([self.template]), self.note, ft.Row([self.start, self.stop]), self.status, self.log]
        page.add(ft.SafeArea(ft.Column(form, horizontal_alignment=ft.CrossAxisAlignment.STRETCH)))

    async def draft(self) -> None:
        self.cancel = cancel = threading.Event()
        note, template = self.note.value, self.template.value or TEMPLATES[0]
        self.show("Drafting…", busy=True)
        power = await self.power_state()

        def write() -> dict[str, Any]:
            home = os.environ.get("EDGESPEC_HOME") or DATA / "edgespec"
            self.engine = self.engine or edgespec.load(MODEL, home=home, offline=True)
            self.engine.resume()
            self.engine.push_power_state(**power)
            report = edgespec.write_report(self.engine, note, template, cancel=cancel).as_json()
            logbook.save(DATA / "reports", report)
            return report

        try:
            report = await self.in_worker(write)
        except edgespec.Cancelled:
            self.show("Cancelled.")
        except (edgespec.EdgespecError, OSError) as error:
            self.show(f"No report: {error}")
        else:
            self.log.controls.insert(0, entry(report, expanded=True))
            self.note.value, self.redraft_on_return = "", False
            self.show(f"Saved. Values to check: {len(report['flags'])}.")

    async def follow_lifecycle(self, event: ft.AppLifecycleStateChangeEvent) -> None:
        if event.state == ft.AppLifecycleState.HIDE:
            self.redraft_on_return = self.start.disabled and not self.cancel.is_set()
            self.cancel.set()
            await self.in_worker(lambda: self.engine and self.engine.suspend())
        elif event.state == ft.AppLifecycleState.SHOW:
            await self.in_worker(lambda: None)  # the cancelled draft has to end first
            if self.redraft_on_return:
                self.redraft_on_return = False
                await self.draft()

    async def power_state(self) -> dict[str, Any]:
        with contextlib.suppress(RuntimeError, TimeoutError):  # a desktop may have no battery
            return {
                "on_battery": await self.battery.get_battery_state() == ft.BatteryState.DISCHARGING,
                "battery_percent": await self.battery.get_battery_level(),
                "low_power": not self.page.web and await self.battery.is_in_battery_save_mode(),
            }
        return {}

    async def close(self) -> None:
        self.cancel.set()
        await self.in_worker(lambda: self.engine and self.engine.close())

    async def in_worker(self, work: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self.worker.submit(work))

    def show(self, status: str, *, busy: bool = False) -> None:
        self.status.value = status
        self.start.disabled = self.note.read_only = self.stop.visible = busy
        self.page.update()


def entry(report: dict[str, Any], *, expanded: bool = False) -> ft.Control:
    title = ft.Text(report["note"], max_lines=1, overflow=ft.TextOverflow.ELLIPSIS)
    return ft.ExpansionTile(title, [ft.Markdown(report["report"], extension_set=TABLES)], expanded=expanded)


if __name__ == "__main__":
    ft.run(FieldLogger)
