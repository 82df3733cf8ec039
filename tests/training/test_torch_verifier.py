"""The verifier in torch, and the writer that a GPU uses, both on the CPU."""

import numpy as np
import pytest
import torch

from edgespec.store import ModelStore
from edgespec.training.author import Request
from edgespec.training.batch_writer import BatchWriter
from edgespec.training.engine_writer import EngineWriter
from edgespec.training.model_file import ModelFile
from edgespec.training.verifier import Verifier

from support.stock_llama import last_logits
from support.tiny_checkpoints import FAMILIES, tiny_config, write_checkpoint
from support.tiny_models import CONTROL_TOKENS, byte_ids

TOKENS = [int(token) for token in np.random.default_rng(1).integers(3, 269, 48)]
END = CONTROL_TOKENS.index("<|im_end|>")
LLAMA3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def logits_in_torch(path):
    verifier = Verifier(ModelFile(path, "tiny"))
    states, _ = verifier.read(torch.tensor([TOKENS]), [2, 3, 4])
    return (verifier.output @ states[-1]).numpy()


@pytest.mark.parametrize(
    "changes",
    [
        {"tie_word_embeddings": False, "head_dim": 32},
        {"rope_scaling": {"type": "linear", "factor": 4.0}},
        {"rope_scaling": {"rope_type": "llama3", **LLAMA3_ROPE}},
        FAMILIES["smollm3"],
        FAMILIES["granite"],
    ],
    ids=["untied", "linear rope", "llama3 rope", "smollm3", "granite"],
)
def test_it_computes_what_llama_cpp_does(home, tmp_path, changes):
    folder = write_checkpoint(tmp_path / "tiny", tiny_config(**changes | {"num_hidden_layers": 5}))
    path = ModelStore(home).resolve(f"{folder}:f32")
    expected = last_logits(path, TOKENS)
    assert expected.std() > 0.5
    np.testing.assert_allclose(logits_in_torch(path), expected, atol=0.02)  # llama.cpp's cache is float16


@pytest.mark.parametrize("weights", ["Q4_K", "IQ4_NL", "BF16"])
def test_other_weight_types_are_read(tiny, weights):
    path = tiny(layers=5, width=256, feed_forward=256, weights=weights, head="Q6_K")
    # llama.cpp rounds the activations too.
    assert np.corrcoef(logits_in_torch(path), last_logits(path, TOKENS))[0, 1] > 0.99


def greedy_replies(writer):
    replies = {}

    def script(text):
        first = yield Request(byte_ids(text), 12, 0.0)
        replies[text] = first, (yield Request(byte_ids(text) + first + byte_ids("and then"), 5, 0.0))
        yield Request([3] * 2000, 5, 0.0)
        replies[text] = "a prompt that doesn't fit was answered"

    for _ in writer.run(map(script, ["the tin", "the tin in the river", "on", "a longer one than the rest", "re"])):
        pass
    return replies


def test_both_writers_write_the_same_greedy_replies(tiny, load):
    path = tiny(layers=5, weights="F32", head="F32")
    expected = greedy_replies(EngineWriter(load(path, draft="none"), END, seed=0))
    assert [[*map(len, replies)] for replies in expected.values()] == [[12, 5]] * 5
    assert greedy_replies(BatchWriter(Verifier(ModelFile(path, "tiny")), [END], slots=4)) == expected
