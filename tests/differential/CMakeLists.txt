heddle_sources(sources .)
add_executable(differential ${sources})
target_compile_options(differential PRIVATE -O1)
target_link_libraries(differential PRIVATE heddle_test_support)
set_target_properties(differential PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME differential.quick COMMAND differential run 0 480)
file(GLOB regressions CONFIGURE_DEPENDS regressions/*.ptx)
add_test(NAME differential.regressions COMMAND differential files ${regressions})
