#include "harness.hpp"

namespace ext = sycl::ext::oneapi::experimental;

CASE(free_during_kernel) {
  int *d = filled(q, 0);
  sycl::event k = q.parallel_for(ALL, [=](Id i) { d[i] += 1; });
  if (!bug)
    k.wait();
  sycl::free(d, q); // free-while-in-use
}

CASE(kernel_before_upload) {
  int *in = filled(q, 0), *out = filled(q, 0);
  Host h(N, 3);
  auto twice = [=](Id i) { out[i] = 2 * in[i]; };
  sycl::event upload = q.memcpy(in, h.data(), BYTES);
  q.parallel_for(ALL, only_if_ok(upload), twice); // data-race
  check_and_free(q, out, 6);
  sycl::free(in, q);
}

CASE(tail_of_a_guarded_kernel) {
  int *d = filled(q, 0), last = 0;
  const size_t n = N / 2 - 3;
  q.parallel_for(sycl::nd_range<1>{N, 16}, [=](sycl::nd_item<1> item) {
    if (size_t i = item.get_global_id(0); i < n)
      d[i] = 7;
  });
  q.memcpy(&last, d + n - 5 * bug, sizeof last); // data-race
  q.wait();
  sycl::free(d, q);
}

CASE(slices_by_scalar_offset) {
  int *d = filled(q, 0);
  for (size_t offset : {size_t{0}, N / 2 - bug})
    q.parallel_for(sycl::range<1>{N / 2}, [=](Id i) { d[offset + i] = 5; }); // data-race
  check_and_free(q, d, 5);
}

CASE(red_and_black) {
  int *d = filled(q, 0);
  for (size_t colour : {0, 1}) {
    auto paint = [=](Id i) {
      if (i[0] % 2 == colour)
        d[i] = 5;
    };
    q.parallel_for(ALL, paint);
  }
  check_and_free(q, d, 5);
}

CASE(boundary_beside_interior) {
  int *d = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) {
    if (i[0] == 0 || i[0] == N - 1)
      d[i] = 5;
  });
  q.parallel_for(ALL, [=](Id i) {
    if (i[0] > 0 && i[0] < N - 1)
      d[i] = 5;
  });
  check_and_free(q, d, 5);
}

CASE(left_and_right_columns) {
  int *d = filled(q, 0);
  for (size_t left : {0, 16}) {
    auto paint = [=](sycl::id<2> i) { d[i[0] * 32 + left + i[1]] = 5; };
    q.parallel_for(sycl::range<2>{32, 16}, paint);
  }
  check_and_free(q, d, 5);
}

CASE(halo_by_index_list) {
  int *d = filled(q, 0), *indexes = filled(q, 0);
  q.parallel_for(sycl::range<1>{N - 1}, [=](Id i) { d[i + 1] = 5; });
  q.parallel_for(sycl::range<1>{1}, [=](Id i) { d[indexes[i]] = 5; });
  check_and_free(q, d, 5);
  sycl::free(indexes, q);
}

CASE(gather_before_its_producer) {
  int *x = filled(q, 0), *indexes = filled(q, 9), *out = filled(q, 0);
  auto gather = [=](Id i) { out[i] = x[indexes[i]]; };
  sycl::event made = q.parallel_for(ALL, [=](Id i) { x[i] = 4; });
  q.parallel_for(ALL, only_if_ok(made), gather); // possible-race
  check_and_free(q, out, 4);
  sycl::free(x, q);
  sycl::free(indexes, q);
}

CASE(sum_after_a_loop) {
  int *in = filled(q, 1), *sum = filled(q, 0), total = 0;
  sycl::event added = q.single_task([=] {
    int so_far = 0;
    for (int i = 0; i < in[0] * 10; i++)
      so_far += in[i];
    sum[3] = so_far;
  });
  q.memcpy(&total, sum + 3, sizeof total, only_if_ok(added)); // data-race
  q.wait();
  expect(total == 10);
  sycl::free(in, q);
  sycl::free(sum, q);
}

CASE(atomics_share_a_counter) {
  using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
  int *d = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) { Counter(d[i]) += 1; });
  auto add = [=, plain = bug](Id i) { plain ? d[i] += 1 : Counter(d[i]) += 1; };
  q.parallel_for(ALL, add); // data-race
  check_and_free(q, d, 2);
}

