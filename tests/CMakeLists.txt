find_package(GTest REQUIRED)
include(GoogleTest)

# Builds a GoogleTest program from the current folder's C++ files and the given libraries.
function(heddle_test name)
  heddle_sources(sources .)
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0)
  list(LENGTH sources count)
  if(count GREATER 3)
    heddle_precompile(${name} <gmock/gmock.h>)
  endif()
  target_link_libraries(${name} PRIVATE GTest::gtest_main GTest::gmock ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${HEDDLE_TEST_SECONDS} ENVIRONMENT HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

# Adds the test NAME, which runs the current folder's NAME_test.py with the fixtures of conftest.py.
function(heddle_pytest name)
  set(python ${PROJECT_SOURCE_DIR}/.deps/clients/bin/python)
  add_test(NAME ${name} COMMAND ${python} -B -m pytest -q -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 600 REQUIRED_FILES ${python} ENVIRONMENT HEDDLE_BUILD=${PROJECT_BINARY_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
# These need nothing of the host, so tools/test_arm.sh can run them under an emulator.
if(CMAKE_CROSSCOMPILING)
  list(FILTER suites INCLUDE REGEX "/(cases|differential|emulated|instructions|support)/[^/]*$")
endif()
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
