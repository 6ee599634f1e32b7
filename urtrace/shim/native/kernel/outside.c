/* The probes that inline checks call: to look up a pointer that the kernel has loaded, and to judge
   an access that lies outside its limits. */
#include "probes.h"

enum { KEPT_SPACES = 16, KEPT_PAGES = 64 };

/* What this thread has learnt for the launch of one time. A lookup takes a lock. */
struct kept {
  uint64_t entered;
  struct {
    uintptr_t start;
    size_t size;
    enum space_kind kind;
  } spaces[KEPT_SPACES];
  unsigned count;
  uintptr_t unknown_pages[KEPT_PAGES];
  unsigned reported[MAX_FAULTS], reported_count;
};

static __thread struct kept *kept;
static pthread_key_t kept_key; /* its destructor frees a thread's */

static void free_kept(void *data) { free(data), kept = NULL; }

static void make_key(void) {
  if (pthread_key_create(&kept_key, free_kept))
    exit_out_of_memory();
}

static void begin(uint64_t entered) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!kept) {
    pthread_once(&once, make_key);
    pthread_setspecific(kept_key, kept = allocate_or_exit(1, sizeof *kept));
  }
  if (kept->entered != entered)
    *kept = (struct kept){.entered = entered};
}

/* Nothing is known of other memory, so it has no limits. A null pointer has no room at all. */
static struct space unknown_at(uintptr_t address) {
  return (struct space){.start = 1, .size = address < SMALLEST_PAGE ? 0 : SIZE_MAX};
}

struct space limits_at(uint64_t entered, uintptr_t address) {
  struct space space = space_look_up(entered, address);
  return space.start ? space : unknown_at(address);
}

/* An allocation may be missed where it shares a page with unknown memory. */
static struct space find(uint64_t entered, uintptr_t address, bool may_miss) {
  begin(entered);
  for (unsigned i = 0; i < smaller(kept->count, KEPT_SPACES); i++)
    if (address - kept->spaces[i].start < kept->spaces[i].size)
      return (struct space){kept->spaces[i].start, kept->spaces[i].size,
                            .kind = kept->spaces[i].kind};
  uintptr_t *page = &kept->unknown_pages[address / SMALLEST_PAGE % KEPT_PAGES];
  if (may_miss && *page == page_start(address))
    return unknown_at(address);
  struct space space = limits_at(entered, address);
  if (!space.kind)
    return *page = page_start(address), space;
  __auto_type slot = &kept->spaces[kept->count++ % KEPT_SPACES];
  slot->start = space.start, slot->size = space.size, slot->kind = space.kind;
  return space;
}

uintptr_t probe_start(uint64_t entered, uintptr_t address) {
  return find(entered, address, true).start;
}

size_t probe_size(uint64_t entered, uintptr_t pointer) {
  struct space space = find(entered, pointer, true);
  return space.kind == SPACE_FREED_USM ? 0 : space.size;
}

/* Each thread reports a line once for a launch, and the checker keeps the first of those. */
static bool was_reported(uint64_t site) {
  for (unsigned i = 0; i < kept->reported_count; i++)
    if (kept->reported[i] == line_of(site))
      return true;
  return kept->reported_count == MAX_FAULTS;
}

/* A pointer to USM may lie outside the memory that it is used for, as in arrays that count from
   one. accesses.c has the same rule. */
static bool is_meant(struct space landed, const struct space *limits, uint64_t word) {
  bool is_end = landed.start + landed.size == limits->start;
  return limits->kind != SPACE_BUFFER && limits->kind != SPACE_LOCAL &&
         limits->kind != SPACE_VARIABLE && (!(word & SPACE_IS_AT_START) || is_end);
}

uint64_t probe_outside(uintptr_t sites, uint64_t caller, uint64_t entered, uintptr_t start,
                       size_t size, uint64_t space, uint64_t site, uintptr_t address, uint64_t x,
                       uint64_t y, uint64_t z) {
  begin(entered);
  if (!size_of(site) || was_reported(site))
    return 0;
  struct space blamed = {start, size, .kind = space % SPACE_IS_CERTAIN,
                         .argument = (uint16_t)(space >> SPACE_ARGUMENT_SHIFT) - 1,
                         .name = (uint16_t)(space >> SPACE_NAME_SHIFT)};
  struct space landed = find(entered, address, false);
  enum fault_kind fault = FAULT_OUTSIDE;
  if (landed.kind && holds(&landed, address, size_of(site)) && is_meant(landed, &blamed, space)) {
    if (landed.kind != SPACE_FREED_USM)
      return 0;
    blamed = landed, blamed.argument = NO_ARGUMENT, fault = FAULT_FREED;
  } else if (start <= 1) { /* the pointer is null or unset, and an index has been added to it */
    if (readable((const void *)address, size_of(site)))
      return 0;
    blamed = (struct space){.argument = NO_ARGUMENT}, fault = FAULT_WILD;
  } else if (blamed.kind == SPACE_USM) {
    blamed = find(entered, start, false), blamed.argument = NO_ARGUMENT;
    fault = blamed.kind == SPACE_FREED_USM ? FAULT_FREED : fault;
  }
  struct history *history = (struct history *)sites;
  history->has_overrun = true;
  kept->reported[kept->reported_count++] = line_of(site);
  struct numbers id = {(uint64_t[]){x, y, z}, caller % 4};
  LOG(faulted, .thread = caller / 4, .entered = entered, .kind = fault,
      .space = space_fields(history, &blamed),
      .access = access_fields(history, site, address, id));
  return 0;
}
