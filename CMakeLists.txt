cmake_minimum_required(VERSION 3.18)
project(edgespec LANGUAGES C)
include(CheckCSourceCompiles)

option(EDGESPEC_CHECK_PROGRAM "Also build the program that holds each instruction set to the reference" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Contracting a * b + c would let the compiler choose the rounding, and the sets would disagree.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)

set(SRC ${PROJECT_SOURCE_DIR}/edgespec/kernels/src)
add_library(kernel_sets OBJECT ${SRC}/check.c ${SRC}/dispatch.c ${SRC}/reference.c)
set(objects $<TARGET_OBJECTS:kernel_sets>)

# Each instruction set is the same source under other flags; dispatch.c picks one at run time.
function(add_kernel_set name macro)
  list(JOIN ARGN " " CMAKE_REQUIRED_FLAGS)
  check_c_source_compiles("#ifndef ${macro}\n#error\n#endif\nint main(void) { return 0; }" can_build_${name})
  if(can_build_${name})
    add_library(${name} OBJECT ${SRC}/vector_attention.c ${SRC}/vector_matmul.c ${SRC}/vector_set.c)
    target_compile_options(${name} PRIVATE ${ARGN})
    target_compile_definitions(${name} PRIVATE SET=${name})
    target_compile_definitions(kernel_sets PRIVATE HAVE_${name})
    set(objects ${objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
  endif()
endfunction()

set(avx2_flags -mavx2 -mfma -mf16c)
add_kernel_set(avx2 __AVX2__ ${avx2_flags})
add_kernel_set(avxvnni __AVXVNNI__ ${avx2_flags} -mavxvnni)
add_kernel_set(avx512 __AVX512VNNI__ ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
add_kernel_set(neon __aarch64__ -march=armv8.2-a+dotprod)

if(NOT WIN32)
  link_libraries(m)
endif()
set(team_sources cache_cells.c pages.c team_attention.c team_product.c)
set(llama_sources attention_node.c cache_node.c hook.c lookup_node.c matmul_node.c matrices.c tree.c)
set(onnx_sources ort_attention.c ort_operators.c ort_plan.c)
set(sources ${team_sources} ${llama_sources} ${onnx_sources})
list(TRANSFORM sources PREPEND ${SRC}/)
add_library(edgespec_kernels SHARED ${objects} ${sources})
set_target_properties(edgespec_kernels PROPERTIES PREFIX lib)

install(TARGETS edgespec_kernels LIBRARY DESTINATION edgespec/kernels RUNTIME DESTINATION edgespec/kernels)
install(FILES models/catalogue.toml DESTINATION edgespec/store)

if(EDGESPEC_CHECK_PROGRAM)
  add_executable(check_kernels tests/kernels/check_main.c ${objects})
  target_include_directories(check_kernels PRIVATE ${SRC})
endif()
