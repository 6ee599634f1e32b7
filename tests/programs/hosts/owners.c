/* Each case keeps one allocation until the exit, in its own way. The bug variant loses another. */
#include "../opencl/harness.h"

#include <sys/mman.h>
#include <sys/resource.h>

void **volatile root;

static void *kept_memory(void) {
  if (bug)
    clSVMAlloc(context, CL_MEM_READ_WRITE, 200, 0);
  return clSVMAlloc(context, CL_MEM_READ_WRITE, 100, 0);
}

static void link_before(size_t size) {
  void **node = calloc(1, size);
  *node = root, root = node;
}

CASE(in_a_large_block) {
  root = calloc(1 << 17, sizeof *root);
  root[100000] = kept_memory();
}

/* This is a large block as glibc 2.43 lays it out. */
CASE(in_a_block_of_a_newer_glibc) {
  enum { BYTES = 1 << 20, HEADER = 16, IS_MAPPED = 2 };
  size_t *header = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  header[1] = (BYTES - HEADER) | IS_MAPPED;
  root = (void **)(header + 2);
  root[100000] = kept_memory();
}

CASE(down_a_long_list) {
  root = kept_memory();
  for (int i = 0; i < 100000; i++)
    link_before(i % 2 ? 40 : 100);
}

CASE(from_a_pointer_to_malloc) {
  void *(*volatile allocate)(size_t) = malloc;
  root = allocate(sizeof *root);
  root[0] = kept_memory();
}

CASE(behind_an_arrays_length) {
  root = (void **)calloc(9, sizeof *root) + 1;
  root[7] = kept_memory();
}

CASE(with_little_address_space_left) {
  root = kept_memory();
  link_before(40);
  unsigned long pages;
  EXPECT(fscanf(fopen("/proc/self/statm", "r"), "%lu", &pages) == 1);
  setrlimit(RLIMIT_AS, &(struct rlimit){pages * 4096 + (50 << 20), RLIM_INFINITY});
}

/* ---- The search cannot be sure of these ---- */

CASE(behind_many_kinds_of_block) {
  root = kept_memory();
  for (int i = 1; i < 10; i++)
    link_before(i * 32);
}

CASE(in_a_pool_of_its_own) {
  root = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  root[3] = kept_memory();
}

CASE(with_no_address_space_left) {
  root = kept_memory();
  setrlimit(RLIMIT_AS, &(struct rlimit){0, RLIM_INFINITY});
}
