// Overruns that only a GPU's own checks can see, since data decide the addresses. Each variant also
// checks that the wrong access was skipped, and that the device lives.
#include "../../../urtrace/urtrace.h"
#include "../sycl/harness.hpp"

using Item = sycl::nd_item<1>;
using Atomic = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
constexpr size_t GROUP = 64, VICTIM = 77;
const sycl::nd_range<1> GROUPS{N, GROUP};

template <class T> static T *on_device(sycl::queue &q, const std::vector<T> &values) {
  T *p = sycl::malloc_device<T>(values.size(), q);
  q.copy(values.data(), p, values.size()).wait();
  return p;
}

// Each index is its own position, but for the victim's in the bug variant.
static long *indexes(sycl::queue &q, long wrong) {
  std::vector<long> values(N);
  for (size_t i = 0; i < N; i++)
    values[i] = bug && i == VICTIM ? wrong : i;
  return on_device(q, values);
}

// All of `out` is to be `value`. In the bug variant, the victim's element is to be `instead`.
template <class... T>
static void conclude(sycl::queue &q, int *out, int value, int instead, T *...others) {
  Host h(N);
  q.wait();
  q.copy(out, h.data(), N).wait();
  expect(h[VICTIM] == (bug ? instead : value));
  h[VICTIM] = value;
  expect_all(h, value);
  (sycl::free(out, q), ..., sycl::free(others, q));
  std::puts(failed ? "wrong" : "right");
}

// The victim reads through `odd`, and all others through `usual`.
static void read_through(sycl::queue &q, int *out, int *usual, int *odd) {
  std::vector<int *> pointers(N, usual);
  pointers[VICTIM] = odd;
  int **table = on_device(q, pointers);
  q.parallel_for(ALL, [=](Id i) { out[i] = table[i][i]; }).wait(); // it reads through the table
  sycl::free(table, q);
}

CASE(gather_past_the_end) {
  int *in = filled(q, 3), *out = filled(q, 1);
  long *at = indexes(q, N);
  q.parallel_for(ALL, [=](Id i) { out[i] = in[at[i]]; }); // kernel-out-of-bounds
  conclude(q, out, 3, 0, in, at);
}

CASE(scatter_into_a_neighbour) {
  int *own = filled(q, 0), *neighbour = filled(q, 1);
  long *at = indexes(q, neighbour - own + VICTIM);
  q.parallel_for(ALL, [=](Id i) { own[at[i]] = 2; }); // kernel-out-of-bounds
  conclude(q, neighbour, 1, 1, own, at);
}

CASE(atomic_before_the_start) {
  int *before = filled(q, 0), *counts = filled(q, 0);
  long *at = indexes(q, -1);
  q.parallel_for(ALL, [=](Id i) { Atomic{counts[at[i]]} += 1; }); // kernel-out-of-bounds
  conclude(q, counts, 1, 0, before, at);
}

CASE(second_half_runs_over) {
  int *in = on_device(q, Host(2 * N, 3)), *next = on_device(q, Host(2 * N, 4)), *out = filled(q, 1);
  long *at = indexes(q, N);
  q.parallel_for(ALL, [=, half = in + N](Id i) { out[i] = half[at[i]]; }); // kernel-out-of-bounds
  conclude(q, out, 3, 0, in, next, at);
}

CASE(one_tile_runs_into_the_next) {
  int *out = filled(q, 0);
  long *at = indexes(q, 2 * GROUP);
  q.submit([&](sycl::handler &h) {
    sycl::local_accessor<int> first(GROUP, h), second(GROUP, h);
    h.parallel_for(GROUPS, [=](Item it) {
      const size_t i = it.get_global_id(0), lane = it.get_local_id(0);
      first[lane] = 0, second[lane] = 1;
      sycl::group_barrier(it.get_group());
      first[at[i] - (i - lane)] = 4; // kernel-out-of-bounds
      sycl::group_barrier(it.get_group());
      out[i] = first[lane] + second[lane];
    });
  });
  conclude(q, out, 5, 1, at);
}

CASE(buffer_is_read_in_a_loop) {
  int *out = filled(q, 0);
  long *at = indexes(q, N);
  Host values(N, 2);
  sycl::buffer buffer(values);
  q.submit([&](sycl::handler &h) {
    sycl::accessor in(buffer, h, sycl::read_only);
    h.parallel_for(ALL, [=](Id i) {
      for (long pass = 0; pass < at[3]; pass++)
        out[i] += in[pass == 1 ? at[i] : pass]; // kernel-out-of-bounds
    });
  });
  conclude(q, out, 6, 4, at);
}

