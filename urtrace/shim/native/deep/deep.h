/* The checks inside kernels. On the CPU device a kernel is code of this process, so its twin calls
   the probes here as it runs. urtrace/kernels/rewrite/probes.py has their side of it.

   The driver runs each work-group on one thread, and its work-items in turn or in lockstep. */
#pragma once

#include "record/shim.h"
#include "record/address_set.h"

enum deep_check { BOUNDS = 1, UNWRITTEN = 2, RACES = 4, HOST = 8 };

/* A site is a number: an access's size, then its traits, then its place in the kernel's source. */
enum access_trait { WRITES = 1 << 16, ATOMIC = 1 << 17, COMPUTES = 1 << 18, COMPARES = 1 << 19 };
enum { PLACE_BITS = 14, PLACES = 1 << PLACE_BITS };
static inline unsigned place_of(uint64_t site) { return site % PLACES; }
static inline size_t size_of(uint64_t site) { return site >> 32; }

/* An origin is the address that a pointer was derived from, or this for the kernel's own memory. */
enum { PRIVATE = 1 };

/* A taint goes with a value that came from unwritten memory, and has the place of that read. */
#define TAINTED (1ull << 63)
#define COMPUTED (1ull << 62)
static inline bool is_taint(uint64_t word) { return (word & ~COMPUTED) - TAINTED < PLACES; }

enum space_kind { NO_SPACE, USM, FREED_USM, BUFFER, LOCAL, VARIABLE };
enum { NO_ARGUMENT = -1 };

/* A piece of memory, as one launch sees it, or for local memory one group. */
struct space {
  uintptr_t start;
  size_t size;
  enum space_kind kind;
  int argument;
  unsigned poison_unit;      /* the smallest read in which poison can be trusted; 0 if none */
  uint16_t *taints;          /* of local memory, for each byte; null once it is written unseen */
  struct chunk **shadows[2]; /* of whole words, and of single bytes */
  struct space *next;
};

static inline bool holds(const struct space *space, uintptr_t address, size_t size) {
  return address - space->start < space->size && size <= space->size - (address - space->start);
}

/* The source lines of a twin, each already encoded for a record. */
struct places {
  long references;
  size_t count;
  uint32_t ends[]; /* the bytes follow */
};

enum { MAX_FAULTS = 32, SHAPE_BITS = 20 };

/* A group's shape has its size along each axis. */
static inline uint64_t size_along(uint64_t shape, unsigned axis) {
  return (shape >> axis * SHAPE_BITS) % (1 << SHAPE_BITS);
}

struct launch {
  uint64_t serial, entered;
  uint32_t thread;
  unsigned checks, dimensions;
  uint64_t sizes[3], offsets[3], group_shape, items, finished;
  struct places *places;
  pthread_mutex_t lock;
  struct space *usm; /* that it has come upon */
  void *usm_tree;
  uint32_t *releases; /* for each group, the time of its last */
  bool is_partial, is_over;
  size_t fault_count;
  struct fault_key {
    uint64_t what;
    uintptr_t where;
  } faults[MAX_FAULTS];
  size_t argument_count;
  struct space arguments[]; /* each buffer and local array has its size here */
};

struct item {
  struct group *group;
  uint32_t number; /* in the launch, counted group by group */
  uint32_t subgroup;
  uint32_t subgroup_synced; /* of the sub-group whose id is this item's index */
};

struct access {
  uint32_t item;
  uint64_t site;
  uintptr_t address;
};

enum { HINTS = 64, RECENT_SPACES = 32, SCRATCH = 1 << 12, SCRATCH_ALIGNMENT = 128 };

/* One for each thread, which it uses for group after group. */
struct group {
  struct launch *launch;
  uint64_t serial, number;
  unsigned checks;
  uint32_t first, span; /* the numbers of its items */
  uint32_t count, waiting, left;
  uint32_t leaver;          /* the index of the last that left */
  unsigned barrier;         /* the place at which they wait */
  uint32_t time, synced[2]; /* of the last barrier for global memory, and for local */
  bool has_stamped, has_fenced, has_acquired, has_diverged;
  bool has_communicated; /* by an atomic, or in a way that is not understood */
  struct item *items;
  size_t item_room;
  struct space *locals;
  struct space *hints[HINTS], *recent[RECENT_SPACES];
  unsigned recent_count;
  struct {
    uintptr_t origin, page;
  } foreign[HINTS];
  struct address_set private_addresses;
  struct unwritten_read {
    struct access access;
    struct space space;
  } unwritten_reads[HINTS];
  char scratch[SCRATCH + SCRATCH_ALIGNMENT]; /* where an access that is left out goes instead */
};

static inline size_t hint_of(uintptr_t address) { return address * 0x9e3779b97f4a7c15 >> 58; }

/* ---- launch.c ---- */

/* Those inside kernels. */
unsigned deep_checks(void);
/* Whether any kernel has stored a value or ended a group, since this was last asked. */
bool deep_has_advanced(void);
extern bool deep_advance;
static inline void note_advance(void) {
  if (!__atomic_load_n(&deep_advance, __ATOMIC_RELAXED))
    __atomic_store_n(&deep_advance, true, __ATOMIC_RELAXED);
}
size_t deep_limit(void);
/* Null if it cannot be checked. It frees itself when its last work-item leaves. */
struct launch *launch_new(const struct call *, struct places *, size_t argument_count,
                          unsigned dimensions, const size_t *sizes, const size_t *offsets);
