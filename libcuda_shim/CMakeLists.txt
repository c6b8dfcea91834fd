# Linked statically, so that preloading cannot displace the versions that a program brings.
find_library(HEDDLE_LZ4 liblz4.a REQUIRED)

# Finds PTX in fatbins and ELF files, for the library and for the command.
set(image_sources loader/elf.cpp loader/fatbin.cpp loader/image.cpp loader/mapped_file.cpp
  loader/targets.cpp)
list(TRANSFORM image_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_library(heddle_image STATIC ${image_sources})
target_link_libraries(heddle_image PRIVATE ${HEDDLE_ZSTD} ${HEDDLE_LZ4})

# Its soname is the driver's, so a process that has preloaded it opens no other libcuda.so.1.
heddle_sources(sources core core/calls core/graph core/memory core/modules core/stream_memory
  core/streams core/textures driver runtime exports loader)
list(REMOVE_ITEM sources ${image_sources})
add_library(heddle SHARED ${sources})
target_include_directories(heddle SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
heddle_precompile(heddle)
# A precompiled header would lose its pragmas.
set_source_files_properties(${sources} PROPERTIES
  COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/exports/prefix.h")
target_link_libraries(heddle PRIVATE
  heddle_image heddle_jit heddle_ptx heddle_scheduler ${CMAKE_DL_LIBS})
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/exports/libheddle.map)
# With its own libstdc++, preloading it cannot displace a newer one that the program brings.
# Its workers and the patched code outlive any dlclose, hence nodelete.
target_link_options(heddle PRIVATE -static-libstdc++
  LINKER:-soname,libcuda.so.1,--version-script=${version_script},--exclude-libs,ALL
  LINKER:-Bsymbolic-functions,--as-needed,-z,nodelete,-z,start-stop-visibility=hidden)
set_target_properties(heddle PROPERTIES NO_SONAME ON LINK_DEPENDS ${version_script})
add_custom_command(TARGET heddle POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libheddle.so libcuda.so.1
  COMMAND ${CMAKE_COMMAND} -E create_symlink libheddle.so libcuda.so
  WORKING_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# libcudart.so.N holds only thunks. `heddle_libraries` builds all that a program may load.
add_custom_target(heddle_libraries)
foreach(version 11.0 12 13)
  string(REGEX MATCH "^[0-9]+" major ${version})
  set(script ${CMAKE_CURRENT_BINARY_DIR}/libcudart${major}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "libcudart.so.${version} { global: *cuda*; local: *; };\n")
  add_library(heddle_cudart${major} SHARED exports/cudart/thunks.cpp)
  target_compile_definitions(heddle_cudart${major} PRIVATE HEDDLE_RUNTIME_MAJOR="${major}")
  target_link_libraries(heddle_cudart${major} PRIVATE heddle)
  target_link_options(heddle_cudart${major} PRIVATE LINKER:--version-script=${script},--as-needed)
  set_target_properties(heddle_cudart${major} PROPERTIES
    OUTPUT_NAME cudart SUFFIX .so.${version} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_dependencies(heddle_libraries heddle_cudart${major})
endforeach()

add_subdirectory(libraries)
