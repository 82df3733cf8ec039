"""Models in several files: GGUF files split as NAME-00001-of-00003.gguf, and ONNX folders."""

import re
from pathlib import Path

from edgespec.errors import InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.formats.onnx_folder import OnnxFolder, is_onnx

_PART = re.compile(r"(.+)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE)
# GGUF files that are published beside a model, and are no use without it: projectors and drafting heads.
COMPANION = re.compile(r"mmproj|(?:^|/)(?:mtp|dflash|dspark|eagle3)[-/]", re.IGNORECASE)


def part_names(name: str) -> list[str]:
    """All the parts that a file's name speaks of; just itself if it names none."""
    if not (part := _PART.fullmatch(name)) or not 1 <= int(part[2]) <= int(part[3]):
        return [name]
    return [f"{part[1]}-{number:05}-of-{part[3]}{part[4]}" for number in range(1, int(part[3]) + 1)]


def without_part_number(name: str) -> str:
    return part[1] + part[4] if (part := _PART.fullmatch(name)) else name


def model_files(path: Path) -> list[Path]:
    """The files that make up a model, unchecked."""
    if not is_onnx(path):
        return list(filter(Path.is_file, map(path.with_name, part_names(path.name)))) or [path]
    folder = OnnxFolder.at(path)
    beside = (file for file in sorted(folder.graph.parent.iterdir()) if file.name.startswith(folder.graph.name))
    return [*filter(Path.is_file, beside), *folder.describing_files()]


def model_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in model_files(path))


def check_writes_text(path: Path, label: str) -> None:
    """Refuse at a pull what would be refused at every load."""
    if not is_onnx(path):
        summary = summarize_gguf(path, label)
        if summary.settings.get(f"{summary.architecture}.attention.causal") is False:
            raise InputError(f"{label} is an encoder model, which can't continue a text")


def checked_parts(path: Path, label: str | None = None) -> list[Path]:
    """Check a GGUF file, and the others beside it if it is a part. The first part comes first."""
    label, summary = label or str(path), summarize_gguf(path, label)
    if summary.parts <= 1:
        return [path]
    names = part_names(path.name)
    if len(names) != summary.parts:
        example = f"NAME-{summary.part + 1:05}-of-{summary.parts:05}.gguf"
        raise InputError(f"{label} is one of {summary.parts} parts, so it must be named {example}, beside the others")
    for number, name in enumerate(names):
        if not (file := path.with_name(name)).exists():
            raise InputError(f"{label} is one of {len(names)} parts, and {name} is missing")
        summary = summarize_gguf(file, label.removesuffix(path.name) + name)
        if (summary.part, summary.parts) != (number, len(names)):
            raise InputError(f"{name} is not part {number + 1} of the model in {label}")
    return [*map(path.with_name, names)]
