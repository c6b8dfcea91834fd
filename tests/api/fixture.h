// A fresh primary context for each test, and what several tests share.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <atomic>
#include <vector>

// For a call of either API.
#define ASSERT_OK(call) ASSERT_EQ(static_cast<int>(call), 0)

class Api : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(cudaSetDevice(0)); }
  void TearDown() override {
    ASSERT_OK(cudaDeviceReset());
    cudaGetLastError();
  }

  template <class T>
  static T* upload(const std::vector<T>& values) {
    void* memory = nullptr;
    const size_t size = values.size() * sizeof(T);
    EXPECT_EQ(cudaMalloc(&memory, size), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(memory, values.data(), size, cudaMemcpyHostToDevice), cudaSuccess);
    return static_cast<T*>(memory);
  }

  template <class T>
  static std::vector<T> download(const T* memory, size_t count) {
    std::vector<T> values(count);
    EXPECT_EQ(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost),
              cudaSuccess);
    return values;
  }

  static cudaStream_t newStream(unsigned flags = cudaStreamDefault) {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, flags), cudaSuccess);
    return stream;
  }
};

// Holds a stream up until it is opened, so that tests of order need no sleep.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) {
    const auto wait = [](void* open) { static_cast<std::atomic<bool>*>(open)->wait(false); };
    EXPECT_EQ(cudaLaunchHostFunc(stream, wait, &open_), cudaSuccess);
  }
  ~Gate() {
    open();
    cudaDeviceSynchronize();
  }

  void open() {
    open_ = true;
    open_.notify_all();
  }

 private:
  std::atomic<bool> open_ = false;
};
