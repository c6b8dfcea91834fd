# Jobs in each Python client, run as a user runs them. tools/test.sh installs the environment.
set(python ${PROJECT_SOURCE_DIR}/.deps/clients/bin/python)
set(caches ${CMAKE_CURRENT_BINARY_DIR})
set(environment HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache CUPY_CACHE_DIR=${caches}/cupy
  WARP_CACHE_PATH=${caches}/warp)
foreach(client bindings cupy numba warp)
  add_test(NAME python.${client} COMMAND heddle_command run -- ${python} -B -m pytest -q
    -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${client}_test.py)
  set_tests_properties(python.${client} PROPERTIES
    TIMEOUT 600 REQUIRED_FILES ${python} ENVIRONMENT "${environment}")
endforeach()
