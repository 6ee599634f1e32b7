/* The search for leaks: as the program begins to exit, finds what it still has pointers to.

   The checker lists the live handles and allocations, and the libraries that made them. Those
   libraries' variables are searched for pointers, and so are Python's objects, and then each block
   of the heap that one leads to. The other side is urtrace/run/replies.py. This may run in a signal
   handler. */
#include "base/address_set.h"
#include "base/heap.h"
#include "python_objects.h"

#include <link.h>

enum sign { NOT_FOUND, CERTAIN, DOUBTFUL };

enum { MAX_BLOCKS = 1 << 22, MAX_BYTES = 512 << 20 };
/* A block that has no pointer in this many bytes is taken for an array of numbers. */
enum { NUMBERS_BYTES = 8 << 20, PYTHON_NUMBERS_BYTES = 4 << 10 };
/* Blocks hold stale pointers too, and sooner or later one leads to the driver's list of all USM. So
   what is found after some blocks that have led to nothing is doubtful, and the path is abandoned
   after more. The links of one list count as one block. Only the nearest doubtful blocks are
   searched, since the rest are mostly the driver's whole heap. */
enum { CERTAIN_HOPS = 6, MAX_HOPS = 12, MAX_DOUBTFUL_BLOCKS = 1 << 15 };
enum { GUESSED_BYTES = 1 << 10 }; /* of a block in a pool that the program has mapped itself */
enum { NODE_HEADER = 32 };        /* of a std::map, in both standard libraries */
enum { ROOTS };                   /* block 0 is the parent of all variables and Python objects */

struct block {
  uintptr_t start, end; /* the end is 0 until the block is known to be one */
  uint32_t parent;
  uint32_t last_hop; /* the nearest block above it that counts as a hop */
  bool leads_to_something, is_doubtful, is_scanned;
};

/* In shared memory, since the search may run in a child process. */
struct results {
  bool is_whole;
  uint8_t signs[]; /* for each listed range */
};

struct search {
  enum role sought;
  bool is_in_python, has_given_up;
  struct range *listed; /* what the checker has sent. Each range's value is its role. */
  size_t listed_count, bytes;
  size_t missing; /* of the sought ranges, those that are not certain yet */
  struct results *results;
  struct heaps *heaps;
  struct address_set seen;
  struct block *blocks;
  size_t count, room;
};

static struct range *listed_at(struct search *search, uintptr_t address) {
  return range_at(search->listed, search->listed_count, address);
}

/* A C++ object begins with its vtable pointer, which shows the library of its class. A driver's
   objects own nothing of the program's. SYCL's objects own handles, but never USM. When Python's
   objects hold them, they are destroyed with those, and so cannot be why a handle is left. */
static bool may_own(struct search *search, const struct block *block) {
  uintptr_t first = heaps_word(search->heaps, block->start);
  /* A small int, with the upper half of an old pointer in its padding, is no vtable pointer. */
  struct range *library = (uint32_t)first > UINT16_MAX ? listed_at(search, first) : NULL;
  enum role role = library ? library->value : ROLE_OWNER;
  return role != ROLE_FOREIGN &&
         (role != ROLE_SYCL || (search->sought == ROLE_HANDLE && !search->is_in_python));
}

static unsigned hops_to(const struct search *search, const struct block *block) {
  unsigned hops = 0;
  for (; block->parent != ROOTS && !block->leads_to_something && hops <= MAX_HOPS; hops++)
    block = &search->blocks[block->last_hop];
  return hops;
}

/* A node of a std::map names its parent, and is entered only from there. Drivers keep their USM
   in such maps, and stale pointers to the nodes are common. */
static bool is_stray_node(struct search *search, const struct block *block) {
  static const struct {
    size_t colour, parent, first_link, last_link;
  } layouts[] = {{0, 8, 8, 24} /* libstdc++ */, {24, 16, 0, 8} /* libc++ */};
  const struct block *above = &search->blocks[block->parent];
  bool is_node = false, is_from_parent = false;
  for (size_t i = 0; i < COUNT(layouts); i++) {
    uintptr_t parent = heaps_word(search->heaps, block->start + layouts[i].parent);
    bool has_colour = (uint8_t)heaps_word(search->heaps, block->start + layouts[i].colour) <= 1;
    /* With enable_shared_from_this, a block points into itself, and would look like a node. */
    bool is_apart = parent && parent % sizeof parent == 0 && parent - block->start >= NODE_HEADER;
    for (size_t link = layouts[i].first_link; link <= layouts[i].last_link; link += sizeof link)
      is_node |= has_colour && is_apart && heaps_word(search->heaps, parent + link) == block->start;
    is_from_parent |= above->start <= parent && parent < above->end;
  }
  return is_node && !is_from_parent;
}

