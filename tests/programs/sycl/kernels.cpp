// What the kernel reader must follow: loops, many stores, exchanged pointers and constants.
#include "harness.hpp"

using Item = sycl::nd_item<1>;
const sycl::nd_range<1> GROUPS{N, 64};

// Loop counts come from here, so that the compiler cannot unroll the loops.
volatile int three = 3;

int *zeroed(sycl::queue &q, size_t count) {
  int *p = sycl::malloc_device<int>(count, q);
  q.fill(p, 0, count).wait();
  return p;
}

template <class... T> void drop(sycl::queue &q, T *...p) {
  q.wait();
  (sycl::free(p, q), ...);
}

sycl::event rotate(sycl::queue &q, int *a, int *b, int *c, int passes) {
  return q.parallel_for(ALL, [=](Id i) {
    int *now = a, *next = b, *last = c;
    for (int pass = 1; pass <= passes; pass++) {
      now[i] = pass;
      int *done = now;
      now = next, next = last, last = done;
    }
  });
}

CASE(pointer_of_a_later_pass) {
  int *a = filled(q, 0), *b = filled(q, 0), *c = filled(q, 0), one;
  rotate(q, a, b, c, three - 1 + bug);
  q.memcpy(&one, c + 77, sizeof one); // data-race
  drop(q, a, b, c);
}

CASE(freed_pointer_of_a_later_pass) {
  int *a = filled(q, 0), *b = filled(q, 0), *c = filled(q, 0);
  sycl::free(c, q);
  rotate(q, a, b, c, three - 1 + bug); // usm-use-after-free
  drop(q, a, b);
}

CASE(pointers_by_loop_counter) {
  struct {
    int *rows[12];
  } table;
  for (int *&row : table.rows)
    row = filled(q, 0);
  int count = 4 * three - 1 + bug, one;
  q.parallel_for(ALL, [=](Id i) {
    for (int row = 0; row < count; row++)
      table.rows[row][i] = row;
  });
  q.memcpy(&one, table.rows[11] + 77, sizeof one); // data-race
  for (int *row : table.rows)
    drop(q, row);
}

CASE(bytes_of_a_later_pass) {
  int rows = 100 * three, *d = zeroed(q, (rows + 1) * N), one;
  q.parallel_for(ALL, [=](Id i) {
    for (int row = 0; row < rows; row++)
      d[row * N + i] = row;
  });
  q.memcpy(&one, d + (bug ? 211 : rows) * N + 77, sizeof one); // data-race
  drop(q, d);
}

CASE(store_in_one_pass) {
  int *d = filled(q, 0), *log = filled(q, 0), passes = 1000 * three, one;
  q.parallel_for(ALL, [=, when = passes - 7 * bug](Id i) {
    for (int pass = 0; pass < passes; pass++) {
      d[i] = d[i] * 3 % 7 + pass;
      if (pass == when)
        log[i] = d[i];
    }
  });
  q.memcpy(&one, log + 77, sizeof one); // data-race
  drop(q, d, log);
}

CASE(grid_stride_loop) {
  size_t n = 20 * N + three;
  int *d = zeroed(q, n + 1), one;
  q.parallel_for(GROUPS, [=](Item it) {
    size_t first = it.get_group(0) * it.get_local_range(0) + it.get_local_id(0);
    for (size_t i = first; i < n; i += it.get_global_range(0))
      d[i] = 1;
  });
  q.memcpy(&one, d + n - bug, sizeof one); // data-race
  drop(q, d);
}

CASE(gather_behind_a_grid_stride_loop) {
  size_t n = 20 * N + three;
  int *d = zeroed(q, n), *indexes = filled(q, 9);
  sycl::event made = q.parallel_for(GROUPS, [=](Item it) {
    for (size_t i = it.get_global_id(0); i < n; i += it.get_global_range(0))
      d[i] = 1;
  });
  auto gather = [=](Id i) { indexes[i] = d[indexes[i]]; };
  q.parallel_for(ALL, only_if_ok(made), gather); // possible-race
  drop(q, d, indexes);
}

CASE(tile_by_nested_loops) {
  int *d = filled(q, 0), side = 3 * three, one;
  q.single_task([=] {
    for (int row = 0; row < side; row++)
      for (int column = 0; column < side; column++)
        d[row * 32 + column] = row;
  });
  q.memcpy(&one, d + 5 * 32 + side - bug, sizeof one); // data-race
  drop(q, d);
}

CASE(chunks_by_moving_pointer) {
  int chunk = 5 * three, *d = filled(q, 0), one;
  q.parallel_for(sycl::range<1>{16}, [=](Id i) {
    for (int *p = d + i * chunk, *end = p + chunk; p != end; p++)
      *p = i;
  });
  q.memcpy(&one, d + (bug ? 100 : 16 * chunk), sizeof one); // data-race
  drop(q, d);
}

CASE(store_after_a_loop) {
  int *d = filled(q, 0), n = 100 * three, one;
  q.single_task([=] {
    int size = 1;
    while (size < n)
      size *= 2;
    d[size] = 1;
  });
  q.memcpy(&one, d + (bug ? 512 : 2), sizeof one); // data-race
  drop(q, d);
}

