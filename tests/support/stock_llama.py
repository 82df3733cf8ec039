"""Stock llama.cpp's view of a file, with nothing of edgespec's runtime in between."""

from contextlib import contextmanager

import numpy as np

from edgespec.backends.llama.library import last_error, llama


@contextmanager
def loaded(path, vocabulary_only=False):
    settings = llama.llama_model_default_params()
    settings.vocab_only = vocabulary_only
    model = llama.llama_model_load_from_file(bytes(path), settings)
    assert model, last_error()
    try:
        yield model
    finally:
        llama.llama_model_free(model)


def last_logits(path, tokens):
    with loaded(path) as model:
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = 256, 1, 1
        context = llama.llama_init_from_model(model, settings)
        assert context, last_error()
        try:
            array = (llama.llama_token * len(tokens))(*tokens)
            assert llama.llama_decode(context, llama.llama_batch_get_one(array, len(tokens))) == 0
            size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
            return np.array(llama.llama_get_logits_ith(context, -1)[:size])
        finally:
            llama.llama_free(context)


def token_ids(path, texts):
    """Each text's ids, with the tokens that the file asks for around it."""
    with loaded(path, vocabulary_only=True) as model:
        vocabulary, results = llama.llama_model_get_vocab(model), []
        for data in (text.encode() for text in texts):
            ids = (llama.llama_token * (3 * len(data) + 8))()
            count = llama.llama_tokenize(vocabulary, data, len(data), ids, len(ids), True, True)
            results.append(ids[:count])
        return results
