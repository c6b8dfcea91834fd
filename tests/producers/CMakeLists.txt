# One kernel, as several compilers spell it in PTX. Among the cases, driver_ptx has PTX 7 written by
# hand, and newer_target has what only later targets can say.
heddle_cuda_program(load load.cu)

function(heddle_producer_test name file)
  add_test(NAME producers.${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/run_case.sh
    ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${CMAKE_CURRENT_BINARY_DIR}/load 1)
  set_tests_properties(producers.${name} PROPERTIES
    ENVIRONMENT "PTX_FILE=${file};HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endfunction()

# heddle_producer(NAME COMMAND...): tests what the command makes of kernel.cu.
function(heddle_producer name)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  add_custom_command(OUTPUT ${file} DEPENDS kernel.cu kernel.h VERBATIM
    COMMAND ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cu -o ${file})
  add_custom_target(${name}_ptx ALL DEPENDS ${file})
  heddle_producer_test(${name} ${file})
endfunction()

find_program(HEDDLE_CLANG clang++-22 REQUIRED)
set(clang ${HEDDLE_CLANG} -S --cuda-device-only -nocudainc -nocudalib -Wno-unknown-cuda-version)
heddle_producer(clang ${clang} --offload-arch=sm_86 --cuda-feature=+ptx80 -O2)
heddle_producer(clang_debug ${clang} --offload-arch=sm_52 -O0 -g)
heddle_producer(nvcc_debug ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -G -arch=compute_120)

# From CUDA 12.9: nvcc -ptx -arch=compute_52 kernel.cu -o cuda12.ptx
heddle_producer_test(cuda12 ${CMAKE_CURRENT_SOURCE_DIR}/cuda12.ptx)
