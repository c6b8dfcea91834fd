find_path(FFI_INCLUDE_DIR ffi.h REQUIRED)
find_library(FFI_LIBRARY NAMES ffi_pic ffi REQUIRED)

heddle_sources(sources . runtime)
add_library(heddle_jit_archive STATIC ${sources})
target_include_directories(heddle_jit_archive SYSTEM PRIVATE ${FFI_INCLUDE_DIR})
target_link_libraries(heddle_jit_archive
  PUBLIC heddle_ptx Threads::Threads
  PRIVATE Boost::context ${FFI_LIBRARY} ${CMAKE_DL_LIBS})

# Only generated code refers to routines, so the linker must be told to keep their files.
add_library(heddle_jit INTERFACE)
target_link_libraries(heddle_jit INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,heddle_jit_archive>)
