// Correct programs at the edges of what SYCL allows.
#include "harness.hpp"

#include <array>

CASE(empty_ranges) {
  int *d = sycl::malloc_device<int>(N, q);
  q.parallel_for(sycl::range<1>{0}, [=](Id i) { d[i] = 1; });
  q.parallel_for(sycl::range<2>{4, 0}, [=](sycl::id<2> i) { d[i[0]] = 1; });
  q.parallel_for(sycl::nd_range<1>{0, 16}, [=](sycl::nd_item<1> i) { d[i.get_global_id(0)] = 1; });
  q.submit([](sycl::handler &) {});
  q.ext_oneapi_submit_barrier({sycl::event{}});
  q.wait();
  sycl::free(d, q);
}

CASE(empty_transfers) {
  int *d = sycl::malloc_device<int>(N, q), *s = sycl::malloc_shared<int>(N, q);
  q.memcpy(d + N, s, 0);
  q.memcpy(nullptr, nullptr, 0);
  q.memset(d, 0, 0);
  q.fill(d + N, 1, 0);
  q.prefetch(s, 0);
  q.mem_advise(s, 0, 0);
  q.wait();
  sycl::free(d, q);
  sycl::free(s, q);
}

CASE(empty_buffers) {
  sycl::buffer<int> none{sycl::range<1>{0}}, some{ALL};
  q.submit([&](sycl::handler &cgh) {
    sycl::accessor a{none, cgh}, b{some, cgh, sycl::range<1>{0}, Id{N}};
    sycl::accessor<int> unbound;
    sycl::local_accessor<int> scratch{0, cgh};
    cgh.parallel_for(sycl::nd_range<1>{16, 16}, [=](sycl::nd_item<1>) {
      if (!a.empty() && !b.empty() && !scratch.empty() && !unbound.empty())
        a[0] = b[0] = scratch[0] = unbound[0];
    });
  });
  expect(sycl::host_accessor{none}.empty());
  q.wait();
}

CASE(allocations_that_give_nothing) {
  sycl::free(sycl::malloc_device(0, q), q);
  sycl::free(sycl::malloc_shared(size_t{1} << 60, q), q);
  sycl::free(sycl::aligned_alloc_host(24, 96, q), q);
  sycl::free(nullptr, q);
}

CASE(asks_about_any_pointer) {
  int local, *d = sycl::malloc_device<int>(N, q);
  expect(sycl::get_pointer_type(d + 1, q.get_context()) == sycl::usm::alloc::device);
  sycl::free(d, q);
  for (int *other : {&local, d, (int *)nullptr})
    expect(sycl::get_pointer_type(other, q.get_context()) == sycl::usm::alloc::unknown);
}

template <size_t size> static void fill_with(sycl::queue &q) {
  using Pattern = std::array<char, size>;
  Pattern *s = sycl::malloc_shared<Pattern>(8, q);
  q.fill(s + 1, Pattern{7}, 7).wait();
  expect(s[7][0] == 7);
  sycl::free(s, q);
  sycl::buffer<Pattern> buffer{8};
  q.submit([&](sycl::handler &cgh) {
    cgh.fill(sycl::accessor{buffer, cgh, sycl::range<1>{7}, Id{1}}, Pattern{7});
  });
  expect(sycl::host_accessor{buffer}[7][0] == 7);
}

CASE(odd_patterns) {
  fill_with<3>(q);
  fill_with<12>(q);
  fill_with<256>(q);
}

CASE(pointers_that_a_kernel_leaves_alone) {
  int *d = sycl::malloc_device<int>(N, q), *gone = sycl::malloc_device<int>(N, q), on_host = 0;
  sycl::free(gone, q);
  struct {
    int *begin, *end, *stale, *host, *none;
    bool wanted;
  } view{d, d + N, gone, &on_host, nullptr, N < 0};
  q.parallel_for(ALL, [=](Id i) {
     if (view.begin + i < view.end)
       view.begin[i] = view.wanted ? *view.stale + *view.host + *view.none : 3;
   }).wait();
  check_and_free(q, d, 3);
}

CASE(copies_within_one_buffer) {
  Host h(N, 5);
  {
    sycl::buffer<int> buffer{h.data(), ALL, sycl::property::buffer::use_host_ptr{}};
    q.submit([&](sycl::handler &cgh) {
      sycl::accessor from{buffer, cgh, sycl::range<1>{N / 2}, sycl::read_only};
      sycl::accessor to{buffer, cgh, sycl::range<1>{N / 2}, Id{N / 2}, sycl::write_only};
      cgh.copy(from, to);
    });
    auto rows = buffer.reinterpret<int, 2>(sycl::range<2>{4, N / 4});
    q.submit([&](sycl::handler &cgh) {
      cgh.fill(sycl::accessor{rows, cgh, sycl::range<2>{2, 8}, sycl::id<2>{1, 8}}, 5);
    });
    q.submit([&](sycl::handler &cgh) { cgh.update_host(sycl::accessor{buffer, cgh}); });
  }
  expect_all(h, 5);
}

CASE(host_and_kernel_both_read) {
  Host h(N, 2);
  sycl::buffer<int> input{h.data(), ALL}, sum{1};
  for (int round = 0; round < 2; round++) {
    sycl::host_accessor seen{input, sycl::read_only};
    q.submit([&](sycl::handler &cgh) {
      sycl::accessor a{input, cgh, sycl::read_only};
      auto fresh = sycl::property::reduction::initialize_to_identity{};
      auto total = sycl::reduction(sum, cgh, sycl::plus<>(), fresh);
      cgh.parallel_for(ALL, total, [=](Id i, auto &t) { t += a[i]; });
    });
    expect(seen[0] == 2);
  }
  expect(sycl::host_accessor{sum}[0] == 2 * N);
}
