# The translator and LLVM, loaded at a process's first kernel. The link options keep that quick.
heddle_sources(sources engine)
add_library(heddle_engine MODULE ${sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/engine/exports.map)
set_target_properties(heddle_engine PROPERTIES OUTPUT_NAME heddle-engine LINK_DEPENDS ${exports})
target_compile_options(heddle_engine PRIVATE -O1)
target_link_libraries(heddle_engine PRIVATE heddle_translator)
# It hands strings to libheddle.so, so like that library it must not use the program's operator new.
target_link_options(heddle_engine PRIVATE -static-libstdc++
  LINKER:--version-script=${exports},--as-needed,-Bsymbolic,-z,pack-relative-relocs,-z,nodelete
  LINKER:--build-id=fast,--wrap=__cxa_atexit)
# LLVM's archives bring debugging information, which gdb would read in every `heddle debug`.
target_link_options(heddle_engine PRIVATE $<$<CONFIG:Release>:LINKER:--strip-debug>)

find_path(FFI_INCLUDE_DIR ffi.h REQUIRED)
find_library(FFI_LIBRARY NAMES ffi_pic ffi REQUIRED)

heddle_sources(sources check check/screen compile dataflow execute launch memory profile routines)
add_library(heddle_jit_archive STATIC ${sources})
heddle_precompile(heddle_jit_archive)
target_include_directories(heddle_jit_archive SYSTEM PRIVATE ${FFI_INCLUDE_DIR})
target_link_libraries(heddle_jit_archive
  PUBLIC heddle_dataflow_isa heddle_ptx heddle_scheduler Threads::Threads
  PRIVATE Boost::context ${FFI_LIBRARY} ${CMAKE_DL_LIBS})
# A simulated function's stack bytes must not step over the guard at the end of the host's stack.
set_source_files_properties(dataflow/executor.cpp PROPERTIES COMPILE_OPTIONS -fstack-clash-protection)

# Only generated code refers to routines, so the linker must be told to keep their files.
add_library(heddle_jit INTERFACE)
target_link_libraries(heddle_jit INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,heddle_jit_archive>)
add_dependencies(heddle_jit heddle_engine)
