// An allocator that cuts pieces from one block, and announces them.
#include "../../../urtrace/urtrace.h"
#include "harness.hpp"

struct Arena {
  sycl::queue q;
  int *block = sycl::malloc_device<int>(4 * N, q);

  explicit Arena(sycl::queue &given) : q(given) { q.memset(block, 0, 4 * BYTES).wait(); }
  ~Arena() { q.wait(), sycl::free(block, q); }
  int *take(size_t place) {
    URTRACE_PIECE_ALLOC(block + place * N, BYTES);
    return block + place * N;
  }
  void give_back(int *piece) { URTRACE_PIECE_FREE(piece); }
};

CASE(copy_past_a_piece) {
  Arena arena{q};
  int *first = arena.take(0);
  arena.take(1);
  q.memset(first, 0, BYTES + bug); // usm-out-of-bounds
}

CASE(kernel_past_a_piece) {
  Arena arena{q};
  int *first = arena.take(0);
  arena.take(1);
  q.parallel_for(N + bug, [=](Id i) { first[i] = 1; }); // kernel-out-of-bounds
}

CASE(kernel_on_a_freed_piece) {
  Arena arena{q};
  int *piece = arena.take(1);
  if (bug)
    arena.give_back(piece);
  q.parallel_for(ALL, [=](Id i) { piece[i] = 1; }); // usm-use-after-free
}

// The kernel's addresses depend on data, and so only the piece's bounds show the race.
CASE(piece_reused_by_another_queue) {
  Arena arena{q};
  sycl::queue owner = in_order(q), other = bug ? in_order(q) : owner;
  int *piece = arena.take(1), *index = arena.take(2);
  owner.parallel_for(1, [=](Id i) { piece[index[i]] = 1; });
  arena.give_back(piece);
  other.memset(arena.take(1), 0, BYTES); // possible-race
  owner.wait(), other.wait();
}

CASE(gather_in_a_piece) {
  Arena arena{q};
  int *piece = arena.take(0), *index = arena.take(3);
  arena.take(1);
  q.fill(index, int(N) - !bug, N).wait();
  q.parallel_for(ALL, [=](Id i) { index[i] = piece[index[i]]; }); // an overrun which only deep sees
}

CASE(allocator_uses_its_whole_block) {
  Arena arena{q};
  int *first = arena.take(0), *second = arena.take(1), *block = arena.block;
  arena.give_back(second);
  int *end = first + N;
  q.parallel_for(ALL, [=](Id i) { end[-1 - long(i)] = 1; }).wait();
  q.memset(block, 0, 4 * BYTES).wait();
  q.parallel_for(4 * N, [=](Id i) { block[i] = 1; }).wait();
  q.memset(block + 2 * N, 0, 2 * BYTES).wait(); // which is no piece
}
