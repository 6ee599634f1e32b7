# CTest reads this before the tests of each folder. It replaces `add_test`.

# Under `urtrace run -- ctest`, the tests are checked already.
if(DEFINED _urtrace_failure OR DEFINED ENV{URTRACE_SPOOL})
  return()
endif()

# A test that passes by its output has its status ignored, so a failed check must show there.
set(_urtrace_failure "urtrace has failed this test")
set(_urtrace_script "URTRACE_TEST=$0 \"$@\"
status=$?
if [ $status = 23 ] || [ $status = 24 ]
then echo ${_urtrace_failure}
fi
exit $status")
if(_urtrace_config AND NOT DEFINED ENV{URTRACE_CONFIG})
  list(INSERT _urtrace_options 0 "--config=${_urtrace_config}")
endif()

function(add_test name program)
  if(program STREQUAL NOT_AVAILABLE)
    _add_test("${name}" NOT_AVAILABLE)
    return()
  endif()
  # CTest looks for a program in the test's folder first.
  get_filename_component(beside "${program}" ABSOLUTE)
  if(EXISTS "${beside}" AND NOT IS_DIRECTORY "${beside}")
    set(program "${beside}")
  endif()
  # As a list, empty arguments would be lost and others split at their semicolons.
  set(arguments "")
  set(index 2)
  while(index LESS ARGC)
    string(APPEND arguments " \"\${ARGV${index}}\"")
    math(EXPR index "${index} + 1")
  endwhile()
  cmake_language(EVAL CODE "_add_test(\"\${name}\" /bin/sh -c \"\${_urtrace_script}\" \"\${name}\"
    \"\${_urtrace_executable}\" run --allow-empty \${_urtrace_options} -- \"\${program}\" ${arguments})")
  set_tests_properties("${name}" PROPERTIES FAIL_REGULAR_EXPRESSION "${_urtrace_failure}")
endfunction()
