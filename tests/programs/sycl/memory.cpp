#include "harness.hpp"

CASE(copy_after_free) {
  int *d = filled(q, 1);
  Host h(N);
  if (bug)
    sycl::free(d, q);
  TRY(q.memcpy(h.data(), d, BYTES).wait()); // usm-use-after-free
  if (!bug)
    sycl::free(d, q);
  expect_all(h, 1);
}

CASE(leak_usm) {
  int *d = sycl::malloc_device<int>(N, q); // usm-leak
  q.memset(d, 0, BYTES).wait();
  if (!bug)
    sycl::free(d, q);
}

CASE(copy_count_in_bytes) {
  int *d = sycl::malloc_device<int>(N, q);
  Host h(BYTES, 1);
  const size_t count = bug ? BYTES : N; // queue::copy counts elements
  TRY(q.copy(h.data(), d, count).wait()); // usm-out-of-bounds
  check_and_free(q, d, 1);
}

CASE(kernel_freed_pointer) {
  int *in = filled(q, 1), *out = filled(q, 0);
  auto copy = [=](Id i) { out[i] = in[i]; };
  if (bug)
    sycl::free(in, q);
  TRY(q.parallel_for(ALL, copy).wait()); // usm-use-after-free
  if (!bug)
    sycl::free(in, q);
  check_and_free(q, out, 1);
}

CASE(vector_smaller_than_its_upload) {
  int *d = filled(q, 0);
  const Host h(bug ? N / 4 : N, 1);
  q.copy(h.data(), d, N).wait(); // host-out-of-bounds
  sycl::free(d, q);
}

// Each element reads like the header of a small block of the heap.
CASE(slices_of_numbers_that_look_like_headers) {
  for (size_t count : {N, 256 * N}) {
    const std::vector<long> h(count, 33);
    long *d = sycl::malloc_device<long>(100, q);
    for (size_t first = 0; first < 16; first++)
      q.copy(h.data() + first, d, 100).wait();
    sycl::free(d, q);
  }
}
