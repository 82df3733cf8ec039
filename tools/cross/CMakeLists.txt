# llama.cpp's four libraries as a phone's build has them, and compiled quickly: these are for checks, not for speed.
cmake_minimum_required(VERSION 3.21)
project(bare_llama C CXX)

set(BUILD_SHARED_LIBS ON CACHE BOOL "")
foreach(option GGML_NATIVE GGML_OPENMP GGML_LLAMAFILE GGML_BLAS GGML_ACCELERATE GGML_METAL GGML_CCACHE)
  set(${option} OFF CACHE BOOL "")
endforeach()
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_BUILD_TYPE Quick)
set(CMAKE_C_FLAGS_QUICK "-O2 -DNDEBUG -w")
set(CMAKE_CXX_FLAGS_QUICK "-O0 -DNDEBUG -w")
add_subdirectory(${LLAMA_SOURCE} llama.cpp EXCLUDE_FROM_ALL)
target_compile_options(ggml-cpu PRIVATE -O2)

# Over a hundred small files, one for each architecture, spend their time on the same headers.
# In 0.3.32, gemma4.cpp repeats a name of gemma3n.cpp's.
file(GLOB core ${LLAMA_SOURCE}/src/*.cpp ${LLAMA_SOURCE}/src/models/gemma4.cpp)
set_source_files_properties(${core} TARGET_DIRECTORY llama PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(llama PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 50)
