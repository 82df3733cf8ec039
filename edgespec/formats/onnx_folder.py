"""An ONNX model on disk: which file is its graph, and where its tokenizer and configs are."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from edgespec.errors import InputError

if TYPE_CHECKING:
    from edgespec.formats.checkpoint import Checkpoint

GRAPH_FILE = "model.onnx"
GENAI_CONFIG = "genai_config.json"
# A fixed-shape graph adds these to its scores: for the cells of the cache, and for those of the pass itself.
FIXED_PAST_MASK, FIXED_MASK = "past_bias", "present_bias"
# Where a folder has several graphs, in order of preference.
_USUAL_GRAPHS = ("model_q4.onnx", GRAPH_FILE, "decoder_model_merged.onnx")
_DESCRIBING_SUFFIXES = (".json", ".jinja", ".model")


def _graphs_in(folder: Path) -> list[Path]:
    """Hub repositories keep theirs in a folder named onnx."""
    found = ([file for file in sorted(place.glob("*.onnx")) if file.is_file()] for place in (folder, folder / "onnx"))
    return next(filter(None, found), [])


def is_onnx(path: Path) -> bool:
    """Whether this is an ONNX graph, or a folder that has one."""
    return bool(_graphs_in(path)) if path.is_dir() else path.suffix.lower() == ".onnx"


@dataclass(frozen=True)
class OnnxFolder:
    graph: Path
    descriptions: "Checkpoint"  # the folder of the tokenizer and configs

    @classmethod
    def at(cls, path: Path) -> Self:
        from edgespec.formats.checkpoint import SENTENCEPIECE_FILE, Checkpoint

        graph = _choose_graph(path, Checkpoint(path).json_file(GENAI_CONFIG)) if path.is_dir() else path
        has_tokenizer = any((graph.parent / name).is_file() for name in ("tokenizer.json", SENTENCEPIECE_FILE))
        nested = graph.parent.name == "onnx" and not has_tokenizer
        return cls(graph, Checkpoint(graph.parent.parent if nested else graph.parent))

    def config(self) -> dict[str, Any]:
        """config.json, and over it what genai_config.json says of the model and its decoder."""
        model = self.descriptions.json_file(GENAI_CONFIG).get("model", {})
        return {**self.descriptions.json_file("config.json"), **model, **model.get("decoder", {})}

    def describing_files(self) -> list[Path]:
        files = sorted(self.descriptions.folder.iterdir())
        return [file for file in files if file.suffix in _DESCRIBING_SUFFIXES and file.is_file()]

    def stamp(self) -> str:
        """Changes when the tokenizer or a config does."""
        return str([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in self.describing_files()])


def _choose_graph(folder: Path, genai_config: dict[str, Any]) -> Path:
    graphs = {graph.name: graph for graph in _graphs_in(folder)}
    match genai_config:
        case {"model": {"decoder": {"filename": str(name)}}} if name in graphs:
            return graphs[name]
    for name in (*_USUAL_GRAPHS, *(graphs if len(graphs) == 1 else ())):
        if name in graphs:
            return graphs[name]
    raise InputError(f"{folder} has {len(graphs)} ONNX graphs ({', '.join(graphs)}); give the path of one as the model")