struct Views {
  char tag;
  const int *in;
  short width;
  int *outs[2];
  int *unused;
};

[[gnu::noinline]] void put(const Views &views, int which, size_t i) {
  views.outs[which][i] = views.in[i];
}

CASE(pointers_in_a_struct) {
  int *a = filled(q, 0), *b = filled(q, 0), *in = filled(q, 3), *gone = filled(q, 0);
  sycl::free(gone, q);
  const Views views{'x', in, 4, {a, b}, gone};
  Host h(N);
  q.parallel_for(ALL, [=, which = int(bug)](Id i) { put(views, which, i); });
  q.memcpy(h.data(), b, BYTES); // data-race
  check_and_free(q, a, 3);
  sycl::free(b, q);
  sycl::free(in, q);
}

CASE(freed_pointer_in_a_struct) {
  const Views views{'x', filled(q, 3), 4, {filled(q, 0), nullptr}, nullptr};
  if (bug)
    sycl::free((void *)views.in, q);
  q.parallel_for(ALL, [=](Id i) { put(views, 0, i); }).wait(); // usm-use-after-free
  if (!bug)
    sycl::free((void *)views.in, q);
  check_and_free(q, views.outs[0], 3);
}

CASE(group_copy) {
  int *d = filled(q, 1), *out = filled(q, 0);
  using sycl::access::address_space, sycl::access::decorated;
  sycl::event copied = q.submit([&](sycl::handler &cgh) {
    sycl::local_accessor<int> tile{N, cgh};
    cgh.parallel_for(sycl::nd_range<1>{16, 16}, [=](sycl::nd_item<1> item) {
      auto local = tile.get_multi_ptr<decorated::yes>();
      auto global = [](int *p) {
        return sycl::address_space_cast<address_space::global_space, decorated::yes>(p);
      };
      item.async_work_group_copy(local, global(d), N).wait();
      item.async_work_group_copy(global(out), local, N).wait();
    });
  });
  Host h(N), other(N);
  q.memcpy(other.data(), d, BYTES);
  q.memcpy(h.data(), out, BYTES, only_if_ok(copied)); // possible-race
  check_and_free(q, out, 1);
  sycl::free(d, q);
}

CASE(graph_nodes_without_an_edge) {
  int *d = filled(q, 0);
  ext::command_graph graph{q.get_context(), q.get_device()};
  auto first = graph.add([&](sycl::handler &cgh) { cgh.parallel_for(ALL, [=](Id i) { d[i] = 1; }); });
  auto then = graph.add([&](sycl::handler &cgh) { cgh.parallel_for(ALL, [=](Id i) { d[i] = 2; }); });
  if (!bug)
    graph.make_edge(first, then);
  auto executable = graph.finalize(); // data-race
  q.ext_oneapi_graph(executable);
  check_and_free(q, d, 2);
}

CASE(graph_outlives_its_memory) {
  int *d = filled(q, 0);
  ext::command_graph graph{q.get_context(), q.get_device()};
  graph.add([&](sycl::handler &cgh) { cgh.parallel_for(ALL, [=](Id i) { d[i] = 1; }); });
  auto executable = graph.finalize();
  if (bug)
    sycl::free(d, q);
  q.ext_oneapi_graph(executable).wait(); // replay-after-free
  if (!bug)
    check_and_free(q, d, 1);
}

CASE(temporary_vector) {
  int *d = filled(q, 0);
  Host kept(N, 5);
  q.memcpy(d, bug ? Host(N, 5).data() : kept.data(), BYTES); // host-memory-changed
  check_and_free(q, d, 5);
}

CASE(kernel_fills_the_pinned_source) {
  sycl::queue ordered = in_order(q);
  int *pinned = sycl::malloc_host<int>(N, q), *d = filled(q, 0);
  std::fill_n(pinned, N, 0);
  ordered.parallel_for(ALL, [=](Id i) { pinned[i] = 8; });
  ordered.memcpy(d, pinned, BYTES);
  ordered.wait();
  check_and_free(q, d, 8);
  sycl::free(pinned, q);
}
