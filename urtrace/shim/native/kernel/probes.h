/* The checks inside kernels. On a CPU device a kernel is code of this process, so its instrumented
   copy calls the probes as it runs. urtrace/kernels/probes.py declares those, and explains sites,
   origins and taints.

   The driver runs each work-group on one thread, and its work-items in turn or in lockstep. */
#pragma once

#include "base/address_set.h"
#include "instrumented.h"

enum { LINE_BITS = __builtin_ctz(MAX_LINES) };
static inline unsigned line_of(uint64_t site) { return site % MAX_LINES; }
static inline size_t size_of(uint64_t site) { return site >> SITE_SIZE_SHIFT; }
static inline uint8_t alignment_mask(uint64_t site) {
  return (uint8_t)(site >> SITE_ALIGNMENT_SHIFT);
}
static inline bool is_taint(uint64_t word) {
  return (word & ~(TAINT_COMPUTED | TAINT_PRIVATE | TAINT_UNDEFINED)) - TAINTED < MAX_LINES ||
         word - TAINT_RESULT < (TAINT_RESULT & -TAINT_RESULT);
}
static inline enum taint_cause cause_of(uint64_t taint) { return taint >> TAINT_CAUSE_SHIFT & 3; }
static inline bool is_variable(uintptr_t origin) { return origin - VARIABLE_ORIGIN <= UINT32_MAX; }

/* A part of an array of three dimensions, whose last is contiguous. */
struct elements {
  size_t offset[3], range[3], whole[3];
  size_t size; /* of each */
  bool may_be_read;
};

/* An allocation, a buffer or a variable that a launch uses, or a local array of one group. */
struct space {
  uintptr_t start;
  size_t size;
  enum space_kind kind;
  int argument;
  unsigned poison_unit; /* poison in a smaller read than this may be real data; 0 if it has none */
  uint32_t *taints;     /* for each local or private byte; null if code without probes uses it */
  _Atomic bool is_used;
  _Atomic bool is_only_read; /* by this launch, so its reads need no stamps */
  bool is_virtual;           /* so some of its bytes may not be mapped */
  struct elements discarded; /* of a buffer, until they are poisoned */
  char *former;              /* their values from before that, if the kernel may read them */
  struct chunk **shadows[2]; /* of whole words, and of single bytes */
  struct overlay *overlay;   /* where a dry run's writes have gone */
  struct space *next;
  bool is_global; /* of an argument: it is a pointer to global memory */
  uint16_t name;  /* of a variable: the number of its name, or 0 */
};

static inline bool holds(const struct space *space, uintptr_t address, size_t size) {
  return address - space->start < space->size && size <= space->size - (address - space->start);
}

struct image {
  _Atomic long holders; /* its handle, and launches */
  struct image_shape shape;
  bool *written;          /* for each pixel. Null if all count as written. */
  _Atomic bool is_shared; /* code without probes may have written it */
};

struct launch_images {
  _Atomic long holders; /* the launch, and its copies */
  struct image_argument {
    struct image *image;
    enum pixel_flag sampler;
  } arguments[];
};

enum { MAX_FAULTS = 32 };

/* A group's shape has its size along each axis. */
static inline uint64_t size_along(uint64_t shape, unsigned axis) {
  return (shape >> axis * SHAPE_BITS) % (1 << SHAPE_BITS);
}

enum scope { SCOPE_DEVICE = 1, SCOPE_GROUP, SCOPE_SUBGROUP }; /* as in SPIR-V */
/* No other scope makes a difference among the work-items of one launch. */
static inline enum scope scope_from(uint64_t given) {
  return larger(smaller(given, SCOPE_SUBGROUP), SCOPE_DEVICE);
}

/* A group's last release to each scope, of global and of local memory. It covers the stamps from
   before `time`, of the work-items that have released. It covers all from before `shared`. */
struct releases {
  struct release {
    uint32_t time, shared;
  } to[SCOPE_SUBGROUP][2];
};

