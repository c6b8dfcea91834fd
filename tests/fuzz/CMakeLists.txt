# libFuzzer targets for the readers of untrusted bytes. README.md says how to run them.
option(HEDDLE_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
if(NOT HEDDLE_FUZZ)
  return()
endif()

# Builds fuzz_NAME from NAME.cpp and an instrumented copy of the library's sources.
function(heddle_fuzzer name library)
  get_target_property(sources ${library} SOURCES)
  add_executable(fuzz_${name} ${name}.cpp ${sources})
  target_compile_definitions(fuzz_${name} PRIVATE _GLIBCXX_ASSERTIONS)
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address -O1 -g1 -UNDEBUG)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

heddle_fuzzer(ptx heddle_ptx)
heddle_fuzzer(image heddle_image ${HEDDLE_ZSTD} ${HEDDLE_LZ4})

# Seeds: one source in each form that the readers meet.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ptx ${CMAKE_CURRENT_BINARY_DIR}/image)
function(heddle_seed folder name)
  set(seed ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name})
  add_custom_command(OUTPUT ${seed} DEPENDS seed.cu VERBATIM COMMAND ${CUDAToolkit_NVCC_EXECUTABLE}
    ${CMAKE_CURRENT_SOURCE_DIR}/seed.cu ${ARGN} -o ${seed})
  target_sources(fuzz_${folder} PRIVATE ${seed})
endfunction()

configure_file(seed.ptx ptx/written COPYONLY)
heddle_seed(ptx optimised -ptx)
heddle_seed(ptx debug -ptx -G -rdc=true)
heddle_seed(image plain -fatbin -arch=compute_86 --compress-mode=none)
heddle_seed(image lz4 -fatbin -arch=compute_86 --compress-mode=speed)
heddle_seed(image zstd -fatbin -arch=sm_86 --compress-mode=size)
heddle_seed(image cubin -cubin -arch=sm_86 -lineinfo)
heddle_seed(image object -c -rdc=true -arch=compute_86)
