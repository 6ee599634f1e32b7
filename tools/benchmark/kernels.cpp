// Usage: kernels stream|product|histogram|gather LAUNCHES
//
// Prints the mean seconds of these launches, which follow a first one that compiles the kernel. It
// exits with 1 on a wrong result.
#include <sycl/sycl.hpp>

#include <chrono>
#include <cstdio>
#include <numeric>
#include <string>

#ifdef FOR_A_GPU
constexpr size_t LENGTH = 1 << 28, SIDE = 4096;
#else
constexpr size_t LENGTH = 1 << 22, SIDE = 256;
#endif
constexpr size_t TILE = 16, BINS = 256, GROUP = 256, LEAP = 40503;

void stream(sycl::queue &q, const int *a, const int *b, int *out) {
  q.parallel_for(LENGTH, [=](sycl::id<1> i) { out[i] = a[i] + 3 * b[i]; });
}

void product(sycl::queue &q, const int *a, const int *b, int *out) {
  q.submit([&](sycl::handler &h) {
    sycl::local_accessor<int, 2> left({TILE, TILE}, h), right({TILE, TILE}, h);
    h.parallel_for(sycl::nd_range<2>({SIDE, SIDE}, {TILE, TILE}), [=](sycl::nd_item<2> it) {
      const size_t row = it.get_global_id(0), column = it.get_global_id(1);
      const size_t y = it.get_local_id(0), x = it.get_local_id(1);
      int sum = 0;
      for (size_t start = 0; start < SIDE; start += TILE) {
        left[y][x] = a[row * SIDE + start + x], right[y][x] = b[(start + y) * SIDE + column];
        sycl::group_barrier(it.get_group());
        for (size_t k = 0; k < TILE; k++)
          sum += left[y][k] * right[k][x];
        sycl::group_barrier(it.get_group());
      }
      out[row * SIDE + column] = sum;
    });
  });
}

void histogram(sycl::queue &q, const int *a, const int *, int *out) {
  using Count = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
  q.fill(out, 0, BINS);
  q.submit([&](sycl::handler &h) {
    sycl::local_accessor<int> counts(BINS, h);
    h.parallel_for(sycl::nd_range<1>(LENGTH / 16, GROUP), [=](sycl::nd_item<1> it) {
      const size_t me = it.get_local_id(0);
      counts[me] = 0;
      sycl::group_barrier(it.get_group());
      for (size_t i = it.get_global_id(0); i < LENGTH; i += it.get_global_range(0))
        Count{counts[a[i]]} += 1;
      sycl::group_barrier(it.get_group());
      Count{out[me]} += counts[me];
    });
  });
}

void gather(sycl::queue &q, const int *a, const int *b, int *out) {
  q.parallel_for(LENGTH, [=](sycl::id<1> i) { out[i] = a[b[i]]; });
}

int main(int, char **argv) {
  const std::string name = argv[1];
  const size_t launches = std::stoul(argv[2]);
  sycl::queue q{sycl::property::queue::in_order{}};
  std::vector<int> values(LENGTH);
  for (size_t i = 0; i < LENGTH; i++)
    values[i] = i * 7 % BINS;
  int *a = sycl::malloc_device<int>(LENGTH, q), *b = sycl::malloc_device<int>(LENGTH, q);
  int *out = sycl::malloc_device<int>(LENGTH, q), second;
  q.copy(values.data(), a, LENGTH);
  q.fill(b, 1, LENGTH);
  if (name == "gather") // a permutation, which leaps through all the memory
    q.parallel_for(LENGTH, [=](sycl::id<1> i) { b[i] = i * LEAP % LENGTH; });
  const auto launch = name == "stream"    ? stream
                      : name == "product" ? product
                      : name == "gather"  ? gather
                                          : histogram;
  launch(q, a, b, out), q.wait();

  const auto start = std::chrono::steady_clock::now();
  for (size_t n = 0; n < launches; n++)
    launch(q, a, b, out), q.wait();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", took.count() / launches);

  q.copy(out + 1, &second, 1).wait();
  sycl::free(a, q), sycl::free(b, q), sycl::free(out, q);
  const int row_sum = std::accumulate(values.begin(), values.begin() + SIDE, 0);
  return second != (name == "stream"    ? 10
                    : name == "product" ? row_sum
                    : name == "gather"  ? values[LEAP]
                                        : int(LENGTH / BINS));
}
