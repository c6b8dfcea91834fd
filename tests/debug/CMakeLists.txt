# The source's path has spaces and accents, as a user's may.
set(source "${CMAKE_CURRENT_BINARY_DIR}/dossier d été/mon noyau.cu")
configure_file(kernels.cu ${source} COPYONLY)
heddle_cuda_program(debug_full ${source} -G -g)
heddle_cuda_program(debug_lines ${source} -lineinfo -O2)
heddle_cuda_program(debug_plain ${source})

heddle_test(debug_test)
target_compile_definitions(debug_test PRIVATE HEDDLE_BUILD="${PROJECT_BINARY_DIR}"
  HEDDLE_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}" KERNELS_SOURCE="${source}")
add_dependencies(debug_test heddle_command debug_full_cu debug_lines_cu debug_plain_cu)