void launch_free(struct launch *);
/* For a launch that runs as it was. */
void launch_pass_over(const struct call *);
/* Tells the checker that no more is to come of it. */
void launch_end(struct launch *);
void launch_is_partial(struct launch *);
void places_release(struct places *);
/* The checks cannot go on without it, and the kernel cannot be stopped. */
void *deep_allocate(size_t count, size_t size);
_Noreturn void deep_out_of_memory(void);
struct item *probe_enter(struct launch *, uint64_t group, uint64_t index, uint64_t count,
                         uint64_t shape, uint64_t subgroup);
void probe_leave(struct item *);

/* ---- spaces.c ---- */

struct space *space_at(struct group *, uintptr_t address);
void spaces_forget(struct group *);
void spaces_end_group(struct group *);
void spaces_end_launch(struct launch *);
bool is_private(const struct group *, uintptr_t address);
bool is_near_private(const struct group *, uintptr_t address);
void probe_declare(struct item *, int64_t argument, uintptr_t address, size_t size);
void probe_expose(struct item *, uintptr_t address, uintptr_t origin, size_t size);

/* ---- accesses.c ---- */

uint64_t probe_load(struct item *, uint64_t site, uintptr_t address, uintptr_t origin, void *value);
void probe_store(struct item *, uint64_t site, uintptr_t address, uintptr_t origin,
                 const void *value, uint64_t taint);
void probe_copy(struct item *, uint64_t site, uintptr_t target, uintptr_t target_origin,
                uintptr_t source, uintptr_t source_origin);
uintptr_t probe_touch(struct item *, uint64_t site, uintptr_t address, uintptr_t origin,
                      uint64_t semantics);
uintptr_t probe_confine(struct item *, uint64_t site, uintptr_t address, uintptr_t start,
                        size_t size);
void probe_lose(struct item *, uintptr_t address, uintptr_t origin);

/* ---- unwritten.c ---- */

/* A tiny float and a wild index, with no byte that is common in text or flags. */
static const uint32_t POISON = 0x9db7c5a3;

/* Fills new USM with poison. */
void unwritten_allocated(void *start, size_t size);
uint64_t unwritten_read(struct item *, uint64_t site, uintptr_t address, const struct space *);
/* `value` is null where it is not known. */
void unwritten_write(struct item *, uint64_t site, uintptr_t address, struct space *,
                     const void *value, uint64_t taint);
void probe_use(struct item *, uint64_t site, uint64_t taint);

/* ---- shadow.c ---- */

/* Who touched a word or a byte, when and where; or 0. From the top it has two flags, the number
   after the work-item's, the time and the place. Bit fields would take twice as long. */
typedef uint64_t stamp;
enum { MAX_TIME = (1 << 20) - 1, MAX_ITEMS = (1 << 28) - 1, CHUNK_CELLS = 1024, WORD = 4 };

struct cell {
  stamp write, reads[2];
};

/* What was done to a cell. Each stands for those before it too. */
enum use { UNTOUCHED, ATOMIC_READ, PLAIN_READ, ATOMIC_WRITE, PLAIN_WRITE, USES };

struct chunk {
  uint8_t uses[CHUNK_CELLS]; /* which are far quicker to go through than the cells */
  struct cell cells[CHUNK_CELLS];
  struct chunk *next;
};

/* Null once the shadow has reached its limit. */
struct chunk *shadow_grow(struct space *, bool of_bytes, size_t index);
void shadow_free(struct space *);
/* Appends the stretches of bytes that the launch has touched. False if there were too many. */
bool shadow_describe(const struct launch *, struct record *);

/* ---- races.c ---- */

/* For the rest of this group. */
void races_give_up(struct group *);
void races_read(struct item *, uint64_t site, uintptr_t address, struct space *);
/* This also stores the value, if there is one. */
void races_write(struct item *, uint64_t site, uintptr_t address, struct space *,
                 const void *value);
void races_acquire(struct group *, uint64_t semantics);
void races_release(struct group *, uint64_t semantics);
void races_leave(struct item *);
void probe_barrier(struct item *, uint64_t site, uint64_t scope, uint64_t memory_scope,
                   uint64_t semantics);
void probe_collective(struct item *, uint64_t scope);
void probe_fence(struct item *, uint64_t semantics, uint64_t may_communicate);

/* ---- faults.c ---- */

/* As in urtrace/trace/records.py. */
enum fault { OUTSIDE, FREED, FOREIGN, WILD, UNWRITTEN_USE, RACE, DIVERGENCE };

void put_place(struct record *, const struct places *, unsigned place);
/* Each is logged once in a launch. `other` is the second access of a race, or a value's use. */
void fault_report(struct group *, enum fault, const struct space *, struct access,
                  const struct access *other);

/* Values are mostly small, and a call of memcpy costs as much as the rest of a check. */
static inline void move_value(void *to, const void *from, size_t size) {
  if (size == 4)
    memcpy(to, from, 4);
  else if (size == 8)
    memcpy(to, from, 8);
  else
    memmove(to, from, size);
}
