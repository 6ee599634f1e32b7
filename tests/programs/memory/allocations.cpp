// Kernels on virtual, pitched and stream-ordered memory. They need adapter.c.
#include "../deep/harness.hpp"

#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>

namespace experimental = sycl::ext::oneapi::experimental;
using Access = experimental::address_access_mode;

// A reserved range of some times N ints, of which the first N are mapped.
struct Range {
  sycl::queue q;
  size_t bytes;
  uintptr_t start = experimental::reserve_virtual_mem(bytes, q.get_context());
  experimental::physical_mem physical{q, BYTES};
  int *p = static_cast<int *>(physical.map(start, BYTES, Access::read_write));
  void remap(size_t offset) {
    q.wait();
    experimental::unmap(p, BYTES, q.get_context());
    p = static_cast<int *>(physical.map(start + offset, BYTES, Access::read_write));
  }
  ~Range() {
    q.wait();
    experimental::unmap(p, BYTES, q.get_context());
    experimental::free_virtual_mem(start, bytes, q.get_context());
  }
};

// Sets to[first] and the next `count - 1`, with indexes that only a running kernel shows.
static sycl::event scatter(sycl::queue &q, int *to, int *at, size_t count, int first = 0) {
  return q.parallel_for(sycl::nd_range<1>(count, 1), [=](Item it) {
    to[at[it.get_global_id(0) % N] + it.get_global_id(0) / N * N + first] = 7;
  });
}

static sycl::event add_one(sycl::queue &q, int *to) {
  return q.parallel_for(GROUPS, [=](Item it) { to[it.get_global_id(0)] += 1; });
}

CASE(virtual_range_is_only_partly_mapped) {
  Range range{q, 2 * BYTES};
  int *at = counting(q);
  scatter(q, range.p, at, N, bug); // virtual-memory-order
  wait_and_free(q, {at});
}

CASE(adjacent_virtual_ranges_are_one_array) {
  Range first{q, BYTES}, second{q, BYTES};
  int *at = counting(q);
  scatter(q, first.p, at, 2 * N, bug); // kernel-out-of-bounds
  q.wait();
  add_one(q, second.p);
  wait_and_free(q, {at});
}

CASE(virtual_range_is_read_only) {
  Range first{q, BYTES}, second{q, BYTES};
  int *at = counting(q), *both = first.p;
  scatter(q, both, at, 2 * N).wait();
  experimental::set_access_mode(second.p, BYTES, Access::read, q.get_context());
  q.parallel_for(ALL, [=](Id i) { both[i] = both[N + at[i]] + 1; }).wait();
  scatter(q, both, at, N, bug); // virtual-memory-order
  wait_and_free(q, {at});
}

CASE(physical_memory_keeps_what_was_written) {
  Range range{q, 3 * BYTES};
  q.fill(range.p, 7, bug ? N / 2 : N);
  range.remap(BYTES);
  add_one(q, range.p).wait(); // unwritten-value
  expect(range.p[0] == 8 && range.p[N - 1] == 8);
}

CASE(work_items_race_in_virtual_memory) {
  Range range{q, BYTES};
  int *to = range.p, mask = bug ? ~1 : ~0;
  q.parallel_for(ALL, [=](Id i) { to[i & mask] = i; }); // work-item-race
}

CASE(commands_race_in_the_second_virtual_range) {
  Range first{q, BYTES}, second{q, BYTES};
  int *at = counting(q);
  sycl::event written = scatter(q, first.p, at, N, N);
  q.memset(second.p, 0, BYTES, only_if_ok(written)); // data-race
  wait_and_free(q, {at});
}

CASE(pitched_memory_has_whole_rows) {
  size_t pitch;
  auto *p = static_cast<int *>(experimental::pitched_alloc_device(&pitch, 200, 16, 4, q));
  expect(pitch * 16 == BYTES);
  int *at = counting(q);
  scatter(q, p, at, N, bug); // kernel-out-of-bounds
  wait_and_free(q, {at, p});
}

CASE(pitched_memory_starts_unwritten) {
  size_t pitch;
  auto *p = static_cast<int *>(experimental::pitched_alloc_device(&pitch, 256, 16, 4, q));
  q.fill(p, 7, bug ? N / 2 : N).wait();
  add_one(q, p); // unwritten-value
  check_and_free(q, p, 8);
}

static int *allocate(sycl::queue &q, size_t bytes = BYTES) {
  return static_cast<int *>(experimental::async_malloc(q, sycl::usm::alloc::device, bytes));
}

CASE(stream_ordered_memory_has_bounds) {
  sycl::queue stream = in_order(q);
  int *at = counting(q), *p = allocate(stream);
  scatter(stream, p, at, N, bug); // kernel-out-of-bounds
  experimental::async_free(stream, p);
  wait_and_free(stream, {at});
}

CASE(reused_block_starts_unwritten) {
  sycl::queue stream = in_order(q);
  int *p = allocate(stream);
  stream.fill(p, 7, N);
  experimental::async_free(stream, p);
  stream.wait();
  p = allocate(stream);
  stream.fill(p, 7, bug ? N / 2 : N);
  add_one(stream, p); // unwritten-value
  experimental::async_free(stream, p);
  stream.wait();
}

CASE(kernel_comes_after_the_enqueued_free) {
  sycl::queue stream = in_order(q);
  int **table = sycl::malloc_shared<int *>(1, q), *p = *table = allocate(stream);
  if (bug)
    experimental::async_free(stream, p);
  stream.parallel_for(ALL, [=](Id i) { (*table)[i] = 7; }); // usm-use-after-free
  if (!bug)
    experimental::async_free(stream, p);
  wait_and_free(stream, {table});
}

// The first kernel runs until the host has enqueued all the rest.
CASE(block_is_reused_before_its_kernels_have_run) {
  sycl::queue stream = in_order(q);
  int *gate = sycl::malloc_host<int>(1, q), *at = counting(q), *p = allocate(stream);
  Host result(N);
  *gate = 0;
  stream.fill(p, 7, N);
  stream.single_task([=] {
    while (!Atomic<>(*gate).load())
      ;
  });
  add_one(stream, p);
  stream.copy(p, result.data(), N);
  experimental::async_free(stream, p);
  p = allocate(stream, BYTES / 2);
  scatter(stream, p, at, N / 2);
  experimental::async_free(stream, p);
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  wait_and_free(stream, {gate, at});
  expect_all(result, 8);
}
