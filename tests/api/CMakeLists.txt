heddle_test(api_test heddle)

add_test(NAME docs.api_is_current WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c [[tools/api_page.py "$1" | diff -u --strip-trailing-cr docs/api.md - ||
    ! echo "The page is stale. Run: tools/api_page.py build/lib/libheddle.so > docs/api.md"]]
    sh $<TARGET_FILE:heddle>)