// SYCL rounds this range up, and wraps the kernel in a loop.
CASE(rounded_range) {
  size_t n = 4 * N + three;
  int *d = zeroed(q, n + 1), one;
  q.parallel_for(sycl::range<1>{n}, [=](Id i) { d[i] = 1; });
  q.memcpy(&one, d + (bug ? 777 : n), sizeof one); // data-race
  drop(q, d);
}

CASE(last_of_many_stores) {
  int *d = zeroed(q, 42 * N), one;
#define FOUR(k) d[(k) * N + i] = d[(k + 1) * N + i] = d[(k + 2) * N + i] = d[(k + 3) * N + i] = k;
#define TWENTY(k) FOUR(k) FOUR(k + 4) FOUR(k + 8) FOUR(k + 12) FOUR(k + 16)
  q.parallel_for(ALL, [=](Id i) { TWENTY(0) TWENTY(20) d[40 * N + i] = 1; });
  q.memcpy(&one, d + (41 - bug) * N + 77, sizeof one); // data-race
  drop(q, d);
}

CASE(broadcast_pointer) {
  int *d = filled(q, 0);
  Host h(N);
  sycl::event e = q.parallel_for(GROUPS, [=](Item it) {
    int *row = sycl::group_broadcast(it.get_group(), d + it.get_global_id(0));
    row[it.get_local_id(0)] = 1;
  });
  q.memcpy(h.data(), d, BYTES, only_if_ok(e)); // possible-race
  drop(q, d);
}

CASE(shuffled_pointer) {
  int *d = filled(q, 0);
  sycl::event e = q.parallel_for(GROUPS, [=](Item it) {
    *sycl::permute_group_by_xor(it.get_sub_group(), d + it.get_global_id(0), 1) = 1;
  });
  if (!bug)
    e.wait();
  sycl::free(d, q); // free-while-in-use
}

// The kernel only leaves addresses for a later one.
CASE(table_of_pointers_beside_a_fill) {
  int *d = filled(q, 0), **table = sycl::malloc_device<int *>(N, q);
  q.parallel_for(ALL, [=](Id i) { table[i] = d + i; });
  q.fill(d, 1, N);
  drop(q, d, table);
}

CASE(pointer_from_a_table) {
  int *d = filled(q, 0), **table = sycl::malloc_device<int *>(1, q);
  q.memcpy(table, &d, sizeof d).wait();
  q.parallel_for(ALL, [=](Id i) { table[0][i] = 1; });
  check_and_free(q, d, 1);
  drop(q, table);
}

constexpr sycl::specialization_id<bool> writes_back{true};

void add_one(sycl::handler &cgh, int *in, int *out) {
  cgh.parallel_for<class AddOne>(ALL, [=](Id i, sycl::kernel_handler kh) {
    out[i] = in[i] + 1;
    if (kh.get_specialization_constant<writes_back>())
      in[i] = 0;
  });
}

CASE(constant_left_on) {
  int *in = filled(q, 1), *out = filled(q, 0);
  Host h(N);
  q.submit([&](sycl::handler &cgh) {
    if (!bug)
      cgh.set_specialization_constant<writes_back>(false);
    add_one(cgh, in, out);
  });
  q.memcpy(h.data(), in, BYTES); // data-race
  drop(q, in, out);
}

CASE(constant_through_a_link) {
  int *in = filled(q, 1), *out = filled(q, 0);
  Host h(N);
  auto source = sycl::get_kernel_bundle<sycl::bundle_state::input>(
      q.get_context(), {sycl::get_kernel_id<class AddOne>()});
  source.set_specialization_constant<writes_back>(bug);
  auto linked = sycl::link(sycl::compile(source));
  q.submit([&](sycl::handler &cgh) {
    cgh.use_kernel_bundle(linked);
    add_one(cgh, in, out);
  });
  q.memcpy(h.data(), in, BYTES); // data-race
  drop(q, in, out);
}

struct Options {
  float scale;
  int rows;
};
constexpr sycl::specialization_id<Options> options{Options{1, 1}};

CASE(constant_in_a_struct) {
  int *d = zeroed(q, 3 * N), one;
  q.submit([&](sycl::handler &cgh) {
    cgh.set_specialization_constant<options>({2, 2 + bug});
    cgh.parallel_for(ALL, [=](Id i, sycl::kernel_handler kh) {
      const Options given = kh.get_specialization_constant<options>();
      for (int row = 0; row < given.rows; row++)
        d[row * N + i] = given.scale;
    });
  });
  q.memcpy(&one, d + 2 * N + 77, sizeof one); // data-race
  drop(q, d);
}

CASE(required_group_transposed) {
  int *d = filled(q, 0);
  auto mark = [=](sycl::nd_item<2> it) [[sycl::reqd_work_group_size(1, 64)]] {
    d[it.get_global_linear_id()] = 1;
  };
  const sycl::nd_range<2> tall{{N / 2, 2}, {64, 1}}, wide{{2, N / 2}, {1, 64}};
  TRY(q.parallel_for(bug ? tall : wide, mark)); // invalid-work-size
  check_and_free(q, d, 1);
}

CASE(required_group_left_to_the_runtime) {
  int *d = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) [[sycl::reqd_work_group_size(64)]] { d[i] = 1; });
  check_and_free(q, d, 1);
}