static void add(struct search *search, struct block block) {
  if (search->count < MAX_BLOCKS &&
      make_room(&search->blocks, search->count, &search->room, sizeof block))
    search->blocks[search->count++] = block;
  else
    search->has_given_up = true;
}

/* True if it is a pointer to anything that the search knows. */
static bool follow(struct search *search, uintptr_t address, uint32_t from) {
  struct range *found = listed_at(search, address);
  bool is_doubtful = search->blocks[from].is_doubtful;
  if (found && found->value == search->sought) {
    uint8_t *sign = &search->results->signs[found - search->listed];
    search->missing -= !is_doubtful && *sign != CERTAIN;
    *sign = is_doubtful && *sign != CERTAIN ? DOUBTFUL : CERTAIN;
    for (; !is_doubtful && from != ROOTS && !search->blocks[from].leads_to_something;
         from = search->blocks[from].parent)
      search->blocks[from].leads_to_something = true;
  }
  if (found || from == ROOTS || !heaps_end_at(search->heaps, address))
    return found;
  if (!address_set_has(&search->seen, address))
    add(search,
        (struct block){address, .parent = from, .last_hop = from, .is_doubtful = is_doubtful});
  return true;
}

static void scan(struct search *search, uint32_t number) {
  struct block block = search->blocks[number];
  uintptr_t at = block.start + -block.start % sizeof at, last_pointer = at;
  size_t patience = search->is_in_python    ? PYTHON_NUMBERS_BYTES
                    : block.parent == ROOTS ? SIZE_MAX
                                            : NUMBERS_BYTES;
  search->blocks[number].is_scanned = true;
  for (; at < block.end && at - last_pointer < patience && !search->has_given_up; at += sizeof at) {
    uintptr_t word = heaps_word(search->heaps, at);
    if (word && word % sizeof word == 0 && follow(search, word, number))
      last_pointer = at;
    search->has_given_up |= (search->bytes += sizeof at) > MAX_BYTES;
  }
}

/* An array from `new[]` may begin with its length. The size of a block in a memory pool is guessed,
   but not under Python, whose pools still hold the objects that were leaked. */
static void measure_in_glibc(struct search *search, struct block *block) {
  block->start -= block->start % (2 * sizeof(uintptr_t));
  block->end = heaps_end_of_block(search->heaps, block->start);
  const struct block *above = &search->blocks[block->parent];
  if (!block->end && above->parent == ROOTS && !python_is_loaded() &&
      !heaps_is_arena_at(search->heaps, block->start))
    block->end = block->start + GUESSED_BYTES, block->is_doubtful = true;
}

static void measure(struct search *search, struct block *block) {
  if (allocator_is_glibc)
    return measure_in_glibc(search, block);
  search->has_given_up |= !allocator_tells_sizes;
  size_t size = allocator_tells_sizes ? allocator_size_at(block->start) : 0;
  if (size && size <= heaps_end_at(search->heaps, block->start) - block->start)
    block->end = block->start + size;
}

static bool is_as_large(const struct block *one, const struct block *other) {
  return other->parent != ROOTS && one->end - one->start == other->end - other->start;
}

/* False if it is not a block, or is one that must not be searched. */
static bool admit(struct search *search, struct block *block) {
  measure(search, block);
  if (!block->end || is_stray_node(search, block) || !may_own(search, block))
    return block->end = 0, false;
  const struct block *above = &search->blocks[block->parent],
                     *next = &search->blocks[above->parent];
  const struct block *like = is_as_large(block, above)  ? above
                             : is_as_large(block, next) ? next
                                                        : NULL;
  block->last_hop = like && !above->leads_to_something ? like->last_hop : block->last_hop;
  unsigned hops = hops_to(search, block);
  block->is_doubtful |= hops > CERTAIN_HOPS;
  return hops <= MAX_HOPS;
}

static void search_blocks(struct search *search, bool takes_doubtful, size_t room) {
  for (uint32_t number = ROOTS + 1; number < search->count && room; number++) {
    if (!search->missing || search->has_given_up)
      return;
    struct block *block = &search->blocks[number];
    bool is_root = block->parent == ROOTS;
    block->is_scanned |= !block->end && !admit(search, block);
    if (!block->is_scanned && (takes_doubtful || !block->is_doubtful) &&
        (is_root || address_set_add(&search->seen, block->start)))
      scan(search, number), room--;
  }
}

