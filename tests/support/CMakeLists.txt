heddle_sources(sources .)
add_library(heddle_test_support STATIC ${sources})
target_compile_options(heddle_test_support PRIVATE -O0)
target_link_libraries(heddle_test_support PUBLIC heddle_jit)
# Tests find the engine library through their run path.
target_link_options(heddle_test_support INTERFACE LINKER:-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
