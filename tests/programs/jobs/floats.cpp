// Prints a hash of the results of kernels whose floats depend on how they are compiled.
#include <sycl/sycl.hpp>

#include <cstdio>

constexpr size_t N = 4096, GROUP = 64, LAUNCHES = 70;

int main() {
  sycl::queue q{sycl::property::queue::in_order{}};
  float *values = sycl::malloc_shared<float>(N, q);
  int *index = sycl::malloc_shared<int>(N, q);
  for (size_t i = 0; i < N; i++)
    values[i] = 1 / (1.f + i % 97), index[i] = i * 33 % N;
  const sycl::nd_range<1> range{N, GROUP};
  for (size_t n = 0; n < LAUNCHES; n++) {
    q.parallel_for(range, [=](sycl::nd_item<1> it) {
      float &own = values[index[it.get_global_id(0)]];
      own = sycl::sin(own * 1.9f + 0.37f) * own + 0.37f * own;
    });
    q.submit([&](sycl::handler &h) {
      sycl::local_accessor<float> shared(GROUP, h);
      h.parallel_for(range, [=](sycl::nd_item<1> it) {
        const size_t i = it.get_global_id(0), own = it.get_local_id(0);
        shared[own] = values[i] * 0.7f + 0.1f;
        sycl::group_barrier(it.get_group());
        values[i] = shared[GROUP - 1 - own] * shared[own] + values[i] * 0.3f;
      });
    });
  }
  q.wait();
  unsigned hash = 0;
  for (size_t i = 0; i < N; i++)
    hash = hash * 31 + sycl::bit_cast<unsigned>(values[i]);
  std::printf("%x\n", hash);
  sycl::free(values, q), sycl::free(index, q);
}
