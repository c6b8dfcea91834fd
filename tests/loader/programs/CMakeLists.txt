# One small CUDA program, compiled a few times and linked in every way that the loader must handle.
set(here ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${here})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${here})

heddle_cuda_program(tiny.o tiny.cu -c -Xcompiler -fPIC)
heddle_cuda_program(machine_code.o tiny.cu -c -gencode arch=compute_86,code=sm_86)
heddle_cuda_program(lineinfo.cubin tiny.cu -cubin -lineinfo)
# Compresses with LZ4, and links libcudadevrt in.
heddle_cuda_program(relocatable tiny.cu ${CMAKE_CURRENT_SOURCE_DIR}/main.c
  ${CMAKE_CURRENT_SOURCE_DIR}/nested.cu -rdc=true --compress-mode=speed)
add_custom_target(loader_programs)
add_dependencies(loader_programs lineinfo.cubin_cu relocatable_cu)

# linked(NAME executable|library [SOURCES file...] [OBJECT name] [LINK item...])
function(linked name kind)
  cmake_parse_arguments(PARSE_ARGV 2 with "" OBJECT "SOURCES;LINK")
  set(target loader_${name})
  if(with_OBJECT)
    list(APPEND with_SOURCES ${here}/${with_OBJECT})
  endif()
  if(kind STREQUAL executable)
    add_executable(${target} ${with_SOURCES})
  else()
    add_library(${target} SHARED ${with_SOURCES})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE -Wl,--as-needed ${with_LINK})
  if(with_OBJECT)
    add_dependencies(${target} ${with_OBJECT}_cu)
  endif()
  add_dependencies(loader_programs ${target})
endfunction()

set(static OBJECT tiny.o LINK CUDA::cudart_static)
linked(pie executable SOURCES main.c ${static} -pie)
linked(not_pie executable SOURCES main.c ${static} -no-pie)
linked(stripped executable SOURCES main.c ${static} -s)
linked(stripped_not_pie executable SOURCES main.c ${static} -s -no-pie)
linked(own_gmon_start executable SOURCES main.c profiler.c ${static} -rdynamic)
linked(own_allocator executable SOURCES main.c allocator.cpp ${static} -Wl,--export-dynamic)
linked(unidentifiable executable SOURCES main.c ${static} -s -Wl,--no-eh-frame-hdr)
linked(machine_code executable SOURCES main.c OBJECT machine_code.o LINK CUDA::cudart_static)
linked(shared_runtime executable SOURCES main.c OBJECT tiny.o LINK CUDA::cudart)
linked(heddle_runtime executable SOURCES main.c OBJECT tiny.o LINK heddle_cudart13)

linked(kernel library ${static})
linked(stripped_kernel library ${static} -s)
linked(without_init library ${static} -Wl,-init,none)
linked(profiler library SOURCES profiler.c)
linked(uses_library executable SOURCES main.c LINK loader_kernel)
linked(uses_without_init executable SOURCES main.c LINK loader_without_init)
linked(opener executable SOURCES opener.c LINK ${CMAKE_DL_LIBS})

add_custom_command(TARGET loader_pie POST_BUILD
  COMMAND ${CMAKE_STRIP} -x pie -o without_local_symbols
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym cudaGraphicsUnregisterResource=cudaFromTheFuture
    pie newer_runtime
  WORKING_DIRECTORY ${here})
