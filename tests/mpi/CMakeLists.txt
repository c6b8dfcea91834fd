find_program(MPICXX mpicxx.openmpi REQUIRED)
heddle_cuda_program(halo_exchange ${PROJECT_SOURCE_DIR}/tools/example/halo_exchange.cu
  -ccbin ${MPICXX})
heddle_pytest(mpi)
