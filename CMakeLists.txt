cmake_minimum_required(VERSION 3.18)
project(edgespec LANGUAGES NONE)

option(EDGESPEC_CHECK_PROGRAM "Also build the program that holds each instruction set to the reference" OFF)
option(EDGESPEC_REQUIRE_KERNELS "Fail, where a package would otherwise be built without the kernels" OFF)
option(EDGESPEC_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

# Without a compiler that takes GCC's dialect, a package is still made. It runs on stock kernels, and says so.
include(CheckLanguage)
check_language(C)
if(CMAKE_C_COMPILER)
  enable_language(C)
endif()
if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM" OR MSVC)
  if(NOT SKBUILD OR EDGESPEC_REQUIRE_KERNELS)
    message(FATAL_ERROR "edgespec's kernels need a working GCC or clang")
  endif()
  message(WARNING "There is no working GCC or clang, so edgespec is built without its kernels")
  return()
endif()

include(edgespec/kernels/src/kernels.cmake)
install(TARGETS edgespec_kernels LIBRARY DESTINATION edgespec/kernels RUNTIME DESTINATION edgespec/kernels)

if(EDGESPEC_CHECK_PROGRAM)
  add_executable(check_kernels tests/kernels/check_main.c ${objects})
endif()
