add_executable(heddle_instruction_page main.cpp)
target_link_libraries(heddle_instruction_page PRIVATE heddle_ptx)
target_compile_options(heddle_instruction_page PRIVATE -O0)

add_test(NAME docs.instructions_is_current WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c [["$1" | diff -u --strip-trailing-cr docs/instructions.md - ||
    ! echo "The page is stale. Run: build/bin/heddle_instruction_page > docs/instructions.md"]]
  sh $<TARGET_FILE:heddle_instruction_page>)
