heddle_test(api_test heddle ${CMAKE_DL_LIBS})
add_library(api_calls_back MODULE programs/calls_back.cpp)
set_target_properties(api_calls_back PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(api_test PRIVATE CALLS_BACK="$<TARGET_FILE:api_calls_back>")
target_link_options(api_test PRIVATE LINKER:--export-dynamic-symbol=calledWhileLoading)
add_dependencies(api_test api_calls_back)

# The threaded tests again, with the library's core and the compile service built under each
# sanitizer. The runners and the compiler stay as they are, which keeps the build short.
get_target_property(core heddle SOURCES)
list(FILTER core EXCLUDE REGEX "/loader/hook.cpp$")  # it would look for a static runtime
list(FILTER core EXCLUDE REGEX "/loader/device_files.cpp$")  # the sanitizers define stat too
get_target_property(scheduler heddle_scheduler SOURCES)
# All of it, because ThreadSanitizer misses the guard of a local static in a file that it does not see.
file(GLOB service CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/jit/compile/*.cpp
  ${PROJECT_SOURCE_DIR}/jit/memory/*.cpp ${PROJECT_SOURCE_DIR}/jit/launch/*.cpp)
set(shim ${PROJECT_SOURCE_DIR}/libcuda_shim)
# This must come before CUDA's headers, and a precompiled header would lose its pragmas.
set_source_files_properties(${core} PROPERTIES COMPILE_OPTIONS "-include;${shim}/exports/prefix.h")
set_property(SOURCE ${shim}/loader/libraries.cpp
  PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/libcuda_shim/libraries/generated)
foreach(sanitizer address thread)
  set(target api_${sanitizer}_test)
  add_library(${target}_core OBJECT ${core} ${scheduler} ${service})
  heddle_precompile(${target}_core ${shim}/core/object.h ${PROJECT_SOURCE_DIR}/jit/kernel.h)
  add_executable(${target} threads_test.cpp $<TARGET_OBJECTS:${target}_core>)
  foreach(part ${target} ${target}_core)
    target_include_directories(${part} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_options(${part} PRIVATE -O0 -gline-tables-only -fsanitize=${sanitizer})
    set_target_properties(${part} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
  # The service's objects come first, and so take the place of those in heddle_jit.
  target_link_options(${target} PRIVATE -fsanitize=${sanitizer} LINKER:--allow-multiple-definition
    LINKER:--version-script=${shim}/exports/libheddle.map)
  target_link_libraries(${target} PRIVATE GTest::gtest_main heddle_image heddle_jit)
  add_test(NAME api.${sanitizer}_sanitizer COMMAND ${target})
  # The compiler has an operator new of its own, and the process's state is never freed.
  set_tests_properties(api.${sanitizer}_sanitizer PROPERTIES TIMEOUT 300 ENVIRONMENT
    "HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;ASAN_OPTIONS=alloc_dealloc_mismatch=0:detect_leaks=0;TSAN_OPTIONS=suppressions='${PROJECT_SOURCE_DIR}/tests/scheduler/tsan.supp'")
endforeach()

add_test(NAME docs.api_is_current WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c [[tools/api_page.py "$1" | diff -u --strip-trailing-cr docs/api.md - ||
    ! echo "The page is stale. Run: tools/api_page.py build/lib/libheddle.so > docs/api.md"]]
    sh $<TARGET_FILE:heddle>)