struct launch {
  uint64_t serial, entered;
  uint32_t thread;
  unsigned checks, dimensions;
  uint64_t sizes[3], offsets[3], group_shape;
  _Atomic uint64_t items, finished; /* in a sample of its groups, the second counts those */
  struct history *history;
  struct sample {
    bool is_dry, is_lone;
    uint64_t stride, quota; /* the second is the number of work-items that it is to have */
    _Atomic uint64_t groups, items, work;
  } sample;
  struct program *program; /* whose variables it may use */
  /* For a launch that is recorded in a command buffer, and for its runs. graphs.c explains them. */
  struct recording *recording;
  bool is_pattern;
  struct launch *run, *replaced; /* the second is its pattern before an update */
  uint64_t items_begun;
  pthread_mutex_t lock;
  struct space *usm; /* the allocations and program-scope variables that it has touched */
  void *usm_tree;
  struct space *foreign; /* the pages of any other memory that a dry run has written */
  void *foreign_tree;
  struct launch_images *images; /* null if it has no image and no sampler */
  uint64_t groups, numbered;    /* its work-items. Both are 0 if there are too many for a stamp. */
  struct releases *releases;    /* for each group; null until one releases */
  uint32_t *release_times;      /* for each work-item, that of its last release */
  struct written_pointers {
    size_t count;
    struct written_pointer {
      unsigned argument;
      uintptr_t address;
    } all[];
  } *written; /* null if it may write any memory */
  _Atomic bool is_partial, is_over;
  _Atomic size_t fault_count;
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
  uint32_t copies;     /* how many group copies it has reached */
  uint8_t meetings[2]; /* how many of its group's it has reached, and of its sub-group's */
  bool has_acquired;
  uint32_t bypasses;    /* since its last meeting */
  unsigned bypass_line; /* of the last of those */
  struct privates *privates;
};

/* A work-group or a sub-group. All of its work-items meet at each barrier and group function. */
struct team {
  uint32_t size, waiting;
  uint32_t synced;  /* the time of a sub-group's last meeting */
  uint8_t meetings; /* that are over */
  bool has_diverged, is_at_barrier;
  unsigned line;       /* at which its work-items wait */
  uint64_t uniform;    /* what the first to come there has given */
  uint32_t bypasses;   /* how many that one had taken on its way */
  struct item *first;  /* to come there */
  struct item *leaver; /* the last that has ended */
};

struct access {
  uint32_t item;
  uint64_t site;
  uintptr_t address;
};

enum { CACHE_SIZE = 64, RECENT_SPACES = 32, SCRATCH = 1 << 12, SCRATCH_ALIGNMENT = 128 };

/* The work-group that a thread is running. Each thread has one, which it uses again and again. */
struct group {
  struct launch *launch;
  uint64_t serial, number;
  unsigned checks;
  uint32_t first, span; /* the number of its first item, and the size of a whole group */
  uint32_t count, entered, left;
  uint64_t work;            /* its accesses, and what else has taken as long */
  uint32_t kept, skipped;   /* of a sample: the work-items at each end that run, and the others */
  uint32_t time, synced[2]; /* now, and at the last barrier for global and for local memory */
  uint32_t met;             /* the time of the last meeting of any kind */
  bool has_stamped, is_dry;
  struct team team, *subgroups;
  uint32_t subgroup_count;
  struct ordering {
    bool has_communicated; /* by an atomic, or in a way that is not understood */
    bool has_unpublished;  /* releases, which count once an atomic write follows them */
    uint64_t fenced;       /* the memories, as in SPIR-V's semantics */
    /* A bit for each scope and memory that any work-item has acquired; and those before `met`. */
    unsigned acquired, shared;
    struct releases releases;
    uint64_t signal; /* the stamp of the last atomic write that another work-item here has read */
  } ordering;
  struct item *items;
  size_t item_room;
  struct privates *spare_privates;
  struct pending_copy *pending;
  uint32_t copies, pending_count;
  struct opaque *opaques;
  size_t opaque_count, opaque_room;
  struct space *locals;
  struct space *cache[CACHE_SIZE], *recent[RECENT_SPACES];
  unsigned recent_count;
  struct {
    uintptr_t origin, page;
  } foreign[CACHE_SIZE];
  struct address_set private_addresses;
  struct unwritten_read {
    struct access access;
    struct space space;
  } unwritten_reads[CACHE_SIZE];
  struct unset_read {
    uint16_t line, name;
  } unset_reads[CACHE_SIZE]; /* of private variables */
  char scratch[SCRATCH + SCRATCH_ALIGNMENT]; /* where a skipped access goes instead */
};

static inline size_t cache_slot(uintptr_t address) { return address * 0x9e3779b97f4a7c15 >> 58; }

/* ---- support.c ---- */

extern bool has_made_progress;
static inline void note_progress(void) {
  if (!__atomic_load_n(&has_made_progress, __ATOMIC_RELAXED))
    __atomic_store_n(&has_made_progress, true, __ATOMIC_RELAXED);
}
static inline size_t shadow_limit(void) { return settings.shadow_mebibytes << 20; }
void launch_mark_partial(struct launch *);
/* Stops looking for races, for the rest of this group. */
void races_give_up(struct group *);
/* The checks cannot go on without this memory, and the kernel cannot be stopped. */
void *allocate_or_exit(size_t count, size_t size);
_Noreturn void exit_out_of_memory(void);

/* ---- launch.c ---- */

