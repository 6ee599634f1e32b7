/* Finds the blocks of glibc's heap. Data in the middle of a block may look like a header, so each
   heap is walked from its start, which shows exactly where its blocks begin. */
#include "heap.h"

#include <sys/mman.h>

enum { MAX_HEAPS = 1 << 16, MAX_MISSTEPS = 1024 };
enum { THREAD_HEAP_ALIGNMENT = 64 << 20 };
/* A block follows a header, whose second word is their size and some flags. */
enum { WORD = 8, HEADER = 16, SMALLEST = 32, PREVIOUS_IN_USE = 1, MAPPED = 2, FLAGS = 7 };
enum { SMALLEST_MAPPED = 128 << 10 };

struct walk {
  uintptr_t header; /* the next one to look at */
  unsigned missteps;
  uint8_t is_block[]; /* a bit for each address where a header could be */
};

struct heaps {
  size_t count;
  struct range each[MAX_HEAPS]; /* each one's value is its `struct walk`, once that has begun */
  pid_t self;
  size_t cache_size;
  bool has_failed;
  bool is_last_main; /* the heap that brk grows */
  struct cached_page {
    uintptr_t number, words[SMALLEST_PAGE / WORD];
  } cache[];
};

/* A page that cannot be read counts as zeros. */
uintptr_t heaps_word(struct heaps *heaps, uintptr_t address) {
  uintptr_t number = address / SMALLEST_PAGE;
  struct cached_page *page = &heaps->cache[number & (heaps->cache_size - 1)];
  if (page->number != number) {
    struct iovec local = {page->words, SMALLEST_PAGE};
    struct iovec remote = {(void *)(number * SMALLEST_PAGE), SMALLEST_PAGE};
    if (gather_quietly(heaps->self, local, &remote, 1) != SMALLEST_PAGE)
      memset(page->words, 0, SMALLEST_PAGE);
    page->number = number;
  }
  return page->words[address % SMALLEST_PAGE / WORD];
}

struct range *range_at(struct range *ranges, size_t count, uintptr_t address) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (ranges[middle].start <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low && address < ranges[low - 1].end ? &ranges[low - 1] : NULL;
}

/* Any private, writable memory with no file behind it may be a heap. */
static bool add_if_heap(struct mapping mapping, void *given) {
  struct heaps *heaps = given;
  if (!mapping.is_anonymous || mapping.is_main_stack ||
      (!mapping.is_writable && !ASK_ANY(page_is_protected, mapping.start)))
    return true;
  /* Linux lists one heap as several after a driver's madvise, or if the shim protects some pages.
   */
  struct range *last = heaps->count ? &heaps->each[heaps->count - 1] : NULL;
  if (last && last->end == mapping.start && mapping.is_main_heap == heaps->is_last_main &&
      (mapping.is_main_heap || mapping.start % THREAD_HEAP_ALIGNMENT))
    last->end = mapping.end;
  else
    heaps->each[heaps->count++] = (struct range){mapping.start, mapping.end, 0};
  heaps->is_last_main = mapping.is_main_heap;
  return heaps->count < MAX_HEAPS;
}

static size_t size_with(size_t cached_pages) {
  return sizeof(struct heaps) + cached_pages * sizeof(struct cached_page);
}

struct heaps *heaps_open(size_t cached_pages) {
  struct heaps *heaps = map_pages(size_with(cached_pages));
  if (!heaps)
    return NULL;
  heaps->self = getpid(), heaps->cache_size = cached_pages;
  if (!mappings_each(add_if_heap, heaps) || !copy_quietly(&(pid_t){0}, &heaps->self, sizeof(pid_t)))
    return heaps_close(heaps), NULL;
  return heaps;
}

static size_t walk_size(const struct range *heap) {
  return sizeof(struct walk) + (heap->end - heap->start) / HEADER / 8;
}

void heaps_close(struct heaps *heaps) {
  for (size_t i = 0; i < heaps->count; i++)
    if (heaps->each[i].value)
      munmap((void *)heaps->each[i].value, walk_size(&heaps->each[i]));
  munmap(heaps, size_with(heaps->cache_size));
}

static bool is_sound(uintptr_t size, uintptr_t room) {
  return size >= SMALLEST && size % HEADER == 0 && size <= room;
}

