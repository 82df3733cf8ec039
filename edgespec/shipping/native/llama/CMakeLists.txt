# llama.cpp for any CPU of its architecture, with a C++ library of its own that nothing else in the process sees.
cmake_minimum_required(VERSION 3.21)
project(portable_llama C CXX)

set(BUILD_SHARED_LIBS ON CACHE BOOL "")
foreach(option NATIVE OPENMP LLAMAFILE CCACHE SSE42 AVX AVX2 BMI2 FMA F16C)
  set(GGML_${option} OFF CACHE BOOL "")
endforeach()
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
add_compile_options(-w -ffunction-sections -fdata-sections)
add_link_options(-static-libstdc++
  LINKER:-z,defs,--gc-sections,--exclude-libs=ALL,--version-script=${PROJECT_SOURCE_DIR}/exports.map)

link_libraries(m pthread)

include(../lean_llama.cmake)
add_subdirectory(${LLAMA_SOURCE} llama.cpp EXCLUDE_FROM_ALL)
target_sources(llama PRIVATE uncaught.cpp)
add_custom_target(libraries ALL DEPENDS llama)
install(TARGETS llama ggml ggml-base ggml-cpu LIBRARY DESTINATION lib)

# ggml's activations and rotations round by the instructions that they use. glibc's loader picks the highest level
# that the CPU has, so the tokens are those of a build that was made on that CPU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  get_target_property(folder ggml-cpu SOURCE_DIR)
  get_target_property(sources ggml-cpu SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/)
  foreach(level x86-64-v3 x86-64-v4)
    add_library(${level} ${sources})
    foreach(property COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
      set_property(TARGET ${level} PROPERTY ${property} $<TARGET_PROPERTY:ggml-cpu,${property}>)
    endforeach()
    set_target_properties(${level} PROPERTIES OUTPUT_NAME ggml-cpu LIBRARY_OUTPUT_DIRECTORY ${level}
      LINK_LIBRARIES ggml-base INSTALL_RPATH $ORIGIN/../..)
    target_compile_options(${level} PRIVATE -march=${level})
    install(TARGETS ${level} LIBRARY DESTINATION lib/glibc-hwcaps/${level})
  endforeach()
endif()