static int add_variables(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  struct search *search = argument;
  struct range *library = listed_at(search, (uintptr_t)info->dlpi_phdr);
  for (size_t i = 0; library && library->value == ROLE_OWNER && i < info->dlpi_phnum; i++) {
    const Elf64_Phdr *segment = &info->dlpi_phdr[i];
    uintptr_t start = segment->p_type == PT_TLS ? (uintptr_t)info->dlpi_tls_data
                                                : info->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_TLS ? start : segment->p_type == PT_LOAD && segment->p_flags & PF_W)
      add(search, (struct block){start, .end = start + segment->p_memsz});
  }
  return 0;
}

static void add_number(void *search, uintptr_t value) { follow(search, value, ROOTS); }

static void add_bytes(void *search, uintptr_t start, size_t size) {
  if (size >= sizeof start)
    add(search, (struct block){start, .end = start + size});
}

/* False if it has given up. */
static bool search_for(enum role sought, struct search search) {
  for (size_t i = 0; i < search.listed_count; i++)
    search.missing += search.listed[i].value == sought;
  if (!search.missing)
    return true;
  search.sought = sought;
  add(&search, (struct block){0});
  if (search.has_given_up)
    return false;
  if (search.is_in_python)
    search.has_given_up |=
        !python_visit_objects((struct python_visitor){add_number, add_bytes, &search});
  else
    dl_iterate_phdr(add_variables, &search);
  /* The certain paths come first, since each block is searched once. */
  search_blocks(&search, false, SIZE_MAX);
  search_blocks(&search, true, MAX_DOUBTFUL_BLOCKS);
  address_set_free(&search.seen);
  munmap(search.blocks, search.room * sizeof *search.blocks);
  return !search.has_given_up && !search.seen.has_failed;
}

static void search_all(void *given) {
  struct search search = *(struct search *)given;
  if (!(search.heaps = heaps_open(LARGE_CACHE) ?: heaps_open(SMALL_CACHE)))
    return;
  bool has_memory = search_for(ROLE_MEMORY, search), has_handles = search_for(ROLE_HANDLE, search);
  search.results->is_whole = has_memory && has_handles && !heaps_have_failed(search.heaps);
  heaps_close(search.heaps);
}

static void log_owned(uintptr_t address, enum sign sign) {
  LOG(owned, .address = address, .is_doubtful = sign == DOUBTFUL);
}

/* The address 0 tells the checker that anything else may be owned too. */
static void give_up(void) { log_owned(0, DOUBTFUL); }

static void find(bool is_in_python) {
  modules_log();
  struct reply reply = request_if_checked(TOPIC_HOLDINGS, &is_in_python, sizeof is_in_python);
  if (!reply.data)
    return reply_was_lost() ? give_up() : (void)0;
  /* A child process does not inherit the log's mailbox, so the reply is copied. */
  _Static_assert(sizeof(struct range) == sizeof(struct address_range), "its value is the role");
  size_t count = reply.size / sizeof(struct range),
         size = reply.size + sizeof(struct results) + count;
  char *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return give_up(), reply_free(reply);
  struct search search = {.is_in_python = is_in_python,
                          .listed = memcpy(shared, reply.data, reply.size),
                          .listed_count = count,
                          .results = (void *)(shared + reply.size)};
  if (!allocator_examine(search_all, &search) || !search.results->is_whole)
    give_up();
  for (size_t i = 0; i < search.listed_count; i++)
    if (search.results->signs[i])
      log_owned(search.listed[i].start, search.results->signs[i]);
  munmap(shared, size);
  reply_free(reply);
}

static bool has_searched_python;

static void find_in_python(void) {
  has_searched_python = true;
  if (log_is_checked())
    find(true);
}

/* Python's objects are searched before the interpreter takes them apart. */
static void watch_python(void) {
  if (log_is_checked())
    python_call_at_exit(find_in_python);
}
ON(first_call, watch_python);

/* The interpreter is still there if the process has left it by `exit`. */
static void find_at_exit(void) {
  if (!log_is_checked())
    return;
  if (!has_searched_python && python_is_at_hand())
    find_in_python();
  else if (!has_searched_python &&
           (python_is_running() || (python_is_loaded() && !python_is_known())))
    give_up();
  find(false);
}
ON(before_destructors, find_at_exit);
