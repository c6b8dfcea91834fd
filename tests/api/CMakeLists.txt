heddle_test(api_test heddle)
