heddle_test(ptx_test heddle_ptx)
