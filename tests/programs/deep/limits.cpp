// Correct programs of which the deep profile may check only a part.
#include "harness.hpp"

CASE(two_mebibytes) {
  const size_t count = (2 << 20) / sizeof(int);
  int *d = sycl::malloc_shared<int>(count, q);
  q.parallel_for(count, [=](Id i) { d[i] = i; }).wait();
  expect(d[count - 1] == count - 1);
  wait_and_free(q, {d});
}

CASE(ragged_scatter_through_a_table) {
  const size_t count = 16 * N;
  int **table = sycl::malloc_shared<int *>(1, q);
  *table = sycl::malloc_device<int>(8 * count, q);
  q.parallel_for(count, [=](Id i) { (*table)[8 * i + i * i % 7] = 1; });
  wait_and_free(q, {*table, table});
}

CASE(overrun_after_many_launches) {
  int *index = counting(q), *d = filled(q, 0);
  for (int pass = 0; pass < 200; pass++) {
    index[N - 1] += bug && pass == 199;
    q.parallel_for(ALL, [=](Id i) {
      const int at = index[i];
      d[at] = 1; // kernel-out-of-bounds
    });
    q.wait();
  }
  wait_and_free(q, {index, d});
}
