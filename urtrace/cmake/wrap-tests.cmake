# CTest reads this before the tests of each folder. It replaces `add_test`, so that each test runs
# under `urtrace run-test`. That command decides the test's outcome.

# Under `urtrace run -- ctest`, the tests are checked already.
if(COMMAND _urtrace_quote_arguments OR DEFINED ENV{URTRACE_SPOOL})
  return()
endif()

if(_urtrace_config AND NOT DEFINED ENV{URTRACE_CONFIG})
  list(INSERT _urtrace_options 0 "--config=${_urtrace_config}")
endif()
set(_urtrace_run_options ${_urtrace_options})

# Returns CMake code that forwards the caller's arguments. Passing them as a list would drop the
# empty ones, and split others at their semicolons.
function(_urtrace_quote_arguments first count result)
  math(EXPR last "${count} - 1")
  set(code "")
  foreach(index RANGE ${first} ${last})
    string(APPEND code " \"\${ARGV${index}}\"")
  endforeach()
  set(${result} "${code}" PARENT_SCOPE)
endfunction()

function(add_test name program)
  if(program STREQUAL NOT_AVAILABLE)
    _add_test("${name}" NOT_AVAILABLE)
    return()
  endif()
  _urtrace_quote_arguments(1 ${ARGC} command)
  set(wrapper [["${_urtrace_executable}" run-test "${name}" "$ENV{PATH}"
                "${CTEST_CONFIGURATION_TYPE}" ${_urtrace_run_options} --]])
  cmake_language(EVAL CODE "_add_test(\"\${name}\" ${wrapper} ${command})")
  _set_tests_properties("${name}" PROPERTIES FAIL_REGULAR_EXPRESSION "urtrace has failed this test")
endfunction()

# Some properties change how CTest judges a test, so urtrace is told which of them a test has.
function(set_tests_properties)
  _urtrace_quote_arguments(0 ${ARGC} arguments)
  cmake_language(EVAL CODE "_set_tests_properties(${arguments})")
  set(at 0)
  while(at LESS ARGC AND NOT "${ARGV${at}}" STREQUAL PROPERTIES)
    math(EXPR at "${at} + 1")
  endwhile()
  set(test 0)
  while(test LESS at)
    set(name "${ARGV${test}}")
    math(EXPR key "${at} + 1")
    math(EXPR value "${at} + 2")
    while(value LESS ARGC)
      if("${ARGV${key}}" STREQUAL ENVIRONMENT)
        set_property(GLOBAL APPEND_STRING PROPERTY "_urtrace_environment ${name}" "${ARGV${value}};")
      elseif("${ARGV${key}}" MATCHES "^(WILL_FAIL|SKIP_RETURN_CODE|.*_REGULAR_EXPRESSION)$")
        set_property(GLOBAL APPEND_STRING PROPERTY "_urtrace_properties ${name}" " ${ARGV${key}}")
      endif()
      math(EXPR key "${key} + 2")
      math(EXPR value "${value} + 2")
    endwhile()
    get_property(environment GLOBAL PROPERTY "_urtrace_environment ${name}")
    get_property(properties GLOBAL PROPERTY "_urtrace_properties ${name}")
    if(properties)
      _set_tests_properties("${name}" PROPERTIES
                            ENVIRONMENT "${environment}URTRACE_TEST_PROPERTIES=${properties}")
    endif()
    math(EXPR test "${test} + 1")
  endwhile()
endfunction()
