add_library(heddle_instruction_forms STATIC harness/forms.cpp harness/operand.cpp)

heddle_test(instructions_test heddle_instruction_forms heddle_test_support)
target_compile_definitions(instructions_test PRIVATE HEDDLE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}")

# Only compiled here, to keep it from going stale. It is linked where there is a driver.
add_library(heddle_instruction_recorder OBJECT harness/record.cpp)
target_include_directories(heddle_instruction_recorder SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
