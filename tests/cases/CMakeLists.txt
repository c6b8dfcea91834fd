# Self-checking CUDA programs. The first line of each says what it shows.

file(GLOB cases CONFIGURE_DEPENDS *.cu)
foreach(case ${cases})
  heddle_cuda_test(${case})
endforeach()

# Sorts, scans and their kin must not fall back to the slow tier. The log names each kernel's.
set_property(TEST cases.cub_thrust.auto APPEND PROPERTY ENVIRONMENT HEDDLE_LOG=info)
# With an expression to pass by, CTest ignores the exit status, so run_case.sh's complaint fails them.
set_tests_properties(cases.cub_thrust.auto PROPERTIES PASS_REGULAR_EXPRESSION "vector tier\\)"
  FAIL_REGULAR_EXPRESSION "threads tier\\);Failed with")
