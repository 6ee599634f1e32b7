// SYCL programs that work on the CPU device, and not on the GPU that is named.
#include "../sycl/harness.hpp"

#include <array>

using Item = sycl::nd_item<1>;
using Atomic = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
namespace info = sycl::info::device;

CASE(group_of_1024) { // on iris-xe
  int *out = filled(q, 0);
  size_t group = bug ? N : std::min(N, q.get_device().get_info<info::max_work_group_size>());
  const sycl::nd_range<1> range{N, group};
  q.parallel_for(range, [=](Item it) { out[it.get_global_id(0)] = 1; }); // launch-over-limit
  check_and_free(q, out, 1);
}

CASE(many_rows) { // on h100
  int *out = filled(q, 1);
  const sycl::range<2> items = bug ? sycl::range<2>{70000, 1} : sycl::range<2>{1, 70000};
  const auto row = [=](sycl::nd_item<2> it) {
    if (it.get_global_linear_id() < N)
      out[it.get_global_linear_id()] = 2;
  };
  for (sycl::range<2> each : {sycl::range<2>{N, 1}, items})
    q.parallel_for(sycl::nd_range<2>{each, {1, 1}}, row).wait(); // launch-over-limit
  check_and_free(q, out, 2);
}

CASE(large_tile) { // on arc-a770
  int *out = filled(q, 0);
  size_t most = q.get_device().get_info<info::local_mem_size>();
  q.submit([&](sycl::handler &h) { // launch-over-limit
    sycl::local_accessor<int> tile{most / sizeof(int) + bug, h};
    h.parallel_for(sycl::nd_range<1>{N, 64}, [=](Item it) {
      tile[it.get_local_id(0)] = 3;
      out[it.get_global_id(0)] = tile[it.get_local_id(0)];
    });
  });
  check_and_free(q, out, 3);
}

template <size_t LENGTH> void look_up(sycl::queue &q, int *out) {
  std::array<int, LENGTH> table;
  table.fill(4);
  q.parallel_for(ALL, [=](Id i) { out[i] = table[i[0] % LENGTH]; }); // launch-over-limit
}

CASE(large_capture) { // on max-1550
  int *out = filled(q, 0);
  bug ? look_up<520>(q, out) : look_up<500>(q, out);
  check_and_free(q, out, 4);
}

CASE(large_allocation) { // on arc-a770
  size_t most = q.get_device().get_info<info::max_mem_alloc_size>();
  size_t size = bug ? (size_t(4) << 30) + 1 : most / 8;
  sycl::free(sycl::malloc_device(size, q), q); // memory-over-limit
}

CASE(allocation_that_the_cpu_refuses_too) { // on h100
  sycl::free(sycl::malloc_device(size_t(1) << (bug ? 46 : 20), q), q); // memory-over-limit
}

CASE(vector_in_a_kernel) { // on arc-b580
  Host plain(N);
  int *p = bug ? plain.data() : sycl::malloc_shared<int>(N, q);
  q.parallel_for(ALL, [=](Id i) { p[i] = 5; }).wait(); // unreachable-memory
  if (!bug)
    sycl::free(p, q);
}

CASE(deep_counter_on_the_host) { // on max-1550
  int *hits = bug ? sycl::malloc_host<int>(1, q) : sycl::malloc_shared<int>(1, q);
  *hits = 0;
  q.parallel_for(ALL, [=](Id) { Atomic(*hits) += 1; }).wait(); // host-usm-atomic
  expect(*hits == N);
  sycl::free(hits, q);
}

static void share_by_halves(sycl::queue &q, bool waits) {
  int *halves = sycl::malloc_shared<int>(8 * N, q);
  sycl::event lower = q.parallel_for(ALL, [=](Id i) { halves[i] = 6; });
  if (waits)
    lower.wait();
  halves[8 * N - 1] = 6; // concurrent-shared-access
  lower.wait();
  expect(halves[0] == halves[8 * N - 1]);
  sycl::free(halves, q);
}

CASE(deep_halves_of_one_allocation) { // on iris-xe
  share_by_halves(q, !bug);
}

CASE(deep_halves_where_the_gpu_allows_it) { // on mi250x
  share_by_halves(q, false);
}

CASE(deep_two_allocations) { // on iris-xe
  int *kernels = sycl::malloc_shared<int>(1, q), *hosts = sycl::malloc_shared<int>(1, q);
  q.single_task([=] { *kernels = 7; });
  *hosts = 7;
  q.wait();
  expect(*kernels == *hosts);
  sycl::free(kernels, q), sycl::free(hosts, q);
}

CASE(scaled_by_a_literal) {
  int *out = filled(q, 20);
  if (bug)
    q.parallel_for(ALL, [=](Id i) { out[i] = float(out[i]) * 0.31 + 0.1; }); // stray double
  else
    q.parallel_for(ALL, [=](Id i) { out[i] = float(out[i]) * 0.31f + 0.1f; });
  check_and_free(q, out, 6);
}

CASE(doubles_if_the_device_has_them) {
  if (!q.get_device().has(sycl::aspect::fp64))
    return;
  double *third = sycl::malloc_shared<double>(1, q);
  *third = 1;
  q.single_task([=] { *third /= 3; }).wait();
  expect(*third == 1.0 / 3);
  sycl::free(third, q);
}

static void note_width(Item it, int *to) {
  if (it.get_group().leader())
    *to = it.get_sub_group().get_local_linear_range();
}

template <int REQUIRED> int width_on(sycl::queue &q) {
  int *noted = sycl::malloc_shared<int>(1, q);
  const sycl::nd_range<1> group{64, 64};
  if constexpr (REQUIRED)
    q.parallel_for(group, [=](Item it) [[sycl::reqd_sub_group_size(32)]] { note_width(it, noted); });
  else
    q.parallel_for(group, [=](Item it) { note_width(it, noted); });
  q.wait();
  int width = *noted;
  sycl::free(noted, q);
  return width;
}

CASE(width) {
  std::printf("%s %d\n", q.get_device().is_cpu() ? "cpu" : "gpu", width_on<0>(q));
}

// Prints what the GPU is, and the size of the sub-groups of a kernel that requires none, and 32.
CASE(describe) { // on arc-a770
  const sycl::device gpu{sycl::gpu_selector_v};
  const auto all = sycl::device::get_devices();
  expect(all.size() == 1 && all[0] == q.get_device());
  expect(!gpu.has(sycl::aspect::ext_intel_matrix) && !gpu.has(sycl::aspect::ext_intel_esimd));
  const auto offered = gpu.get_info<info::sub_group_sizes>();
  const bool has_32 = std::count(offered.begin(), offered.end(), 32);
  std::printf("%s|%zu|%d|%d|%d\n", gpu.get_info<info::name>().c_str(),
              gpu.get_info<info::max_work_group_size>(), gpu.has(sycl::aspect::fp64),
              width_on<0>(q), has_32 ? width_on<32>(q) : 0);
}
