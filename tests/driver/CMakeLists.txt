# What programs expect of a driver. The first line of each says what it shows. None depends on how
# kernels are compiled, so each runs once.
set(cache HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

function(heddle_driver_test name program)
  heddle_run_test(driver.${name} ${program} 2 ${ARGN})
  set_tests_properties(driver.${name} PROPERTIES FAIL_REGULAR_EXPRESSION "heddle: warn")
endfunction()

file(GLOB cases CONFIGURE_DEPENDS *.cu)
foreach(case ${cases})
  cmake_path(GET case STEM name)
  heddle_cuda_program(${name} ${case} -I${PROJECT_SOURCE_DIR}/tests/cases)
  heddle_driver_test(${name} ${name})
endforeach()
foreach(model 7.5 8.0 8.9 9.0 12.0)
  heddle_driver_test(models.${model} models HEDDLE_GPU=${model})
endforeach()
heddle_driver_test(static_shared_limit.9.0 static_shared_limit HEDDLE_GPU=9.0)
heddle_driver_test(missing_body.9.0 missing_body HEDDLE_GPU=9.0)

foreach(name cache_variables gcc_openacc_async)
  add_test(NAME driver.${name}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh $<TARGET_FILE:heddle_command>)
  set_tests_properties(driver.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT ${cache})
endforeach()
