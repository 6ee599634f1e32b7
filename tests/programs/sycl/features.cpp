// Correct programs that make the SYCL runtime use the less common parts of UR.
#include "harness.hpp"

#include <thread>

namespace ext = sycl::ext::oneapi::experimental;

CASE(static_queue) {
  static sycl::queue kept = in_order(q);
  static sycl::buffer<int> buffer{ALL};
  kept.submit([&](sycl::handler &cgh) {
    sycl::accessor a{buffer, cgh, sycl::write_only};
    cgh.parallel_for(ALL, [=](Id i) { a[i] = 1; });
  });
  kept.wait();
}

CASE(sub_buffers) {
  Host h(N, 0);
  {
    sycl::buffer<int> whole{h.data(), ALL};
    sycl::buffer<int> halves[] = {{whole, Id{0}, sycl::range<1>{N / 2}},
                                  {whole, Id{N / 2}, sycl::range<1>{N / 2}}};
    for (auto &half : halves)
      q.submit([&](sycl::handler &cgh) {
        sycl::accessor a{half, cgh};
        cgh.parallel_for(sycl::range<1>{N / 2}, [=](Id i) { a[i] += 4; });
      });
  }
  expect_all(h, 4);
}

CASE(ranged_accessors) {
  Host h(N, 1), corner(16 * 4);
  sycl::buffer<int, 2> grid{h.data(), {32, 32}};
  q.submit([&](sycl::handler &cgh) {
     sycl::accessor a{grid, cgh, sycl::range<2>{16, 4}, sycl::id<2>{16, 28}, sycl::read_only};
     cgh.copy(a, corner.data());
   }).wait();
  expect_all(corner, 1);
}

CASE(buffer_across_contexts) {
  sycl::queue other{sycl::context{q.get_device()}, q.get_device()};
  Host h(N, 0);
  {
    sycl::buffer<int> b{h.data(), ALL};
    for (sycl::queue *each : {&q, &other, &q})
      each->submit([&](sycl::handler &cgh) {
        sycl::accessor a{b, cgh};
        cgh.parallel_for(ALL, [=](Id i) { a[i] += 1; });
      });
  }
  expect_all(h, 3);
}

CASE(event_across_contexts) {
  sycl::queue other{sycl::context{q.get_device()}, q.get_device()};
  int *a = filled(q, 5), *b = filled(other, 0);
  Host h(N);
  other.memcpy(b, h.data(), BYTES, q.memcpy(h.data(), a, BYTES)).wait();
  check_and_free(other, b, 5);
  sycl::free(a, q);
}

CASE(sub_devices) {
  using partition = sycl::info::partition_property;
  if (q.get_device().get_info<sycl::info::device::partition_max_sub_devices>() < 2)
    return;
  for (auto &part : q.get_device().create_sub_devices<partition::partition_equally>(1)) {
    sycl::queue on_part{part};
    check_and_free(on_part, filled(on_part, 2), 2);
  }
}

constexpr sycl::specialization_id<int> factor{1};

CASE(kernel_bundles) {
  auto id = sycl::get_kernel_id<class scaled>();
  auto input = sycl::get_kernel_bundle<sycl::bundle_state::input>(q.get_context(), {id});
  input.set_specialization_constant<factor>(6);
  auto linked = sycl::link(sycl::compile(input));
  int *d = filled(q, 1);
  q.submit([&](sycl::handler &cgh) {
    cgh.use_kernel_bundle(linked);
    cgh.parallel_for<class scaled>(ALL, [=](sycl::item<1> i, sycl::kernel_handler handler) {
      d[i] *= handler.get_specialization_constant<factor>();
    });
  });
  check_and_free(q, d, 6);
}

