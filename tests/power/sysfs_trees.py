"""Made-up sysfs trees."""

import os
import time

from edgespec.power.sensors.monitor import Monitor


class Tree:
    def __init__(self, root):
        self.root = root

    def write(self, folder, **files):
        """Each file is replaced whole, as a sweep may be reading it."""
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            scratch = self.root / "scratch"
            scratch.write_text(f"{content}\n")
            scratch.replace(self.root / folder / name)

    def battery(self, name="BAT0", status="Discharging", **files):
        self.write(f"class/power_supply/{name}", type="Battery", status=status, **files)

    def mains(self, online):
        self.write("class/power_supply/AC", type="Mains", online=online)

    def zone(self, number, kind, celsius, **trips):
        files = {"type": kind, "temp": round(1000 * celsius)}
        for index, (trip, at) in enumerate(trips.items()):
            files |= {f"trip_point_{index}_type": trip, f"trip_point_{index}_temp": 1000 * at}
        self.write(f"class/thermal/thermal_zone{number}", **files)

    def meter(self, watts):
        self.write("class/hwmon/hwmon0", name="ina226", power1_input=round(watts * 1e6))

    def hang(self, path):
        """Make a file whose readers wait, and return what lets them go."""
        (self.root / path).unlink()
        os.mkfifo(self.root / path)
        return lambda: os.close(os.open(self.root / path, os.O_RDWR | os.O_NONBLOCK))

    def monitor(self):
        return Monitor(self.root)

    def state(self):
        return sweep(self.monitor())


def sweep(monitor):
    monitor._sweep()
    return monitor._state


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