/* A heap may begin with its own bookkeeping, which is stepped over. */
static void walk_past(struct heaps *heaps, const struct range *heap, uintptr_t sought) {
  struct walk *walk = (struct walk *)heap->value;
  while (walk->header <= sought && walk->missteps < MAX_MISSTEPS) {
    uintptr_t header = walk->header, word = heaps_word(heaps, header + WORD);
    uintptr_t size = word & ~(uintptr_t)FLAGS;
    bool is_first = header == heap->start + walk->missteps * HEADER;
    if (!is_sound(size, heap->end - header) || (is_first && !(word & PREVIOUS_IN_USE))) {
      walk->header += HEADER, walk->missteps++;
      continue;
    }
    walk->header += size;
    size_t place = (header - heap->start) / HEADER;
    if (heaps_word(heaps, walk->header + WORD) & PREVIOUS_IN_USE)
      walk->is_block[place / 8] |= 1 << place % 8;
  }
}

uintptr_t heaps_end_at(struct heaps *heaps, uintptr_t address) {
  const struct range *heap = range_at(heaps->each, heaps->count, address);
  return heap ? heap->end : 0;
}

/* A large block has its own mapping, and ends with that. From glibc 2.43 on, the size in its header
   is one header short. */
static uintptr_t end_of_mapped(uintptr_t header, uintptr_t size) {
  uintptr_t rest = -(header + size) % SMALLEST_PAGE;
  return rest == 0 || rest == HEADER ? header + size + rest : 0;
}

uintptr_t heaps_end_of_block(struct heaps *heaps, uintptr_t address) {
  uintptr_t header = address - HEADER, word = heaps_word(heaps, address - WORD);
  struct range *heap = address % HEADER ? NULL : range_at(heaps->each, heaps->count, header);
  uintptr_t size = word & ~(uintptr_t)FLAGS, padding = heaps_word(heaps, header);
  if (!heap || !is_sound(size, heap->end - header))
    return 0;
  if (word & MAPPED) /* no walk leads to such a block */
    return (header - padding) % SMALLEST_PAGE ? 0 : end_of_mapped(header, size);
  if (!heap->value && !(heap->value = (uintptr_t)map_pages(walk_size(heap))))
    return heaps->has_failed = true, 0;
  struct walk *walk = (struct walk *)heap->value;
  walk->header = walk->header ?: heap->start;
  walk_past(heaps, heap, header);
  size_t place = (header - heap->start) / HEADER;
  return walk->is_block[place / 8] >> place % 8 & 1 ? header + size + WORD : 0;
}

bool heaps_have_failed(struct heaps *heaps) { return heaps->has_failed; }

size_t heaps_seeming_room(uintptr_t address) {
  uintptr_t word;
  if (!allocator_is_glibc || address % HEADER || on_stack((const void *)address, 1) ||
      !page_readable(address - WORD))
    return 0;
  copy_unchecked(&word, (const void *)(address - WORD), sizeof word);
  uintptr_t size = word & ~(uintptr_t)FLAGS;
  if (!(word & MAPPED))
    return is_sound(size, UINTPTR_MAX) ? size - WORD : 0;
  bool is_plain =
      address % SMALLEST_PAGE == HEADER && (word & FLAGS) == MAPPED && size >= SMALLEST_MAPPED;
  uintptr_t end = is_plain ? end_of_mapped(address - HEADER, size) : 0;
  return end ? end - address : 0;
}

bool heaps_is_arena_at(struct heaps *heaps, uintptr_t address) {
  const struct range *heap = range_at(heaps->each, heaps->count, address);
  uintptr_t top = (uintptr_t)sbrk(0) - 1;
  return heap && ((heap->start <= top && top < heap->end) ||
                  (heap->start % THREAD_HEAP_ALIGNMENT == 0 &&
                   heaps_word(heaps, heap->start) % THREAD_HEAP_ALIGNMENT - 1 < SMALLEST_PAGE));
}

/* Outside glibc's own heaps, an array of numbers may look like a row of blocks. */
bool heaps_is_surely_block(struct heaps *heaps, uintptr_t address) {
  bool is_mapped = heaps_word(heaps, address - WORD) & MAPPED;
  return (is_mapped ? !heaps_word(heaps, address - HEADER)
                    : heaps_is_arena_at(heaps, address - HEADER)) &&
         heaps_end_of_block(heaps, address);
}