/* It frees itself when its last work-item leaves. */
struct launch *launch_new(const struct launching *);
struct launch *launch_copy(const struct launch *pattern);
/* What is null stays as it is. */
void launch_set_range(struct launch *, const size_t *sizes, const size_t *offsets);
/* Its kind is SPACE_NONE unless the argument is a buffer or local memory. */
struct space space_of_argument(const struct api *, size_t index, struct argument, bool is_global);
void launch_set_argument(struct launch *, const struct api *, size_t index, struct argument);
/* The pointer at this offset in an argument. */
uintptr_t argument_word(struct argument, size_t offset);
void launch_free(struct launch *);
/* Frees it, and those that it has replaced. */
void launch_free_patterns(struct launch *);
/* For a launch of the program's own kernel. */
void launch_log_unchecked(const struct call *, enum reason);
/* Logs the bytes that it has used, which tells the checker that no more faults will come. */
void launch_end(struct launch *);

/* ---- samples.c ---- */

void samples_begin_group(struct group *, uint64_t groups);
static inline bool samples_skip(const struct group *group, uint64_t index) {
  return index >= group->kept && index + group->kept < group->count;
}
void samples_end_launch(const struct launch *);

/* ---- outside.c ---- */

/* The memory at this address, with the start and the size that inline checks are to use for it. */
struct space limits_at(uint64_t entered, uintptr_t address);

/* ---- overlay.c ---- */

void *overlay_at(struct space *, uintptr_t address, size_t size, bool writes);
/* Where the launch has the present value of these bytes. */
static inline const void *value_at(const struct space *space, uintptr_t address, size_t size) {
  return LOAD(space->overlay) ? overlay_at((struct space *)space, address, size, false)
                              : (const void *)address;
}

/* ---- spaces.c ---- */

/* Its start is 0 if neither an allocation nor a program-scope variable has the address. `entered`
   is the time of the launch that asks. */
struct space space_look_up(uint64_t entered, uintptr_t address);
/* A page of memory that is no allocation. Null if a read finds that none has been written. */
struct space *space_of_page(struct launch *, uintptr_t address, bool writes);
struct space *space_at(struct group *, uintptr_t address);
void spaces_forget(struct group *);
void spaces_end_group(struct group *);
void spaces_end_launch(struct launch *);
bool is_private(const struct group *, uintptr_t address);
bool is_near_private(const struct group *, uintptr_t address);

/* ---- accesses.c ---- */

/* Like `probe_copy`, but unwritten local memory becomes poison in global memory. */
void copy_element(struct item *, uint64_t site, uintptr_t target, uintptr_t target_origin,
                  uintptr_t source, uintptr_t source_origin);

/* ---- pending.c ---- */

/* False if the group has too many. */
bool pending_add(struct item *, uint64_t site, const struct group_copy *);
void pending_wait(struct item *, uint64_t event);
/* Checks an access against the copies that the work-item has not waited for. */
void pending_check(struct item *, uint64_t site, uintptr_t address, const struct space *);
void pending_leave(struct item *);
void pending_forget(struct group *);

/* ---- images.c ---- */

extern bool are_all_images_written; /* for all that the shim can tell */
/* Gives a launch its images and samplers. */
void images_launch(const struct kernel *, struct launch *);
/* A copy of a recorded launch gets a new argument. If that is an image or a sampler, none of its
   images is checked any more. */
void images_update(struct launch *copy, size_t index);
void images_end_launch(struct launch *);

/* ---- private.c ---- */

/* Null if the variable's lifetime has not begun. */
struct space *private_space(const struct item *, uintptr_t origin);
/* Code without probes may write there from now on. Returns the origin that the pointer then has. */
uintptr_t private_forget(const struct item *, uintptr_t origin);
void private_leave(struct item *);
void private_free(struct group *);

/* ---- unwritten.c ---- */

/* As a float it is tiny, as an index it is huge, and its bytes are rare in text and in flags. */
static const uint32_t POISON = 0x9db7c5a3;

static inline uint8_t poison_at(uintptr_t address) { return (uint8_t)(POISON >> address % 4 * 8); }
/* A byte's state is one of these two, or else a taint without its details. */
enum { NEVER_WRITTEN, WRITTEN };
/* By its first byte. It does not look into a dry run's overlay. */
static inline bool is_surely_written(const struct space *space, uintptr_t address) {
  return space->taints ? space->taints[address - space->start] == WRITTEN
                       : *(const uint8_t *)address != poison_at(address);
}
bool looks_poisoned(const void *value, uintptr_t address, size_t size);
uint64_t unwritten_read(struct item *, uint64_t site, uintptr_t address, const struct space *);
/* Keeps the read for a finding, and returns its taint. */
uint64_t unwritten_note(struct item *, uint64_t site, uintptr_t address, const struct space *);
/* What to store in place of a tainted value, so that a later kernel still finds it unwritten. */
const void *unwritten_value(struct group *, const struct space *, uintptr_t address,
                            const void *value, size_t size);
