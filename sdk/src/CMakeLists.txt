# libedgespec, and the library through which it embeds the interpreter. tools/sdk builds these for Linux.
# PYTHON_INCLUDE and PYTHON_LIBRARY name the target's Python.
cmake_minimum_required(VERSION 3.21)
project(edgespec_sdk C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra -Wshadow -Werror)
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)

add_library(edgespec SHARED channel.c edgespec.c handles.c worker.c)
target_include_directories(edgespec PUBLIC ../include)
target_link_libraries(edgespec PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(edgespec PRIVATE _GNU_SOURCE INTERPRETER_LIBRARY="$<TARGET_FILE_NAME:edgespec_interpreter>")
# iOS allows an app no process of its own, and Android ends those that use much CPU time.
if(ANDROID OR IOS)
  target_compile_definitions(edgespec PRIVATE EDGESPEC_NO_PROCESSES)
endif()

add_library(edgespec_interpreter SHARED interpreter.c)
target_include_directories(edgespec_interpreter SYSTEM PRIVATE ${PYTHON_INCLUDE})
target_link_libraries(edgespec_interpreter PRIVATE ${PYTHON_LIBRARY})
set_target_properties(edgespec_interpreter PROPERTIES INSTALL_RPATH $ORIGIN/edgespec/lib)

install(TARGETS edgespec edgespec_interpreter LIBRARY DESTINATION lib)
