heddle_cuda_test(textures.cu)
