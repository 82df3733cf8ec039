"""What the user asked of power use."""

from dataclasses import dataclass

from edgespec.system.validation import one_of, real_number

MODES = ("auto", "performance", "balanced", "saver")


@dataclass(frozen=True)
class PowerSettings:
    mode: str = "auto"
    max_watts: float | None = None
    max_temperature: float | None = None  # °C

    def __post_init__(self) -> None:
        one_of("power", self.mode, MODES)
        if self.max_watts is not None:
            real_number("max_watts", self.max_watts, 0.1, 1000)
        if self.max_temperature is not None:
            real_number("max_temperature", self.max_temperature, 20, 125)
