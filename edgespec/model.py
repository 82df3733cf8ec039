"""Opening one model: on our kernels if they pass their checks, otherwise on stock ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgespec.backends.base import Checkpointed, LoadedBackend
from edgespec.backends.settings import Settings, importing_backend
from edgespec.calibration import Calibration
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.measuring import cost_curve, measure_costs
from edgespec.errors import InputError
from edgespec.formats.onnx_folder import is_onnx
from edgespec.kernels.library import KernelsUnavailable, chosen_set

if TYPE_CHECKING:
    from edgespec.backends.llama_opening import LlamaOpener
    from edgespec.backends.ort.opening import OnnxOpener

# The key and its type, then the text with its length. Every converter writes this key first.
_ASSISTANT = b"general.architecture\x08\0\0\0\x10\0\0\0\0\0\0\0gemma4-assistant"


def is_assistant(path: Path) -> bool:
    """Whether a file is Gemma 4's assistant, which `ModelOpener.open_heads` opens beside its verifier."""
    try:
        with path.open("rb") as file:
            return _ASSISTANT in file.read(4096)
    except OSError:  # an ONNX folder, or a file whose opening will say what is wrong
        return False


def with_rewinds(backend: LoadedBackend, cost: CostCurve) -> CostCurve:
    """Timing a pass rejects no draft. A wide round mostly does, and may then compute what it accepted again."""
    if not isinstance(backend, Checkpointed) or backend.free_width >= cost.max_width:
        return cost
    widths = range(1, cost.max_width + 1)
    return CostCurve([cost(width) + cost(width // 2) * (width > backend.free_width) for width in widths])


@dataclass
class Model:
    """A back end, and what is known about it on this device. The facts are kept between runs."""

    backend: LoadedBackend
    calibration: Calibration
    facts: dict[str, Any]
    notice: str = ""  # why it runs on stock kernels although ours were wanted
    _cost: CostCurve | None = None

    @property
    def vocabulary_id(self) -> str:
        if "vocabulary" not in self.facts:
            self.facts["vocabulary"] = self.backend.vocabulary.fingerprint()
        return str(self.facts["vocabulary"])

    @property
    def has_heads(self) -> bool:
        """Whether its file holds multi-token-prediction heads that can draft for it."""
        return bool(getattr(self.backend, "has_heads", False))

    def cost(self) -> CostCurve:
        if self._cost is None:
            known = self.facts.get(f"seconds on {self.backend.threads} threads")
            self._cost = (
                cost_curve(self.backend, known) if known else with_rewinds(self.backend, measure_costs(self.backend))
            )
        return self._cost

    def unlearned(self) -> "Model":
        """The same back end and cost curve, with nothing learned about drafts. For a fair benchmark."""
        self.backend.rewind(0)
        return Model(self.backend, self.calibration, {}, self.notice, cost_curve(self.backend, self.cost().seconds()))

    def save(self) -> None:
        if self._cost:
            self.facts[f"seconds on {self.backend.threads} threads"] = self._cost.seconds()
        self.calibration.write(self.backend.identity, self.facts)


class ModelOpener(Settings):
    def _opener(self, path: Path) -> "LlamaOpener | OnnxOpener":
        with importing_backend():
            if is_onnx(path):
                from edgespec.backends.ort.opening import OnnxOpener

                return OnnxOpener(path, self)
            from edgespec.backends.llama_opening import LlamaOpener

            return LlamaOpener(path, self)

    def open(self, path: Path) -> Model:
        opener = self._opener(path)
        notice, calibration = "", Calibration(self.home)
        if opener.suits_our_kernels and not self.stock:
            try:
                ours, facts = opener.on_our_kernels(chosen_set())
                return Model(ours, calibration, facts)
            except KernelsUnavailable as error:
                notice = f"{path.name} runs on stock kernels, slower and not exact: ours are off because {error}"
        backend = opener.stock()
        return Model(backend, calibration, calibration.read(backend.identity), notice)

    def open_heads(self, verifier: Model, assistant: Path | None) -> Model:
        """A drafter of the verifier's own heads, or of its assistant. It runs where the verifier does."""
        if verifier.backend.name != "llama":
            raise InputError(f"multi-token prediction needs a GGUF verifier, which {verifier.backend.path.name} is not")
        from edgespec.backends.llama import LlamaBackend
        from edgespec.backends.llama_heads import open_heads

        assert isinstance(verifier.backend, LlamaBackend)
        heads = open_heads(verifier.backend, assistant)
        facts = verifier.calibration.read(heads.identity) | {"vocabulary": verifier.vocabulary_id}
        return Model(heads, verifier.calibration, facts)
