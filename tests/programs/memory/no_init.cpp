// What an accessor with no_init discards, and what it keeps.
#include "../sycl/harness.hpp"

using sycl::no_init;
using Buffer = sycl::buffer<int>;

static sycl::property_list discarding_if(bool discards) {
  return discards ? sycl::property_list{no_init} : sycl::property_list{};
}

static void set_first(sycl::queue &q, Buffer &b, size_t count, bool discards) {
  q.submit([&](sycl::handler &h) {
    sycl::accessor a(b, h, sycl::write_only, discarding_if(discards));
    h.parallel_for(sycl::nd_range<1>(count, 64), [=](auto it) { a[it.get_global_id()] = 7; });
  });
}

static void add_one(sycl::queue &q, Buffer &b, bool discards = false) {
  q.submit([&](sycl::handler &h) {
    sycl::accessor a(b, h, sycl::read_write, discarding_if(discards));
    h.parallel_for(b.get_range(), [=](Id i) { a[i] += 1; }); // the sum
  });
}

CASE(host_data_is_discarded) {
  Host data(N, 7);
  {
    Buffer b(data);
    add_one(q, b, bug); // unwritten-value
  }
  expect_all(data, 8);
}

CASE(result_of_a_kernel_is_discarded) {
  Buffer b(N);
  set_first(q, b, N, true);
  add_one(q, b, bug); // unwritten-value
  add_one(q, b);
  expect(sycl::host_accessor(b)[N - 1] == 9);
}

CASE(later_kernel_needs_what_was_not_written) {
  Host data(N, 7);
  {
    Buffer b(data);
    set_first(q, b, N / 2, bug);
    add_one(q, b); // unwritten-value
  }
  expect_all(data, 8);
}

CASE(kernel_waits_for_a_host_task) {
  Host data(N);
  {
    Buffer b(data);
    q.submit([&](sycl::handler &h) {
      sycl::accessor a(b, h, sycl::write_only_host_task, no_init);
      h.host_task([=] { std::fill(a.begin(), a.end(), 7); });
    });
    q.submit([&](sycl::handler &h) {
      sycl::accessor a(b, h, sycl::read_write, discarding_if(bug));
      h.parallel_for(ALL, [=](Id i) { a[i] += 1; }); // unwritten-value
    });
  }
  expect_all(data, 8);
}

CASE(sub_buffer_is_discarded_alone) {
  Host data(N, 7);
  {
    Buffer b(data), part(b, N / 4, N / 2);
    set_first(q, part, bug ? N / 4 : N / 2, true);
    add_one(q, b); // unwritten-value
  }
  expect_all(data, 8);
}

CASE(range_is_discarded_alone) {
  Host data(N, 7);
  {
    Buffer b(data);
    auto box = b.reinterpret<int, 3>({4, 8, N / 32});
    q.submit([&](sycl::handler &h) {
      sycl::accessor a(box, h, sycl::range<3>(2, 3, 9), sycl::id<3>(1, 4, 5), sycl::write_only,
                       no_init);
      h.parallel_for(sycl::range<3>(2, 3 - bug, 9), [=](sycl::id<3> i) { a[i] = 7; });
    });
    add_one(q, b); // unwritten-value
  }
  expect_all(data, 8);
}

CASE(other_accessor_keeps_the_contents) {
  Host data(N, 7);
  {
    Buffer b(data);
    q.submit([&](sycl::handler &h) {
      sycl::accessor to(b, h, sycl::write_only, no_init);
      sycl::accessor from(b, h, sycl::read_only);
      h.parallel_for(ALL, [=](Id i) { to[i] = from[i] + 1; });
    });
  }
  expect_all(data, 8);
}

CASE(host_accessor_keeps_what_is_outside_its_range) {
  Host data(N, 7);
  {
    Buffer b(data), own(N);
    set_first(q, own, N, true);
    for (Buffer each : {b, own}) {
      add_one(q, each);
      sycl::host_accessor(each, sycl::range<1>(1), Id(5), sycl::write_only, no_init)[0] = 8;
      add_one(q, each);
    }
  }
  expect_all(data, 9);
}

CASE(const_data_stays_as_it_is) {
  alignas(4096) static const int data[N] = {3};
  Buffer b(data, ALL);
  q.submit([&](sycl::handler &h) {
    sycl::accessor a(b, h, sycl::read_only);
    h.single_task([=] { (void)a[0]; });
  });
  q.submit([&](sycl::handler &h) {
    sycl::accessor a(b, h, sycl::write_only, no_init);
    h.parallel_for(ALL, [=, writes = bug](Id i) { writes ? a[i] = 7 : 0; });
  });
  q.wait();
  expect(*(const volatile int *)&data[N - 1] == 0);
}
