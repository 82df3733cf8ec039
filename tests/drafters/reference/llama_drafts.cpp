// Prints the drafts of llama.cpp's own multi-token-prediction driver, one line for each prefix of a text.
// Arguments: VERIFIER ASSISTANT|- FIRST_LENGTH DEPTH TOKEN...
#include "speculative.h"
#include <cstdio>

int main(int argc, char **argv) {
  const int first = atoi(argv[3]), depth = atoi(argv[4]);
  llama_tokens text;
  for (int i = 5; i < argc; i++)
    text.push_back(atoi(argv[i]));

  llama_backend_init();
  llama_model_params loading = llama_model_default_params();
  loading.load_mtp = true;
  llama_model *verifier = llama_model_load_from_file(argv[1], loading);
  llama_model *heads = std::string(argv[2]) == "-" ? verifier : llama_model_load_from_file(argv[2], loading);

  for (int length = first; length < (int)text.size(); length++) {
    llama_context_params options = llama_context_default_params();
    options.n_threads = options.n_threads_batch = 1;
    common_params_speculative settings;
    settings.types = {COMMON_SPECULATIVE_TYPE_DRAFT_MTP};
    settings.draft.n_max = depth, settings.draft.n_min = 0, settings.draft.p_min = 0;
    options.ctx_other = settings.draft.ctx_tgt = llama_init_from_model(verifier, options);
    options.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
    settings.draft.ctx_dft = llama_init_from_model(heads, options);
    common_speculative *driver = common_speculative_init(settings, 1);

    llama_tokens prompt(text.begin(), text.begin() + length), draft;
    common_batch batch(settings.draft.ctx_tgt);
    for (int i = 0; i < length; i++)
      batch.add(text[i], i, 0, i == length - 1);
    if (llama_process(settings.draft.ctx_tgt, LLAMA_PROCESS_TYPE_DECODE, batch.get()) ||
        !common_speculative_process(driver, batch))
      return 1;
    common_speculative_begin(driver, 0, prompt);
    common_speculative_draft_params &request = common_speculative_get_draft_params(driver, 0);
    request.drafting = true, request.pos0 = length, request.id_last = text[length];
    request.prompt = &prompt, request.result = &draft;
    common_speculative_draft(driver);
    for (llama_token token : draft)
      printf("%d ", token);
    printf("\n");

    common_speculative_free(driver);
    llama_free(settings.draft.ctx_dft);
    llama_free(settings.draft.ctx_tgt);
  }
}
