// The host touches memory that the device still owns.
#include "harness.hpp"

#include <cstring>
#include <fcntl.h>
#include <future>
#include <memory>
#include <thread>
#include <unistd.h>

constexpr size_t MANY = 64 * N;
volatile int sink;

static void wait_if_ok(sycl::event event) {
  if (!bug)
    event.wait();
}

CASE(shared_read_early) {
  int *s = counting(q);
  wait_if_ok(q.parallel_for(ALL, [=](Id i) { s[i] = 7; }));
  sink = s[300]; // host-race
  expect(sink == 7);
  wait_and_free(q, {s});
}

CASE(pinned_source_refilled) {
  int *pinned = sycl::malloc_host<int>(N, q), *d = filled(q, 0);
  std::fill_n(pinned, N, 3);
  wait_if_ok(q.copy(pinned, d, N));
  pinned[700] = 4; // host-race
  check_and_free(q, d, 3);
  sycl::free(pinned, q);
}

CASE(written_through_a_table) {
  int **table = sycl::malloc_shared<int *>(1, q), *s = *table = counting(q);
  wait_if_ok(q.parallel_for(ALL, [=](Id i) { (*table)[i] = 1; }));
  sink = s[5]; // host-race
  wait_and_free(q, {s, table});
}

CASE(sum_read_early) {
  using Sum = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
  int *sum = sycl::malloc_shared<int>(1, q);
  *sum = 0;
  wait_if_ok(q.parallel_for(ALL, [=](Id) { Sum(*sum) += 1; }));
  sink = *sum; // host-race
  expect(sink == N);
  wait_and_free(q, {sum});
}

CASE(large_launch_read_early) {
  int *s = sycl::malloc_shared<int>(4 * MANY, q);
  wait_if_ok(q.parallel_for(4 * MANY, [=](Id i) { s[i] = 1; }));
  sink = s[3 * MANY]; // host-race
  wait_and_free(q, {s});
}

CASE(inside_memcpy) {
  int *s = counting(q);
  Host h(N);
  void *(*volatile copy)(void *, const void *, size_t) = std::memcpy;
  wait_if_ok(q.fill(s, 2, N));
  copy(h.data(), s, BYTES); // host-race
  expect_all(h, 2);
  wait_and_free(q, {s});
}

CASE(inside_a_system_call) {
  int *s = counting(q), file = open("/dev/zero", O_RDONLY);
  wait_if_ok(q.fill(s, 2, N));
  const bool is_read = read(file, s, BYTES) == BYTES; // host-race
  failed = !is_read;
  wait_and_free(q, {s});
}

CASE(on_another_thread) {
  int *s = counting(q);
  wait_if_ok(q.fill(s, 2, N));
  std::thread([=] {
    sink = s[1]; // host-race
  }).join();
  wait_and_free(q, {s});
}

CASE(in_a_host_task) {
  int *s = counting(q);
  sycl::event fill = q.fill(s, 2, N);
  q.submit([&](sycl::handler &h) {
    h.depends_on(only_if_ok(fill));
    h.host_task([=] {
      sink = s[1]; // host-race
    });
  });
  fill.wait();
  wait_and_free(q, {s});
}

CASE(middle_of_a_vector) {
  int *d = sycl::malloc_device<int>(MANY, q);
  Host h(MANY);
  wait_if_ok(q.copy(d, h.data(), MANY, q.fill(d, 5, MANY)));
  sink = h[MANY / 2]; // host-race
  wait_and_free(q, {d});
}

CASE(middle_of_a_static_array) {
  static int h[MANY];
  int *d = sycl::malloc_device<int>(MANY, q);
  wait_if_ok(q.copy(h, d, MANY));
  h[MANY / 2] = 1; // host-race
  wait_and_free(q, {d});
}

CASE(middle_of_a_stack_array) {
  int h[8 * N], *d = sycl::malloc_device<int>(8 * N, q);
  wait_if_ok(q.copy(d, h, 8 * N, q.fill(d, 5, 8 * N)));
  sink = h[4 * N]; // host-race
  wait_and_free(q, {d});
}

