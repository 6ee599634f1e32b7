// The cases of this folder run under the deep profile.
#pragma once

#include "../sycl/harness.hpp"

#include <numeric>

constexpr size_t GROUP = 64;
const sycl::nd_range<1> GROUPS{N, GROUP};
using Item = sycl::nd_item<1>;
using Tile = sycl::local_accessor<int>;
template <sycl::memory_order order = sycl::memory_order::relaxed>
using Atomic = sycl::atomic_ref<int, order, sycl::memory_scope::device>;

// N shared ints that count from 0.
inline int *counting(sycl::queue &q) {
  int *p = sycl::malloc_shared<int>(N, q);
  std::iota(p, p + N, 0);
  return p;
}

inline void wait_and_free(sycl::queue &q, std::initializer_list<void *> pointers) {
  q.wait();
  for (void *each : pointers)
    sycl::free(each, q);
}

template <class Kernel> void with_tile(sycl::queue &q, size_t size, Kernel kernel) {
  q.submit([&](sycl::handler &h) {
    Tile tile(size, h);
    h.parallel_for(GROUPS, [=](Item it) { kernel(it, tile); });
  });
}
