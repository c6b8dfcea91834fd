heddle_cuda_program(path_tracer path_tracer.cu)
heddle_cuda_program(sums sums.cu)

add_test(NAME example.path_tracer COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/heddle run --
  ${CMAKE_CURRENT_BINARY_DIR}/path_tracer spheres.png 1)
set_tests_properties(example.path_tracer PROPERTIES TIMEOUT 300
  ENVIRONMENT HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
  PASS_REGULAR_EXPRESSION "Traced 518400 paths .* Wrote spheres.png")
