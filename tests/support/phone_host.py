"""A program that treats edgespec as a phone's app would, and fails it for whatever an app may not do.

python -B phone_host.py PLATFORM OPTIONS_AS_JSON NOTE
"""

import ctypes  # noqa: F401  (these three read the real platform when first used)
import json
import os
import platform
import signal
import sys
import sysconfig
from importlib.machinery import PathFinder
from pathlib import Path

# The core's packages and a back end's, with those that they import themselves.
PACKAGES = {
    "edgespec",
    "numpy",
    "jinja2",
    "charset_normalizer",
    "pint",
    "flexcache",
    "flexparser",
    "platformdirs",
    "markupsafe",
    "llama_cpp",
    "diskcache",
    "typing_extensions",
}
PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.exec", "os.posix_spawn", "os.spawn"}
# How many of each event's first arguments are paths that it changes.
CHANGING_EVENTS = {"os.rename": 2, "os.link": 2, "os.symlink": 2} | dict.fromkeys(
    ("os.mkdir", "os.remove", "os.rmdir", "os.utime", "os.chmod", "os.truncate", "sqlite3.connect"), 1
)


def hide_other_packages():
    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            is_there = name.partition(".")[0] in PACKAGES | sys.stdlib_module_names
            return super().find_spec(name, path, target) if is_there else None

    sys.meta_path[sys.meta_path.index(PathFinder)] = Finder


class Phone:
    """`refused` keeps even the calls whose error was swallowed."""

    def __init__(self, name, home):
        self.home, self.refused = Path(home).resolve(), []
        platform.uname()
        sysconfig.get_config_vars()
        sys.platform = name
        sys.modules.update(dict.fromkeys(("_multiprocessing", "readline", "curses", "grp")))
        hide_other_packages()
        sys.addaudithook(self.audit)
        for function in ("signal", "set_wakeup_fd", "setitimer", "alarm"):
            setattr(signal, function, lambda *arguments: self.refuse("signal"))

    def refuse(self, what):
        self.refused.append(what)
        raise PermissionError(f"an app may not do this: {what}")

    def audit(self, event, arguments):
        if event in PROCESS_EVENTS or event.startswith("socket."):
            self.refuse(event)
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        for path in arguments[: 1 if writes else CHANGING_EVENTS.get(event, 0)]:
            is_named = not isinstance(path, int) and path != os.devnull
            if is_named and not Path(os.fsdecode(path)).resolve().is_relative_to(self.home):
                self.refuse(event)


def caught_signals():
    """As the kernel sees them, so a C library's count too. Those from 32 up are the thread library's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) % 2**31


def main(name, options, note):
    phone, signals = Phone(name, options["home"]), caught_signals()
    import edgespec
    from edgespec.reports.language.measures import converted

    result = {"millimetres": converted(35, "cm", "mm")}
    with edgespec.load(**options) as engine:
        engine.push_power_state(on_battery=True, battery_percent=9)
        stats = engine.generate(note, max_tokens=8).stats
        engine.suspend()
        engine.resume()
        result["report"] = edgespec.write_report(engine, note).as_json()
        result["redacted"] = edgespec.redact(engine, "ring 555-201-0199").text
        result["errors"] = errors = []
        for attempt in (
            lambda: engine.generate(note, schema={"type": "integer"}),
            lambda: edgespec.load("smollm2-1.7b", home=options["home"]),
        ):
            try:
                attempt()
            except edgespec.EdgespecError as error:
                errors.append(str(error))
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    result["libraries"] = sorted(
        path for path in mapped if Path(path).name.startswith(("libllama", "libgg", "libedge"))
    )
    result |= {"kernels": stats.kernels, "exact": stats.exact, "mode": stats.power_mode, "drafted": stats.drafted}
    print(json.dumps(result | {"refused": phone.refused, "new_signals": caught_signals() & ~signals}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), sys.argv[3])
