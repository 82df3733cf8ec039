# Compiles llama.cpp in a fraction of the time. tools/setup has llama-cpp-python's build include it too.
# ggml's arithmetic keeps its own flags, so results have the same bits.

# These are plain variables, as they hide the cache entries that llama-cpp-python forces on.
set(LLAVA_BUILD OFF)
set(LLAMA_BUILD_COMMON OFF)
set(LLAMA_OPENSSL OFF)
if(DEFINED CACHE{GGML_METAL})
  set(GGML_METAL $CACHE{GGML_METAL})
else()
  set(GGML_METAL OFF)
endif()

# Compiles some of a target's sources as one unit, which parses their headers and makes their templates only once.
function(compile_together target level)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  set(includes "")
  foreach(source IN LISTS ARGN)
    list(REMOVE_ITEM sources ${source})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    string(APPEND includes "#include \"${source}\"\n")
  endforeach()
  cmake_path(GET ARGV2 STEM first)
  set(unit ${CMAKE_BINARY_DIR}/${target}-with-${first}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${includes}" @ONLY)
  set_property(TARGET ${target} PROPERTY SOURCES ${sources} ${unit})
  set_source_files_properties(${unit} TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS ${level})
endfunction()

function(regroup_sources)
  set_target_properties(llama PROPERTIES UNITY_BUILD OFF VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(llama PRIVATE -O1 -w)

  # What runs in every pass, and the tokenizer. These come first, as the linker keeps the first copy of a template.
  compile_together(llama -O2 llama-graph.cpp llama-batch.cpp llama-kv-cache.cpp llama-hparams.cpp)
  compile_together(llama -O1 llama-context.cpp llama-impl.cpp llama-memory.cpp llama-kv-cache-iswa.cpp
    llama-memory-hybrid.cpp llama-memory-hybrid-iswa.cpp llama-memory-recurrent.cpp llama-io.cpp llama-cparams.cpp)
  compile_together(llama -O1 llama-vocab.cpp unicode.cpp)

  # What runs once at a load, or never. An architecture's file only calls the graph builder above.
  compile_together(llama -O0 unicode-data.cpp)
  compile_together(llama -O0 llama-model-loader.cpp llama-model.cpp llama-model-saver.cpp llama-arch.cpp llama.cpp)
  compile_together(llama -O0 llama-sampler.cpp llama-grammar.cpp llama-chat.cpp llama-adapter.cpp llama-quant.cpp)
  compile_together(llama -O0 llama-kv-cache-dsa.cpp llama-kv-cache-dsa-iswa.cpp llama-kv-cache-dsv4.cpp
    llama-kv-cache-msa.cpp llama-memory-hybrid-idx.cpp llama-moe-cache.cpp)
  # In three parts, so that a small device has the memory for each.
  foreach(initials a-f g-l m-z)
    get_target_property(architectures llama SOURCES)
    list(FILTER architectures INCLUDE REGEX "/models/[${initials}][^/]*\\.cpp$")
    compile_together(llama -O0 ${architectures})
  endforeach()

  set_target_properties(ggml-base ggml PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
  compile_together(ggml-base -O1 gguf.cpp)
  compile_together(ggml-base -O0 ggml-backend-meta.cpp ggml-opt.cpp)
  target_compile_options(ggml PRIVATE -O1)
endfunction()

if(NOT MSVC)
  cmake_language(DEFER CALL regroup_sources)
endif()