CASE(streams_and_local_memory) {
  q.submit([&](sycl::handler &cgh) {
    sycl::stream text{256, 64, cgh};
    sycl::local_accessor<int> scratch{4, cgh};
    cgh.parallel_for(sycl::nd_range<1>{4, 4}, [=](sycl::nd_item<1> item) {
      scratch[item.get_local_id(0)] = 1;
      if (sycl::reduce_over_group(item.get_group(), 1, sycl::plus<>()) != 4)
        text << "wrong" << sycl::endl;
    });
  });
}

CASE(two_dimensional_copies) {
  int *from = filled(q, 8), *to = filled(q, 0);
  q.ext_oneapi_copy2d(from, 32, to, 32, 32, 32).wait();
  q.ext_oneapi_fill2d(from, 32, 1, 16, 32).wait();
  check_and_free(q, to, 8);
  sycl::free(from, q);
}

CASE(barriers_and_profiling) {
  sycl::queue timed{q.get_context(), q.get_device(), sycl::property::queue::enable_profiling{}};
  int *d = filled(q, 0);
  timed.fill(d, 1, N);
  timed.ext_oneapi_submit_barrier();
  sycl::event add = timed.parallel_for(ALL, [=](Id i) { d[i] += 1; });
  q.ext_oneapi_submit_barrier({add});
  q.parallel_for(ALL, [=](Id i) { d[i] += 1; });
  expect(add.get_profiling_info<sycl::info::event_profiling::command_end>() > 0);
  check_and_free(q, d, 3);
}

CASE(recorded_graph) {
  if (!q.get_device().has(sycl::aspect::ext_oneapi_limited_graph))
    return;
  int *d = filled(q, 0);
  ext::command_graph graph{q.get_context(), q.get_device()};
  graph.begin_recording(q);
  sycl::event first = q.parallel_for(ALL, [=](Id i) { d[i] += 1; });
  q.parallel_for(ALL, first, [=](Id i) { d[i] *= 2; });
  graph.end_recording();
  auto executable = graph.finalize();
  q.ext_oneapi_graph(executable);
  q.ext_oneapi_graph(executable);
  check_and_free(q, d, 6);
}

CASE(threads_share_a_queue) {
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; t++)
    threads.emplace_back([&q] {
      for (int round = 0; round < 20; round++) {
        int *d = filled(q, 1);
        q.parallel_for(ALL, [=](Id i) { d[i] += 1; }).wait();
        sycl::free(d, q);
      }
    });
  for (auto &thread : threads)
    thread.join();
}

CASE(host_tasks_in_order) {
  sycl::queue ordered = in_order(q);
  int *d = sycl::malloc_shared<int>(N, q);
  ordered.fill(d, 0, N);
  for (int round = 0; round < 5; round++) {
    ordered.parallel_for(ALL, [=](Id i) { d[i] += 1; });
    ordered.submit([&](sycl::handler &cgh) {
      cgh.host_task([=] { std::for_each(d, d + N, [](int &x) { x++; }); });
    });
  }
  ordered.wait();
  check_and_free(q, d, 10);
}

CASE(buffer_of_constant_data) {
  const Host constant(N, 1);
  sycl::buffer<int> buffer{constant.data(), ALL};
  q.submit([&](sycl::handler &cgh) {
    sycl::accessor a{buffer, cgh, sycl::read_write};
    cgh.parallel_for(ALL, [=](Id i) { a[i] += 1; });
  });
  expect(sycl::host_accessor{buffer, sycl::read_only}[0] == 2);
}

CASE(usm_allocator) {
  using Allocator = sycl::usm_allocator<int, sycl::usm::alloc::shared>;
  std::vector<int, Allocator> grown{Allocator{q}};
  for (size_t i = 0; i < N; i++)
    grown.push_back(1);
  int *d = grown.data();
  q.prefetch(d, BYTES).wait();
  q.parallel_for(ALL, [=](Id i) { d[i] += 1; }).wait();
  expect(sycl::get_pointer_type(d + 5, q.get_context()) == sycl::usm::alloc::shared);
}

CASE(exits_with_objects_in_scope) {
  check_and_free(q, filled(q, 1), 1);
  std::exit(failed);
}
