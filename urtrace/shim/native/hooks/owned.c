/* Tells what the program still owns as it begins to exit from what it has lost.

   The checker lists the live handles and allocations, and the libraries that made them. Those
   libraries' variables are searched for pointers, and then each block of glibc's heap that one
   leads to. The other side is urtrace/run/replies.py. This may run in a signal handler. */
#include "heap.h"

#include <link.h>
#include <sys/mman.h>

enum role { OWNER, SYCL, FOREIGN, MEMORY, HANDLE, UNCOUNTED_HANDLE };
enum { MAX_BLOCKS = 1 << 21, MAX_PIECE_BYTES = 8 << 20, MAX_BYTES = 128 << 20 };
/* Blocks hold stale pointers too, and sooner or later one leads to the driver's list of all USM.
   So a way is given up after so many blocks that have led to nothing. */
enum { MAX_HOPS = 6 };
enum { NODE_HEADER = 32 }; /* of a std::map, in both standard libraries */

struct block {
  uintptr_t start, end; /* the end is 0 until the block is known to be one */
  struct block *parent; /* null for a library's variables */
  bool leads_to_something;
};

struct search {
  enum role sought;
  struct range *listed; /* by the checker. Each range's value is its role. */
  size_t listed_count, block_count, bytes;
  struct heaps *heaps;
  struct block blocks[MAX_BLOCKS];
};

static struct range *listed_at(struct search *search, uintptr_t address) {
  return range_at(search->listed, search->listed_count, address);
}

/* An object's first word names the library of its class. A driver's objects own nothing of the
   program's. SYCL's own its handles, and never its USM. */
static bool may_own(struct search *search, const struct block *block) {
  uintptr_t first = heaps_word(search->heaps, block->start);
  /* A small number's padding may hold the upper half of an old pointer. */
  struct range *library = (uint32_t)first > UINT16_MAX ? listed_at(search, first) : NULL;
  enum role role = library ? library->value : OWNER;
  return role != FOREIGN && (role != SYCL || search->sought == HANDLE);
}

static bool is_worth_following(const struct block *block) {
  for (int hops = 0; hops <= MAX_HOPS; hops++, block = block->parent)
    if (!block->parent || block->leads_to_something)
      return true;
  return false;
}

/* A node of a std::map names its parent, and is entered only from there. Drivers keep their USM
   in such maps, and stale pointers to the nodes are common. */
static bool is_stray_node(struct search *search, const struct block *block) {
  static const struct {
    size_t colour, parent, first_link, last_link;
  } layouts[] = {{0, 8, 8, 24} /* libstdc++ */, {24, 16, 0, 8} /* libc++ */};
  bool is_node = false, is_from_parent = false;
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
    uintptr_t parent = heaps_word(search->heaps, block->start + layouts[i].parent);
    bool has_colour = (uint8_t)heaps_word(search->heaps, block->start + layouts[i].colour) <= 1;
    /* A shared object that knows itself points into its own block, and that back to the start. */
    bool is_apart = parent - block->start >= NODE_HEADER;
    for (size_t link = layouts[i].first_link; link <= layouts[i].last_link; link += sizeof link)
      is_node |= has_colour && is_apart && heaps_word(search->heaps, parent + link) == block->start;
    is_from_parent |= block->parent->start <= parent && parent < block->parent->end;
  }
  return is_node && !is_from_parent;
}

static void follow(struct search *search, uintptr_t address, struct block *from) {
  struct range *found = listed_at(search, address);
  if (found && found->value == search->sought) {
    log_number(R_OWNED, found->start);
    for (; from && !from->leads_to_something; from = from->parent)
      from->leads_to_something = true;
  } else if (!found && search->block_count < MAX_BLOCKS && heaps_hold(search->heaps, address)) {
    search->blocks[search->block_count++] = (struct block){address, .parent = from};
  }
}

static void scan(struct search *search, struct block *block) {
  uintptr_t at = block->start + -block->start % sizeof at;
  uintptr_t end = block->end > at + MAX_PIECE_BYTES ? at + MAX_PIECE_BYTES : block->end;
  for (; at < end && search->bytes < MAX_BYTES; at += sizeof at, search->bytes += sizeof at) {
    uintptr_t word = heaps_word(search->heaps, at);
    if (word && word % sizeof word == 0)
      follow(search, word, block);
  }
}

static int add_variables(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  struct search *search = argument;
  struct range *library = listed_at(search, (uintptr_t)info->dlpi_phdr);
  for (size_t i = 0; library && library->value == OWNER && i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    uintptr_t start = segment->p_type == PT_TLS ? (uintptr_t)info->dlpi_tls_data
                                                : info->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_TLS ? start : segment->p_type == PT_LOAD && segment->p_flags & PF_W)
      search->blocks[search->block_count++] =
          (struct block){start, .end = start + segment->p_memsz};
  }
  return 0;
}

static void search_from_variables(struct search *search) {
  dl_iterate_phdr(add_variables, search);
  for (size_t i = 0; i < search->block_count; i++) {
    struct block *block = &search->blocks[i];
    if (block->parent && is_worth_following(block) && !is_stray_node(search, block))
      block->end = heaps_take(search->heaps, block->start);
    if (block->end && (!block->parent || may_own(search, block)))
      scan(search, block);
  }
}

static void search_for(enum role sought, struct range *listed, size_t count) {
  bool is_listed = false;
  for (size_t i = 0; i < count && !is_listed; i++)
    is_listed = listed[i].value == sought;
  struct search *search = is_listed ? map_pages(sizeof *search) : NULL;
  if (search && (search->heaps = heaps_open())) {
    search->sought = sought;
    search->listed = listed;
    search->listed_count = count;
    search_from_variables(search);
    heaps_close(search->heaps);
  }
  if (search)
    munmap(search, sizeof *search);
}

void owned_find(void) {
  modules_log();
  struct reply listed = checker_ask("holdings", NULL, 0);
  search_for(MEMORY, listed.data, listed.size / sizeof(struct range));
  search_for(HANDLE, listed.data, listed.size / sizeof(struct range));
  reply_free(listed);
}