CASE(behind_a_buffer_after_a_wait) {
  Host h(MANY, 1);
  auto buffer = std::make_unique<sycl::buffer<int>>(h.data(), MANY);
  q.submit([&](sycl::handler &group) {
     sycl::accessor data(*buffer, group);
     group.parallel_for(MANY, [=](Id i) { data[i] += 1; });
   }).wait();
  if (!bug)
    buffer.reset();
  sink = h[MANY / 2]; // host-race
  expect(sink == 2);
}

CASE(device_memory_read) {
  int *p = bug ? sycl::malloc_device<int>(N, q) : sycl::malloc_shared<int>(N, q);
  q.fill(p, 7, N).wait();
  sink = p[3]; // device-memory-on-host
  sycl::free(p, q);
}

CASE(freed_beside_a_pending_kernel) {
  int *s = counting(q), *other = filled(q, 0);
  q.fill(other, 1, N);
  if (bug)
    sycl::free(s, q);
  sink = s[40]; // usm-use-after-free
  if (!bug)
    sycl::free(s, q);
  check_and_free(q, other, 1);
}

CASE(usm_deleted) {
  int *volatile s = counting(q);
  if (bug)
    delete[] s; // usm-invalid-free
  sycl::free(s, q);
}

// The first command is over long before the second is submitted.
CASE(barrier_without_its_event) {
  sycl::queue first = in_order(q), second = in_order(q);
  int *mid = filled(q, 0), *out = filled(q, 0);
  first.fill(mid, 4, N);
  second.ext_oneapi_submit_barrier(only_if_ok(first.ext_oneapi_submit_barrier()));
  second.copy(mid, out, N); // data-race
  first.wait(), second.wait();
  check_and_free(q, out, 4);
  sycl::free(mid, q);
}

CASE(ordered_only_by_a_host_tasks_wait) {
  int *mid = filled(q, 0), *out = filled(q, 0);
  sycl::event write = q.fill(mid, 4, N);
  q.submit([&](sycl::handler &h) { h.depends_on(write), h.host_task([] {}); });
  q.parallel_for(ALL, only_if_ok(write), [=](Id i) { out[i] = mid[i]; }); // data-race
  check_and_free(q, out, 4);
  sycl::free(mid, q);
}

// ---- These need watchpoints ----

CASE(watched_scalar) {
  int *d = filled(q, 7), result = 0;
  wait_if_ok(q.copy(d, &result, 1));
  sink = result; // host-race
  wait_and_free(q, {d});
}

CASE(watched_last_element) {
  int *d = filled(q, 7);
  Host h(100);
  wait_if_ok(q.copy(d, h.data(), 100));
  sink = h.back(); // host-race
  wait_and_free(q, {d});
}

CASE(watched_inside_memcmp) {
  int *d = filled(q, 7);
  Host h(100), expected(100, 7);
  int (*volatile compare)(const void *, const void *, size_t) = std::memcmp;
  wait_if_ok(q.copy(d, h.data(), 100));
  sink = compare(h.data(), expected.data(), 400); // host-race
  wait_and_free(q, {d});
}

CASE(watched_source_on_an_older_thread) {
  int *d = filled(q, 7), value = 1;
  std::promise<void> go;
  std::thread writer([&] {
    go.get_future().wait();
    value = 2; // host-race
  });
  wait_if_ok(q.copy(&value, d, 1));
  go.set_value(), writer.join();
  wait_and_free(q, {d});
}

CASE(watched_one_byte_too_far) {
  char *s = sycl::malloc_shared<char>(100, q);
  q.memset(s + 41, 1, 7);
  for (int i = 0; i < 41 + bug; i++)
    static_cast<volatile char *>(s)[i] = 2; // host-race
  s[48] = 2;
  wait_and_free(q, {s});
}

CASE(watched_last_element_of_a_strided_kernel) {
  int *s = counting(q);
  q.parallel_for(N / 2, [=](Id i) { s[2 * i] = 0; });
  sink = s[101] + s[103];
  sink = s[N - 1 - bug]; // host-race
  wait_and_free(q, {s});
}
