# NVIDIA's runtimes before CUDA 13, which tools/test.sh installs.
set(HEDDLE_OLDER_RUNTIMES ${PROJECT_SOURCE_DIR}/.deps/runtimes)
add_subdirectory(programs)

# Where the built files are, for process.h.
add_library(heddle_test_paths INTERFACE)
target_compile_definitions(heddle_test_paths INTERFACE
  HEDDLE_BUILD="${PROJECT_BINARY_DIR}" HEDDLE_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs")
add_dependencies(heddle_test_paths loader_programs heddle_libraries)

heddle_test(loader_test heddle_test_paths heddle_image ${HEDDLE_ZSTD} ${HEDDLE_LZ4}
  ${CMAKE_DL_LIBS})
target_include_directories(loader_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(loader_test PRIVATE NVIDIA_RUNTIME="$<TARGET_FILE:CUDA::cudart>"
  OLDER_RUNTIMES="${HEDDLE_OLDER_RUNTIMES}")
