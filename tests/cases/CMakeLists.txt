# Self-checking CUDA programs. The first line of each says what it shows.

# These need graphs, textures and matrix instructions. Remove a name once Heddle has its feature.
set(cases_awaiting_features graph_capture textures_surfaces wmma_cp_async)

file(GLOB cases CONFIGURE_DEPENDS *.cu)
foreach(case ${cases})
  cmake_path(GET case STEM name)
  if(NOT name IN_LIST cases_awaiting_features)
    heddle_cuda_test(${case})
  endif()
endforeach()
