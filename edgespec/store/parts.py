"""Models in several files: GGUF files split as NAME-00001-of-00003.gguf, and ONNX folders."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from edgespec.errors import InputError
from edgespec.formats.gguf import GgufSummary, summarize_gguf
from edgespec.formats.onnx_folder import OnnxFolder, is_onnx
from edgespec.store.recipes import quant_of_file_type
from edgespec.system.progress import Progress

_PART = re.compile(r"(.+)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE)
_CHUNK_BYTES = 2**23
_START = struct.Struct("<4sIQQ")  # magic, version, tensors, keys
_OFFSET = struct.Struct("<Q")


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


def checked_parts(path: Path, label: str | None = None) -> dict[Path, GgufSummary]:
    """Check a GGUF file, and the others beside it if it is a part. The first part comes first."""
    label, summary = label or str(path), summarize_gguf(path, label)
    if summary.parts <= 1:
        return {path: summary}
    names = part_names(path.name)
    if len(names) != summary.parts:
        example = f"NAME-{summary.part + 1:05}-of-{summary.parts:05}.gguf"
        raise InputError(f"{label} is one of {summary.parts} parts, so it must be named {example}, beside the others")
    parts = {}
    for number, name in enumerate(names):
        if not (file := path.with_name(name)).exists():
            raise InputError(f"{label} is one of {len(names)} parts, and {name} is missing")
        parts[file] = summary if file == path else summarize_gguf(file, label.removesuffix(path.name) + name)
        if (parts[file].part, parts[file].parts) != (number, len(names)):
            raise InputError(f"{name} is not part {number + 1} of the model in {label}")
    return parts


def stated_quant(parts: dict[Path, GgufSummary]) -> str:
    return quant_of_file_type(next(iter(parts.values())).file_type)


def join_parts(parts: dict[Path, GgufSummary], joined: Path, progress: Progress, *, consume: bool) -> None:
    """Write one ordinary GGUF file. With `consume`, each part is deleted once it is in, to save disk space."""
    summaries = list(parts.values())
    alignment, total = summaries[0].alignment, sum(summary.data_bytes for summary in summaries)
    if any(summary.alignment != alignment for summary in summaries):
        raise InputError(f"the parts of {next(iter(parts)).name} are aligned differently, so they can't be joined")
    stage, done = f"Joining the {len(parts)} parts of {without_part_number(next(iter(parts)).name)}", 0
    with joined.open("wb") as output:
        output.write(_joined_header(parts, alignment))
        for path, summary in parts.items():
            output.write(bytes(-output.tell() % alignment))
            with path.open("rb") as part:
                part.seek(summary.data_start)
                for start in range(0, summary.data_bytes, _CHUNK_BYTES):
                    done += output.write(part.read(min(_CHUNK_BYTES, summary.data_bytes - start)))
                    progress(stage, done, total)
            if consume:
                path.unlink()
        output.write(bytes(-output.tell() % alignment))


def _joined_header(parts: dict[Path, GgufSummary], alignment: int) -> bytes:
    """The first part's keys, less those of the split, and every part's tensors, moved to their new places."""
    first, summary = next(iter(parts.items()))
    with first.open("rb") as file:
        keys = _entries(file, [span for key, span in summary.key_spans.items() if not key.startswith(b"split.")])
        claimed = _entries(file, [span for key, span in summary.key_spans.items() if key == b"split.tensors.count"])
    tensors, moved_by = [], 0
    for path, summary in parts.items():
        with path.open("rb") as file:
            for entry in _entries(file, summary.tensor_spans):
                offset = _OFFSET.unpack(entry[-_OFFSET.size :])[0]
                tensors.append(entry[: -_OFFSET.size] + _OFFSET.pack(offset + moved_by))
        moved_by += summary.data_bytes + -summary.data_bytes % alignment
    if claimed and int.from_bytes(claimed[0][-4:], "little") != len(tensors):
        raise InputError(f"the parts of {first.name} don't belong together: they hold the wrong number of tensors")
    return b"".join([_START.pack(b"GGUF", 3, len(tensors), len(keys)), *keys, *tensors])


def _entries(file: BinaryIO, spans: Sequence[tuple[int, int]]) -> list[bytes]:
    entries = []
    for start, end in spans:
        file.seek(start)
        entries.append(file.read(end - start))
    return entries
