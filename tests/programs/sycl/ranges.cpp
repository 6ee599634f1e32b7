// Launches whose code and range alone show where they read and write.
#include "harness.hpp"

using Item = sycl::nd_item<1>;
const sycl::nd_range<1> GROUPS{N, 64};

CASE(guard_lets_one_more_through) {
  const size_t count = N - 30, limit = count + bug;
  int *d = sycl::malloc_device<int>(count, q);
  q.parallel_for(GROUPS, [=](Item it) {
     if (size_t i = it.get_global_id(0); i < limit)
       d[i] = 1; // kernel-out-of-bounds
   }).wait();
  sycl::free(d, q);
}

CASE(left_neighbour_of_the_first) {
  int *in = filled(q, 1), *out = filled(q, 1);
  const int first = !bug;
  q.parallel_for(ALL, [=](Id id) {
    if (int i = id; i >= first)
      out[i] = in[i - 1]; // kernel-out-of-bounds
  });
  check_and_free(q, out, 1);
  sycl::free(in, q);
}

int corner(const int *image, size_t row, size_t column, size_t width) {
  return image[row * width + column]; // kernel-out-of-bounds
}

CASE(rows_and_columns_swapped) {
  int *in = filled(q, 3), *out = filled(q, 0);
  const size_t width = bug ? 64 : 16;
  q.parallel_for(sycl::range<2>{64, 16}, [=](sycl::item<2> at) {
    out[at.get_linear_id()] = corner(in, at[0], at[1], width);
  });
  check_and_free(q, out, 3);
  sycl::free(in, q);
}

CASE(loop_runs_past_a_buffer) {
  int *out = filled(q, 0);
  Host h(N, 1);
  sycl::buffer buffer(h);
  const int terms = N + bug;
  q.submit([&](sycl::handler &group) {
    sycl::accessor in(buffer, group, sycl::read_only);
    group.parallel_for(ALL, [=](Id i) {
      int sum = 0;
      for (int k = 0; k < terms; k++)
        sum += in[k]; // kernel-out-of-bounds
      out[i] = sum;
    });
  });
  check_and_free(q, out, N);
}

CASE(vector_data_is_captured) {
  Host h(N, 2);
  int *d = filled(q, 2), *out = filled(q, 0);
  const int *in = bug ? h.data() : d;
  q.parallel_for(ALL, [=](Id i) {
    out[i] = in[i]; // unreachable-memory
  });
  check_and_free(q, out, 2);
  sycl::free(d, q);
}

CASE(data_guards_the_edge) {
  int *has_next = filled(q, 0), *d = filled(q, 5), *out = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) { out[i] = has_next[i] ? d[i + 1] : d[i]; });
  check_and_free(q, out, 5);
  sycl::free(has_next, q), sycl::free(d, q);
}

CASE(pointers_lie_outside_their_memory) {
  int *other = filled(q, 9), *d = filled(q, 0), *index = filled(q, 1);
  for (long base : {1L, 700L, 5000L}) {
    int *shifted = d - base;
    q.parallel_for(ALL, [=](Id i) { shifted[i + base] += 1; }).wait();
  }
  int *from_one = other - 1;
  q.parallel_for(ALL, [=](Id i) { d[i] += from_one[index[i]]; });
  check_and_free(q, d, 12);
  sycl::free(other, q), sycl::free(index, q);
}

CASE(system_memory_was_asked_for) {
  Host h(N, 1);
  if (int *p = h.data(); q.get_device().has(sycl::aspect::usm_system_allocations))
    q.parallel_for(ALL, [=](Id i) { p[i] = 1; }).wait();
}
