import json
import shutil

import pytest


@pytest.mark.parametrize("options", [{}, {"temperature": 1.0, "seed": 1}])
def test_tokens_that_a_gguf_file_suppresses_are_never_written(load, tiny, options):
    usual = load().generate("the thing", max_tokens=20, **options).tokens
    model = tiny(suppressed=tuple(set(usual)))
    plain, drafted = (load(model, k=k).generate("the thing", max_tokens=20, **options).tokens for k in (0, 3))
    assert plain == drafted
    assert plain
    assert not set(plain) & set(usual)


def test_an_onnx_folder_suppresses_those_of_its_generation_config(load, tiny_onnx, tmp_path):
    usual = load(tiny_onnx()).generate("the thing", max_tokens=10).tokens
    folder = shutil.copytree(tiny_onnx(), tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": usual}))
    tokens = load(folder).generate("the thing", max_tokens=10).tokens
    assert tokens
    assert not set(tokens) & set(usual)
