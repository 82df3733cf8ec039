import os
import struct

import gguf
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgespec.errors import InputError
from edgespec.formats.gguf import BLOCK_SIZES, summarize_gguf
from edgespec.store.recipes import QUANTS, file_types

from support.stock_llama import last_logits
from support.tiny_models import write_tiny_gguf


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf", layers=1).read_bytes()


def header(tensors, keys, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest


def key(kind, value):
    return struct.pack("<Q", 1) + b"k" + struct.pack("<I", kind) + value


@pytest.mark.parametrize(
    "ggml_type",
    ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "F16", "BF16", "F32"],
)
def test_a_file_of_each_type_passes_and_runs_until_it_loses_a_byte(tmp_path, ggml_type):
    path = write_tiny_gguf(tmp_path / "a.gguf", width=256, feed_forward=256, weights=ggml_type, head=ggml_type)
    summarize_gguf(path)
    assert np.abs(last_logits(path, [10, 20, 30]) - last_logits(path, [11, 20, 30])).max() > 1
    os.truncate(path, path.stat().st_size - 1)
    with pytest.raises(InputError, match="truncated"):
        summarize_gguf(path)


def test_a_cut_anywhere_is_noticed(tmp_path, whole):
    path = tmp_path / "cut.gguf"
    path.write_bytes(whole)
    for size in reversed([*range(4, 100), *range(100, len(whole), 97)]):
        os.truncate(path, size)
        with pytest.raises(InputError, match=r"cut\.gguf is truncated"):
            summarize_gguf(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><html>Not found</html>", "not a GGUF file"),
        (b"GGUF" + struct.pack("<IQQ", 1, 1, 1), "version 1"),
        (b"GGUF" + struct.pack(">IQQ", 3, 1, 1), "little-endian"),
        (header(0, 0), "no weights"),
        (header(2**60, 0), "claims"),
        (header(1, 2**60), "claims"),
        (header(1, 1, key(9, struct.pack("<IQ", 8, 2**60))), "claims"),
        (header(1, 1, key(9, struct.pack("<IQ", 6, 2**63))), "truncated"),
        (header(1, 1, key(77, b"")), "unknown type"),
    ],
)
def test_bad_content_is_named(tmp_path, content, cause):
    (tmp_path / "bad.gguf").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        summarize_gguf(tmp_path / "bad.gguf")


def test_paths_that_are_not_readable_files(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"gone": "no such", ".": "a folder", "loop": "can't read", "pipe": "regular"}.items():
        with pytest.raises(InputError, match=cause):
            summarize_gguf(tmp_path / name)


@settings(deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(position=st.integers(0, 6000), noise=st.binary(min_size=1, max_size=8))
def test_a_damaged_header_passes_or_gets_one_line(tmp_path, whole, position, noise):
    path = tmp_path / "noisy.gguf"
    path.write_bytes(whole[:position] + noise + whole[position + len(noise) :])
    try:
        summarize_gguf(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)


def test_our_tables_agree_with_the_gguf_package():
    assert all(BLOCK_SIZES.get(ggml_type, size) == size for ggml_type, size in gguf.GGML_QUANT_SIZES.items())
    # The XL files are one publisher's own mixtures, which have no number.
    assert set(QUANTS) - file_types().keys() == {f"q{bits}_k_xl" for bits in (2, 3, 4, 5, 6, 8)}
    assert {"f32": 0, "q4_0": 2, "q4_k_m": 15, "bf16": 32}.items() <= file_types().items()
