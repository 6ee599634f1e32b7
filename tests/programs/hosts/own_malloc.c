/* An allocator with no more functions than glibc's manual asks for. It never reuses a block. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

void *memalign(size_t alignment, size_t size) {
  static char *pool;
  static _Atomic size_t used;
  if (!pool)
    pool = mmap(0, 1ul << 33, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                -1, 0);
  alignment = alignment < 16 ? 16 : alignment;
  char *end = pool + (used += size + alignment + 16);
  size_t *block = (size_t *)((uintptr_t)(end - size) & -alignment);
  block[-2] = size, block[-1] = 0x5555555555555550; /* where glibc keeps the size */
  return block;
}

void *aligned_alloc(size_t alignment, size_t size) {
  return memalign(alignment, size);
}
int posix_memalign(void **block, size_t alignment, size_t size) {
  return !(*block = memalign(alignment, size));
}
void *malloc(size_t size) {
  return memalign(0, size);
}
void *calloc(size_t count, size_t size) {
  return memalign(0, count * size);
}
void free(void *block) {}

void *realloc(void *old, size_t size) {
  size_t kept = old ? ((size_t *)old)[-2] : 0;
  return memcpy(memalign(0, size), old, kept < size ? kept : size);
}
