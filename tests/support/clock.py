"""A clock on which passes cost what they would in real models. A tiny model's own costs are all overhead and noise."""

import time

from edgespec.backends import calibration
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.backends.ort.backend import OnnxBackend
from edgespec.drafters.heads import Assistant, InnerHeads
from edgespec.drafters.model import ModelDrafter

PASS_SECONDS, STEP_SECONDS = 0.05, 0.001
# Of a one-token pass, for each further token.
ROW_SHARE = 0.02


class VirtualClock:
    """It stands in for `time.perf_counter`. `step_seconds` gives a drafter another cost, by its file's name."""

    def __init__(self, monkeypatch):
        self.now, self.step_seconds = 0.0, {}
        monkeypatch.setattr(time, "perf_counter", self.read)
        for owner, name in (
            (LlamaBackend, "_decode"),
            (OnnxBackend, "_run"),
            (Assistant, "_run"),
            (InnerHeads, "_run"),
        ):
            monkeypatch.setattr(owner, name, self._charged(getattr(owner, name)))
        # Calibration takes wider passes to be bound by arithmetic, which these never are.
        monkeypatch.setattr(calibration, "WIDTHS", (1, 2, 32))
        adopt = ModelDrafter.__init__

        def as_drafter(drafter, backend):
            backend.virtual_seconds = self.step_seconds.get(backend.path.name, STEP_SECONDS)
            adopt(drafter, backend)

        monkeypatch.setattr(ModelDrafter, "__init__", as_drafter)

    def read(self):
        self.now += 1e-7
        return self.now

    def _charged(self, run):
        def charged(model, tokens, *arguments, **options):
            usual = STEP_SECONDS if isinstance(model, Assistant | InnerHeads) else PASS_SECONDS
            self.now += getattr(model, "virtual_seconds", usual) * (1 + ROW_SHARE * (len(tokens) - 1))
            return run(model, tokens, *arguments, **options)

        return charged
