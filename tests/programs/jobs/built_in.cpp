// Cases for a runtime whose loader is built in. They are in one file, so that one build serves.
#include "../sycl/harness.hpp"

CASE(usm_buffers_and_host_tasks) {
  sycl::queue ordered = in_order(q);
  int *d = filled(q, 1);
  Host h(N, 0), sums(N, 2);
  {
    sycl::buffer<int> buffer{sums.data(), ALL};
    ordered.memcpy(h.data(), d, BYTES);
    ordered.submit([&](sycl::handler &cgh) { cgh.host_task([&] { h.assign(N, h[0] + 2); }); });
    sycl::event upload = ordered.memcpy(d, h.data(), BYTES);
    for (sycl::queue each : {q, ordered}) {
      each.submit([&](sycl::handler &cgh) {
        sycl::accessor a{buffer, cgh, sycl::read_write};
        cgh.depends_on(upload);
        cgh.parallel_for(ALL, [=](Id i) { a[i] += d[i]; });
      });
      sycl::host_accessor{buffer}[0] += 0;
    }
  }
  expect_all(sums, 8);
  check_and_free(q, d, 3);
}

CASE(polls_until_empty) {
  int *d = sycl::malloc_shared<int>(N, q);
  q.fill(d, 5, N);
  while (!q.ext_oneapi_empty())
    continue;
  expect(d[7] == 5);
  sycl::free(d, q);
}

CASE(freed_pointer_is_unknown) {
  int *d = filled(q, 1);
  sycl::free(d, q);
  expect(sycl::get_pointer_type(d, q.get_context()) == sycl::usm::alloc::unknown);
}

CASE(uses_each_device) {
  for (const sycl::device &device : sycl::device::get_devices()) {
    sycl::queue own{device};
    check_and_free(own, filled(own, 4), 4);
    std::puts(device.get_platform().get_info<sycl::info::platform::name>().c_str());
  }
}

CASE(copy_after_free) {
  int *d = filled(q, 1);
  Host h(N);
  if (bug)
    sycl::free(d, q);
  TRY(q.memcpy(h.data(), d, BYTES).wait()); // usm-use-after-free
  if (!bug)
    sycl::free(d, q);
}

CASE(missing_dependency) {
  int *d = filled(q, 0);
  sycl::event first = q.fill(d, 1, N);
  q.parallel_for(ALL, only_if_ok(first), [=](Id i) { d[i] += 1; }); // data-race
  check_and_free(q, d, 2);
}

CASE(free_during_fill) {
  int *d = filled(q, 0);
  sycl::event::wait(only_if_ok(q.fill(d, 1, N)));
  sycl::free(d, q); // free-while-in-use
}

CASE(leaked_memory) {
  int *d = sycl::malloc_device<int>(N, q); // usm-leak
  if (!bug)
    sycl::free(d, q);
}

CASE(leaked_events) {
  sycl::queue ordered = in_order(q);
  int *d = filled(q, 0);
  auto *event = new sycl::event(ordered.fill(d, 1, N)); // handle-leak
  ordered.fill(d, 2, N).wait();
  if (!bug)
    delete event;
  check_and_free(q, d, 2);
}

CASE(copy_too_long) {
  int *d = filled(q, 0);
  Host h(2 * N);
  TRY(q.copy(d, h.data(), bug ? 2 * N : N).wait()); // usm-out-of-bounds
  sycl::free(d, q);
}

CASE(deep_overrun_by_index) {
  int *index = filled(q, bug ? N : N - 1), *d = filled(q, 0);
  q.single_task([=] { d[*index] = 1; }).wait(); // kernel-out-of-bounds
  sycl::free(index, q);
  sycl::free(d, q);
}

CASE(deep_host_reads_too_early) {
  int *d = sycl::malloc_shared<int>(N, q);
  sycl::event::wait(only_if_ok(q.fill(d, 1, N)));
  expect(*(volatile int *)d == 1); // host-race
  q.wait();
  sycl::free(d, q);
}
