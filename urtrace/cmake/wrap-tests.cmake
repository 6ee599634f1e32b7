# CTest reads this before the tests of each folder. It replaces `add_test`.

# Under `urtrace run -- ctest`, the tests are checked already.
if(DEFINED _urtrace_script OR DEFINED ENV{URTRACE_SPOOL})
  return()
endif()

if(_urtrace_config AND NOT DEFINED ENV{URTRACE_CONFIG})
  list(INSERT _urtrace_options 0 "--config=${_urtrace_config}")
endif()
set(_urtrace_run "${_urtrace_executable}" run --allow-empty ${_urtrace_options})
string(REPLACE "'" "'\\''" _urtrace_run "${_urtrace_run}")
list(JOIN _urtrace_run "' '" _urtrace_run)

# CTest looks for a program in the test's folder first. And it ignores the status of a test that
# passes by its output, so a failed check must show there.
set(_urtrace_failure "urtrace has failed this test")
string(CONFIGURE [[
program=$1 && shift
[ -f "./$program" ] && [ -x "./$program" ] && program=./$program
URTRACE_TEST=$0 '@_urtrace_run@' -- "$program" "$@"
status=$?
[ $status = 23 ] || [ $status = 24 ] && echo @_urtrace_failure@
exit $status]] _urtrace_script @ONLY)

function(add_test name program)
  if(program STREQUAL NOT_AVAILABLE)
    _add_test("${name}" NOT_AVAILABLE)
    return()
  endif()
  # As a list, empty arguments would be lost and others split at their semicolons.
  set(words [[/bin/sh -c "${_urtrace_script}"]])
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    string(APPEND words " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(\"\${name}\" ${words})")
  set_tests_properties("${name}" PROPERTIES FAIL_REGULAR_EXPRESSION "${_urtrace_failure}")
endfunction()