/* `value` is null where it is not known. */
void unwritten_write(struct item *, uint64_t site, uintptr_t address, struct space *,
                     const void *value, uint64_t taint);

/* ---- undefined.c ---- */

/* Reports that the result with this taint is used at the site. */
void undefined_use(struct item *, uint64_t site, uint64_t taint);

/* ---- no_init.c ---- */

/* `given` must still point to the caller's own bytes. */
void no_init_note_argument(struct kernel *, size_t index, struct argument given);
void no_init_forget(struct kernel *);
/* Call it once the launch has its arguments. */
void no_init_plan(const struct kernel *, struct launch *);
void no_init_discard(struct launch *, struct space *buffer, uintptr_t start);

/* ---- usm.c ---- */

/* The allocation at this address, for a launch of this time. Its start is null if there is none. */
struct allocation usm_for(uint64_t entered, uintptr_t address);
void usm_note_use(struct group *, struct space *, struct access);

/* ---- shadow.c ---- */

/* Who touched a word or a byte, when and where; or 0. From its top bit on it has a flag, an
   atomic's scope, the work-item's number plus one, the time and the line. Bit fields would take
   twice as long. */
typedef uint64_t stamp;
enum { MAX_TIME = (1 << 20) - 1, MAX_ITEMS = (1 << 27) - 1, CHUNK_CELLS = 1024, WORD = 4 };

struct cell {
  stamp write, reads[2];
};

/* What was done to a cell. A cell keeps the highest of these that applies. */
enum use { UNTOUCHED, ATOMIC_READ, PLAIN_READ, ATOMIC_WRITE, PLAIN_WRITE, USES };

struct chunk {
  uint8_t uses[CHUNK_CELLS]; /* a summary, which is far quicker to scan than the cells */
  union {
    struct cell cells[CHUNK_CELLS];
    uint16_t lines[CHUNK_CELLS]; /* of each first read, in a space that is only read */
  };
  struct chunk *next;
};

/* Null once the shadow has reached its limit. */
struct chunk *shadow_grow(struct space *, bool of_bytes, size_t index);
void shadow_free(struct space *);
/* Logs the regions of bytes that the launch has touched. */
void shadow_log(const struct launch *);

/* ---- races.c ---- */

/* The site of an atomic has its scope here. */
enum { SITE_SCOPE_SHIFT = LINE_BITS };

void races_read(struct item *, uint64_t site, uintptr_t address, struct space *);
/* This also stores the value in `place`, if there is one. */
void races_write(struct item *, uint64_t site, uintptr_t address, struct space *, void *place,
                 const void *value);

/* ---- releases.c ---- */

/* SPIR-V's memory semantics. */
enum { ACQUIRES = 0x2 | 0x8 | 0x10, RELEASES = 0x4 | 0x8 | 0x10 };
enum { FENCES_LOCAL = 0x100, FENCES_GLOBAL = 0x200, FENCES_ALL = FENCES_LOCAL | FENCES_GLOBAL };

void releases_acquire(struct item *, enum scope, uint64_t semantics);
void releases_release(struct item *, enum scope, uint64_t semantics);
/* An atomic write lets other work-items see the group's releases. */
void releases_publish(struct group *);
/* Whether a release and an acquire, both of at least this scope, may put the stamp first. */
bool releases_order(stamp earlier, const struct item *, bool is_local, enum scope);

/* ---- meetings.c ---- */

void meetings_leave(struct item *);
/* Whether the work-item has gone past a barrier that others of its group have missed. */
bool meetings_is_ahead(const struct item *);

/* ---- faults.c ---- */

/* One of the kernel's source lines, as a field of a record. */
struct bytes line_encoded(const struct history *, unsigned line);
struct probed_space_fields space_fields(const struct history *, const struct space *);
/* `id` is the work-item's global id. */
struct probed_access_fields access_fields(const struct history *, uint64_t site, uintptr_t address,
                                          struct numbers id);
/* A launch logs each fault once. `other` is the earlier access of a race, or a value's use. */
void fault_report(struct group *, enum fault_kind, const struct space *, struct access,
                  const struct access *other);
#define DETAILS(...)                                                                               \
  (struct numbers){(uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8}
void fault_report_with(struct group *, enum fault_kind, const struct space *, struct access,
                       const struct access *other, struct numbers details);
void fault_report_pixel(struct group *, enum fault_kind, const struct space *, struct access,
                        const struct probed_pixel_fields *);

/* Values are mostly small, and a call of memcpy costs as much as the rest of a check. */
static inline void move_value(void *to, const void *from, size_t size) {
  if (size == 4)
    memcpy(to, from, 4);
  else if (size == 8)
    memcpy(to, from, 8);
  else
    memmove(to, from, size);
}
