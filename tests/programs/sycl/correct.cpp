#include "harness.hpp"

// The shared input is deliberately not declared const.
CASE(two_readers) {
  int *in = filled(q, 3), *a = filled(q, 0), *b = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) { a[i] = in[i] + 1; });
  q.parallel_for(ALL, [=](Id i) { b[i] = in[i] * 2; });
  check_and_free(q, a, 4);
  check_and_free(q, b, 6);
  sycl::free(in, q);
}

CASE(kernel_halves) {
  int *d = filled(q, 0);
  for (int *half : {d, d + N / 2})
    q.parallel_for(sycl::range<1>{N / 2}, [=](Id i) { half[i] += 5; });
  check_and_free(q, d, 5);
}

CASE(host_task) {
  int *d = filled(q, 1);
  Host h(N);
  sycl::event download = q.memcpy(h.data(), d, BYTES);
  sycl::event task = q.submit([&](sycl::handler &cgh) {
    cgh.depends_on(download);
    cgh.host_task([&h] {
      for (int &x : h)
        x += 1;
    });
  });
  sycl::event upload = q.memcpy(d, h.data(), BYTES, task);
  q.parallel_for(ALL, upload, [=](Id i) { d[i] *= 3; });
  check_and_free(q, d, 6);
}

// The runtime derives every edge from the accessors.
CASE(accessors) {
  sycl::queue other{q.get_context(), q.get_device()};
  Host x(N, 1), y(N, 0);
  {
    sycl::buffer<int> bx{x.data(), ALL}, by{y.data(), ALL};
    q.submit([&](sycl::handler &cgh) {
      sycl::accessor a{bx, cgh, sycl::read_write};
      cgh.parallel_for(ALL, [=](Id i) { a[i] += 1; });
    });
    {
      sycl::host_accessor a{bx};
      for (int &v : a)
        v += 1;
    }
    other.submit([&](sycl::handler &cgh) {
      sycl::accessor in{bx, cgh, sycl::read_only};
      sycl::accessor out{by, cgh, sycl::write_only, sycl::no_init};
      cgh.parallel_for(ALL, [=](Id i) { out[i] = 2 * in[i]; });
    });
    q.submit([&](sycl::handler &cgh) {
      cgh.fill(sycl::accessor{bx, cgh, sycl::write_only}, 8);
    });
  }
  expect_all(x, 8);
  expect_all(y, 6);
}

// Reductions allocate, fill and free scratch memory behind the user's back.
CASE(reduction) {
  int *in = filled(q, 2), *sum = sycl::malloc_shared<int>(1, q);
  *sum = 0;
  sycl::event last;
  for (int round = 0; round < 3; ++round)
    last = q.parallel_for(ALL, last, sycl::reduction(sum, sycl::plus<int>()),
                          [=](Id i, auto &total) { total += in[i]; });
  last.wait();
  expect(*sum == 3 * 2 * N);
  sycl::free(sum, q);
  sycl::free(in, q);
}

// An empty copy touches nothing, yet still passes its dependencies on.
CASE(zero_size) {
  int *d = filled(q, 0);
  Host h(N);
  sycl::event write = q.fill(d, 4, N);
  q.memset(d, 0, 0);
  sycl::event empty = q.memcpy(d, h.data(), 0, write);
  q.memcpy(h.data(), d, BYTES, empty);
  q.wait();
  expect_all(h, 4);
  sycl::free(d, q);
}

CASE(end_pointer) {
  int *begin = filled(q, 0), *end = begin + N;
  q.single_task([=] {
    for (int *p = begin; p != end; ++p)
      *p = 1;
  });
  check_and_free(q, begin, 1);
}

// The upload's source changes while it is pending, but by an earlier command.
CASE(round_trip) {
  sycl::queue ordered = in_order(q);
  int *from = filled(q, 7), *to = filled(q, 0);
  Host h(N, 0);
  ordered.memcpy(h.data(), from, BYTES);
  ordered.memcpy(to, h.data(), BYTES);
  ordered.wait();
  check_and_free(q, to, 7);
  sycl::free(from, q);
}
