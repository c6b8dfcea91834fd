cmake_minimum_required(VERSION 3.25)
if(SKBUILD)
  execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/tools/prepare_pip_build.sh COMMAND_ERROR_IS_FATAL ANY)
endif()
project(Heddle VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffunction-sections)
add_link_options(-fuse-ld=lld -Wl,--gc-sections)
include_directories(${PROJECT_SOURCE_DIR})

option(HEDDLE_TESTS "Build the tests" ON)
option(HEDDLE_BENCH "Build the benchmarks" OFF)

find_package(Threads REQUIRED)
# The shared Boost.Context would bring libstdc++ into every preloaded process.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED COMPONENTS context)
find_package(CUDAToolkit 13 REQUIRED)
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

# The folder of translator/target/ and translator/base/platform/ for this CPU, and LLVM's name for it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(HEDDLE_FAMILY aarch64)
  set(llvm_family AArch64)
  add_compile_options(-fsigned-char)
else()
  set(HEDDLE_FAMILY x86)
  set(llvm_family X86)
endif()

# LLVM is linked statically, because host programs often load an LLVM of their own.
# So is zstd, which a manylinux wheel cannot expect of the system.
find_library(HEDDLE_ZSTD libzstd.a REQUIRED)
set_target_properties(zstd::libzstd_shared PROPERTIES IMPORTED_LOCATION ${HEDDLE_ZSTD})
add_library(heddle_llvm INTERFACE)
target_include_directories(heddle_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(heddle_llvm INTERFACE
  LLVMOrcJIT LLVMPasses LLVM${llvm_family}CodeGen LLVM${llvm_family}AsmParser)

# Sets VARIABLE to the C++ files directly in the given folders.
function(heddle_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# The standard library's headers take half of a small file's time to compile.
function(heddle_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <chrono> <cmath> <functional> <map>
    <memory> <mutex> <ranges> <set> <span> <sstream> <unordered_map> <vector> ${ARGN})
endfunction()

include(cmake/CudaPrograms.cmake)
include(cmake/OneDnn.cmake)
enable_testing()

add_subdirectory(translator)
add_subdirectory(scheduler)
add_subdirectory(jit)
add_subdirectory(libcuda_shim)
add_subdirectory(tools)
add_subdirectory(tools/example)
if(HEDDLE_TESTS)
  add_subdirectory(tests)
endif()
if(HEDDLE_BENCH)
  add_subdirectory(bench)
endif()

set(HEDDLE_BUILD ${PROJECT_BINARY_DIR})
include(cmake/Install.cmake)
include(cmake/Packages.cmake)
