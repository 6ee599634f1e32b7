/* What stands before a pointer into the middle of something may look like a block's size. So each
   heap is walked from its start, which finds exactly where its blocks begin. */
#include "heap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_HEAPS = 1 << 16, MAPS_BYTES = 8 << 20, CACHED_PAGES = 4096, MAX_MISSTEPS = 1024 };
enum { THREAD_HEAP_ALIGNMENT = 64 << 20 };
/* A block follows a header, whose second word is their size and some flags. */
enum {
  WORD = 8,
  HEADER = 16,
  SMALLEST = 32,
  PREVIOUS_IN_USE = 1,
  MAPPED = 2,
  OF_THREAD = 4,
  FLAGS = 7
};
enum { SMALLEST_MAPPED = 128 << 10 };

struct walk {
  uintptr_t header; /* the next one to look at */
  unsigned missteps;
  uint8_t is_block[]; /* a bit for each place where a header could be */
};

struct heaps {
  size_t count;
  struct range each[MAX_HEAPS]; /* whose value is its walk, once that has begun */
  pid_t self;
  uintptr_t cached[CACHED_PAGES], pages[CACHED_PAGES][SMALLEST_PAGE / WORD];
  char maps[MAPS_BYTES];
};

uintptr_t heaps_word(struct heaps *heaps, uintptr_t address) {
  uintptr_t number = address / SMALLEST_PAGE, place = number % CACHED_PAGES;
  if (heaps->cached[place] != number) {
    struct iovec local = {heaps->pages[place], SMALLEST_PAGE};
    struct iovec remote = {(void *)(number * SMALLEST_PAGE), SMALLEST_PAGE};
    if (gather_quietly(heaps->self, local, &remote, 1) != SMALLEST_PAGE)
      return 0;
    heaps->cached[place] = number;
  }
  return heaps->pages[place][address % SMALLEST_PAGE / WORD];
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
struct heaps *heaps_open(void) {
  struct heaps *heaps = map_pages(sizeof *heaps);
  if (!heaps)
    return NULL;
  heaps->self = getpid();
  int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  ssize_t got;
  for (size_t at = 0; (got = read(file, heaps->maps + at, MAPS_BYTES - 1 - at)) > 0;)
    at += (size_t)got;
  close(file);
  const char anonymous[] = " rw-p 00000000 00:00 ";
  char *line = heaps->maps, *rest;
  struct range *last = NULL;
  bool was_main = false; /* the heap that brk grows, which is named [heap] */
  for (char *end; (end = strchr(line, '\n')) && heaps->count < MAX_HEAPS; line = end + 1) {
    struct range heap = {.start = strtoul(line, &rest, 16)};
    heap.end = strtoul(rest + 1, &rest, 16);
    if (strncmp(rest, anonymous, strlen(anonymous)) != 0)
      continue;
    /* A driver's advice on some pages lists one heap as several. */
    bool is_main = end[-1] == ']', is_joined = last && last->end == heap.start;
    if (is_joined && is_main == was_main && (is_main || heap.start % THREAD_HEAP_ALIGNMENT))
      last->end = heap.end;
    else
      *(last = &heaps->each[heaps->count++]) = heap;
    was_main = is_main;
  }
  return heaps;
}

static size_t walk_size(const struct range *heap) {
  return sizeof(struct walk) + (heap->end - heap->start) / HEADER / 8;
}

void heaps_close(struct heaps *heaps) {
  for (size_t i = 0; i < heaps->count; i++)
    if (heaps->each[i].value)
      munmap((void *)heaps->each[i].value, walk_size(&heaps->each[i]));
  munmap(heaps, sizeof *heaps);
}

static bool is_sound(uintptr_t size, uintptr_t room) {
  return size >= SMALLEST && size % HEADER == 0 && size <= room;
}

static bool flip(struct walk *walk, const struct range *heap, uintptr_t header) {
  size_t place = (header - heap->start) / HEADER;
  return (walk->is_block[place / 8] ^= 1 << place % 8) >> place % 8 & 1;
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
    if (heaps_word(heaps, walk->header + WORD) & PREVIOUS_IN_USE)
      flip(walk, heap, header);
  }
}

bool heaps_hold(struct heaps *heaps, uintptr_t address) {
  return address % HEADER == 0 && range_at(heaps->each, heaps->count, address - HEADER);
}

uintptr_t heaps_take(struct heaps *heaps, uintptr_t address) {
  uintptr_t header = address - HEADER, word = heaps_word(heaps, address - WORD);
  struct range *heap = range_at(heaps->each, heaps->count, header);
  uintptr_t size = word & ~(uintptr_t)FLAGS, padding = heaps_word(heaps, header);
  if (!heap || !is_sound(size, heap->end - header) ||
      (!heap->value && !(heap->value = (uintptr_t)map_pages(walk_size(heap)))))
    return 0;
  struct walk *walk = (struct walk *)heap->value;
  walk->header = walk->header ?: heap->start;
  /* A large block has pages to itself, and no walk leads to it. Its bit says that it was taken. */
  bool is_mapped = word & MAPPED;
  if (is_mapped && ((header - padding) % SMALLEST_PAGE || (header + size) % SMALLEST_PAGE))
    return 0;
  if (!is_mapped)
    walk_past(heaps, heap, header);
  if (flip(walk, heap, header) == is_mapped)
    return header + size + (is_mapped ? 0 : WORD);
  flip(walk, heap, header);
  return 0;
}

size_t heaps_seeming_room(uintptr_t address) {
  uintptr_t word;
  if (address % HEADER || on_stack((const void *)address, 1) || !page_readable(address - WORD))
    return 0;
  copy_unchecked(&word, (const void *)(address - WORD), sizeof word);
  uintptr_t size = word & ~(uintptr_t)FLAGS;
  if (word & MAPPED)
    return address % SMALLEST_PAGE == HEADER && word % SMALLEST_PAGE == MAPPED &&
                   size >= SMALLEST_MAPPED
               ? size - HEADER
               : 0;
  return is_sound(size, UINTPTR_MAX) ? size - WORD : 0;
}

/* Outside glibc's own heaps, an array of numbers may walk like a row of blocks. */
bool heaps_is_surely_block(struct heaps *heaps, uintptr_t address) {
  const struct range *heap = range_at(heaps->each, heaps->count, address - HEADER);
  uintptr_t word = heaps_word(heaps, address - WORD), top = (uintptr_t)sbrk(0) - 1;
  return heap &&
         (word & MAPPED ? !heaps_word(heaps, address - HEADER)
          : word & OF_THREAD
              ? heap->start % THREAD_HEAP_ALIGNMENT == 0 &&
                    heaps_word(heaps, heap->start) % THREAD_HEAP_ALIGNMENT - 1 < SMALLEST_PAGE
              : heap->start <= top && top < heap->end) &&
         heaps_take(heaps, address);
}
