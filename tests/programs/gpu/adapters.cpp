// What the CPU device lacks, and Level Zero's adapters have. There are three devices.
#include "../sycl/harness.hpp"

#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>

namespace oneapi = sycl::ext::oneapi;
namespace ext = oneapi::experimental;

static int *allocated_in_order(sycl::queue &q) {
  return static_cast<int *>(ext::async_malloc(q, sycl::usm::alloc::device, BYTES));
}

CASE(stream_ordered_memory_after_its_free) {
  sycl::queue ordered = in_order(q);
  Host h(N);
  for (int round = 0; round < 3; round++) { // each has the address of the last
    int *d = allocated_in_order(ordered);
    ordered.parallel_for(ALL, [=](Id i) { d[i] = round; });
    if (bug)
      ext::async_free(ordered, d);
    ordered.memcpy(h.data(), d, BYTES); // usm-use-after-free
    if (!bug)
      ext::async_free(ordered, d);
  }
  ordered.wait();
  expect_all(h, 2);
}

CASE(stream_ordered_free_beside_another_queue) {
  sycl::queue owner = in_order(q), user = in_order(q);
  int *d = allocated_in_order(owner);
  owner.wait();
  sycl::event used = user.parallel_for(ALL, [=](Id i) { d[i] = 1; });
  if (!bug)
    owner.ext_oneapi_submit_barrier({used});
  ext::async_free(owner, d); // free-while-in-use
  user.wait(), owner.wait();
}

CASE(past_the_end_of_a_pools_part) {
  sycl::queue ordered = in_order(q);
  ext::memory_pool pool{q.get_context(), q.get_device(), sycl::usm::alloc::device};
  void *first = ext::async_malloc_from_pool(ordered, BYTES, pool);
  void *second = ext::async_malloc_from_pool(ordered, BYTES, pool);
  ordered.memset(first, 0, BYTES + bug); // usm-out-of-bounds
  ext::async_free(ordered, first), ext::async_free(ordered, second);
  ordered.wait();
}

// The adapters cut small allocations from pools, where each has a live neighbour.
CASE(red_zone_in_a_pool) {
  int *before = filled(q, 1), *d = filled(q, 0), *after = filled(q, 1), *index = filled(q, N - !bug);
  q.single_task([=] { d[*index] = 0; }).wait(); // redzone-overwritten
  check_and_free(q, before, 1), check_and_free(q, after, 1);
  sycl::free(d, q);
  sycl::free(index, q);
}

CASE(fill_past_the_end) {
  struct Odd {
    char bytes[3];
  } *d = sycl::malloc_device<Odd>(N, q);
  q.fill(d, Odd{}, N + bug).wait(); // kernel-out-of-bounds
  sycl::free(d, q);
}

CASE(virtual_memory_after_its_unmap) {
  sycl::context context = q.get_context();
  size_t size = ext::get_mem_granularity(q.get_device(), context);
  uintptr_t start = ext::reserve_virtual_mem(size, context);
  ext::physical_mem memory{q, size};
  int *d = static_cast<int *>(memory.map(start, size, ext::address_access_mode::read_write));
  q.memset(d, 0, size).wait();
  if (bug)
    ext::unmap(d, size, context);
  q.parallel_for(ALL, [=](Id i) { d[i] += 1; }).wait(); // virtual-memory-order
  if (!bug)
    ext::unmap(d, size, context);
  ext::free_virtual_mem(start, size, context);
}

CASE(race_inside_a_graph) {
  int *d = filled(q, 0), *copy = filled(q, 0);
  ext::command_graph graph{q.get_context(), q.get_device()};
  graph.begin_recording(q);
  sycl::event written = q.parallel_for(ALL, [=](Id i) { d[i] += 1; });
  q.memcpy(copy, d, BYTES, only_if_ok(written));
  graph.end_recording();
  auto executable = graph.finalize(); // data-race
  q.ext_oneapi_graph(executable);
  q.ext_oneapi_graph(executable);
  check_and_free(q, copy, 2), check_and_free(q, d, 2);
}

CASE(memory_of_a_device_that_is_no_peer) {
  auto devices = q.get_device().get_platform().get_devices();
  sycl::device other = devices.at(bug ? 2 : 1);
  if (other.ext_oneapi_can_access_peer(devices[0], oneapi::peer_access::access_supported))
    other.ext_oneapi_enable_peer_access(devices[0]);
  int *d = filled(q, 0);
  sycl::queue there{q.get_context(), other};
  there.parallel_for(ALL, [=](Id i) { d[i] = 1; }).wait(); // unreachable-memory
  check_and_free(q, d, 1);
}

CASE(buffer_goes_from_device_to_device) {
  Host h(N, 0);
  {
    sycl::buffer<int> buffer{h.data(), ALL};
    auto devices = q.get_device().get_platform().get_devices();
    for (auto &device : {devices[0], devices[1], devices[0]})
      sycl::queue{q.get_context(), device}.submit([&](sycl::handler &cgh) {
        sycl::accessor a{buffer, cgh};
        cgh.parallel_for(ALL, [=](Id i) { a[i] += 1; });
      });
  }
  expect_all(h, 3);
}

CASE(launches_without_events) {
  sycl::queue first = in_order(q), second = in_order(q);
  int *d = filled(q, 0);
  for (int round = 0; round < 3; round++)
    ext::parallel_for(first, ALL, [=](Id i) { d[i] += 1; });
  if (!bug)
    first.wait();
  ext::memset(second, d, 0, BYTES); // data-race
  second.wait(), first.wait();
  check_and_free(q, d, 0);
}

// The v2 adapter hands a released event out again at once, while its command is pending.
CASE(recycled_events) {
  sycl::queue first = in_order(q), second = in_order(q);
  int *d = filled(q, 0), *other = filled(q, 0);
  for (int round = 0; round < 20; round++)
    first.parallel_for(ALL, [=](Id i) { d[i] += 1; });
  Host h(N);
  sycl::event unrelated = second.memset(other, 0, BYTES);
  q.memcpy(h.data(), d, BYTES, bug ? unrelated : first.ext_oneapi_submit_barrier()).wait(); // data-race
  first.wait(), second.wait();
  expect_all(h, 20);
  sycl::free(d, q), sycl::free(other, q);
}