CASE(piece_runs_into_the_next) {
  int *block = on_device(q, Host(2 * N, 3)), *out = filled(q, 0);
  long *at = indexes(q, N);
  URTRACE_PIECE_ALLOC(block, BYTES);
  URTRACE_PIECE_ALLOC(block + N, BYTES);
  q.parallel_for(ALL, [=](Id i) { out[i] = block[at[i]]; }); // kernel-out-of-bounds
  conclude(q, out, 3, 3, block, at);
}

// The tests know the rules of the next five, whose line is in `read_through`.
CASE(stored_pointer_is_freed) {
  int *in = filled(q, 3), *other = filled(q, 3), *out = filled(q, 1);
  sycl::free(bug ? other : nullptr, q);
  read_through(q, out, in, other);
  conclude(q, out, 3, 0, in, bug ? nullptr : other);
}

CASE(stored_piece_is_freed) {
  int *block = on_device(q, Host(2 * N, 3)), *out = filled(q, 1);
  URTRACE_PIECE_ALLOC(block + N, BYTES);
  URTRACE_PIECE_FREE(bug ? block + N : nullptr);
  read_through(q, out, block, block + N);
  conclude(q, out, 3, 3, block);
}

CASE(stored_pointer_is_null) {
  int *in = filled(q, 3), *out = filled(q, 1);
  read_through(q, out, in, bug ? nullptr : in);
  conclude(q, out, 3, 0, in);
}

CASE(stored_pointer_is_wild) {
  int *in = filled(q, 3), *out = filled(q, 1);
  read_through(q, out, in, bug ? reinterpret_cast<int *>(0x1234'5678'9000) : in);
  conclude(q, out, 3, 0, in);
}

CASE(stored_pointer_is_the_hosts) {
  int *in = filled(q, 3), *out = filled(q, 1);
  Host plain(N, 0);
  read_through(q, out, in, bug ? plain.data() : in);
  conclude(q, out, 3, 0, in);
}

// Each pointer lies outside the memory that it is used for, or is one of two.
CASE(pointers_lie_elsewhere) {
  int *a = filled(q, 1), *b = filled(q, 2), *out = filled(q, 0);
  long *at = indexes(q, 0);
  const long apart = b - a - 8;
  q.parallel_for(ALL, [=, from_one = a - 1, end = a + N, inside_a = a + 8](Id i) {
    const int *either = at[i] % 2 ? a : b;
    out[i] = from_one[at[i] + 1] + end[at[i] - long(N)] + inside_a[apart + at[i]];
    out[i] += either[i] + at[i] % 2;
  });
  conclude(q, out, 6, 6, a, b, at);
}

// The launch's table of addresses is older than the memory, if the device is late.
CASE(memory_is_newer_than_the_launch) {
  int *out = filled(q, 0), *old = filled(q, 3);
  int **table = sycl::malloc_host<int *>(1, q);
  sycl::queue ordered = in_order(q), other = in_order(q);
  __atomic_store_n(table, old, __ATOMIC_RELEASE);
  ordered.parallel_for(ALL, [=](Id i) { out[i] = (*table)[i]; });
  int *newer = sycl::malloc_host<int>(64 << 20, other);
  std::fill_n(newer, N, 3);
  __atomic_store_n(table, newer, __ATOMIC_RELEASE);
  ordered.wait();
  conclude(q, out, 3, 3, old, newer, table);
}

struct Node {
  Node *next;
  char bytes[3];
};

CASE(list_with_bytes_at_its_ends) {
  int *out = filled(q, 0);
  Node *last = on_device(q, std::vector<Node>{{nullptr, {1, 2, 3}}});
  Node *first = on_device(q, std::vector<Node>{{last, {4, 5, 6}}});
  q.parallel_for(GROUPS, [=](Item it) {
    int sum = 0;
    for (const Node *each = first; each; each = each->next)
      sum += each->bytes[it.get_group(0) < N ? 2 : 0];
    out[it.get_global_id(0)] = sycl::reduce_over_group(it.get_group(), sum, sycl::plus<>{});
  });
  conclude(q, out, 9 * GROUP, 9 * GROUP, first, last);
}
