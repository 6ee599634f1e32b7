# `find_package(urtrace)` runs each of the project's CTest tests under `urtrace run`.

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "urtrace needs CMake 3.19 or later.")
endif()

# This file is in share/cmake/urtrace or in lib/python3.N/site-packages/urtrace/cmake, of an
# environment that need not be active.
find_program(URTRACE_EXECUTABLE urtrace REQUIRED NO_CMAKE_FIND_ROOT_PATH
             HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin")
set(URTRACE_OPTIONS "" CACHE STRING "A list of options for `urtrace run`, such as --profile=deep")

# Tests run in the build tree, where a search for the project's urtrace.yaml may not find it.
set(_urtrace_config "")
foreach(_urtrace_name .urtrace.yml .urtrace.yaml urtrace.yml urtrace.yaml)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${_urtrace_name}")
    set(_urtrace_config "${PROJECT_SOURCE_DIR}/${_urtrace_name}")
  endif()
endforeach()

# CMake cannot change a test's command, but CTest can as it reads the tests. That also covers those
# that GoogleTest or Catch2 discover.
file(WRITE "${CMAKE_BINARY_DIR}/urtrace-tests.cmake" "\
set(_urtrace_executable [==[${URTRACE_EXECUTABLE}]==])
set(_urtrace_build [==[${CMAKE_BINARY_DIR}]==])
set(_urtrace_options [==[${URTRACE_OPTIONS}]==])
set(_urtrace_config [==[${_urtrace_config}]==])
include([==[${CMAKE_CURRENT_LIST_DIR}/wrap-tests.cmake]==])
")

function(_urtrace_wrap_tests_in folder)
  get_property(included DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES
               "${CMAKE_BINARY_DIR}/urtrace-tests.cmake" ${included})
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _urtrace_wrap_tests_in("${child}")
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _urtrace_wrap_tests_in "${CMAKE_SOURCE_DIR}")
