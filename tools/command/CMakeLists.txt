find_package(CLI11 REQUIRED)

heddle_sources(sources .)
add_executable(heddle_command ${sources})
set_target_properties(heddle_command PROPERTIES OUTPUT_NAME heddle)
target_compile_definitions(heddle_command PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(heddle_command PRIVATE heddle_image heddle_jit heddle_ptx CLI11::CLI11)
add_dependencies(heddle_command heddle_libraries)
configure_file(heddle-gdb.py ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/heddle-gdb.py COPYONLY)
# It only parses a command line, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
