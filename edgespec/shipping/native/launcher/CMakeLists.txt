# The kernels, and a `python` program that shares its code with the library that apps embed.
cmake_minimum_required(VERSION 3.21)
project(launcher C)

add_executable(python python.c)
target_link_libraries(python PRIVATE ${PYTHON_LIBRARY})
set_target_properties(python PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS python DESTINATION bin)

include(../../../kernels/src/kernels.cmake)
install(TARGETS edgespec_kernels DESTINATION ${PACKAGES}/edgespec/kernels)
