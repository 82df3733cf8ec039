// An exception that llama.cpp lets out of its C interface is reported as a failed assertion is, not by a bare abort.
#include "ggml.h"
#include <exception>

static const std::terminate_handler replaced = std::set_terminate([] {
  try {
    if (std::exception_ptr thrown = std::current_exception())
      std::rethrow_exception(thrown);
  } catch (const std::exception &error) {
    GGML_ABORT("%s", error.what());
  } catch (...) {
  }
  GGML_ABORT("an unknown exception");
});
