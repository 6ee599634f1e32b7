/* The table of pages: whose each is, which leases it has, and so how it is protected. */
#include "protect.h"

#include <sys/mman.h>

enum { PAGE_BITS = 12, LEAF_BITS = 18, LEAF_PAGES = 1 << LEAF_BITS, LEAVES = 1 << 17 };
enum { LIFT_WINDOW = 2 << 20, MAX_LIFTS = 1024 };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct page *leaves[LEAVES];
static struct extent {
  uintptr_t start, end;
} lifts[MAX_LIFTS];
static size_t lift_count;
static _Atomic long plain_leases;

static struct page *entry(uintptr_t address, bool may_grow) {
  uintptr_t number = address >> PAGE_BITS, leaf = number >> LEAF_BITS;
  if (leaf >= LEAVES)
    return NULL;
  struct page *pages = __atomic_load_n(&leaves[leaf], __ATOMIC_ACQUIRE);
  if (!pages && may_grow)
    __atomic_store_n(&leaves[leaf], pages = map_pages(LEAF_PAGES * sizeof *pages),
                     __ATOMIC_RELEASE);
  return pages ? &pages[number % LEAF_PAGES] : NULL;
}

struct page pages_peek(uintptr_t address) {
  const struct page *page = entry(address, false);
  return page ? *page : (struct page){0};
}

struct page pages_at(uintptr_t address) {
  lock_take(&lock);
  struct page page = pages_peek(address);
  lock_leave(&lock);
  return page;
}

uintptr_t pages_first_protected(uintptr_t start, size_t size) {
  for (uintptr_t at = start; at - start < size && at >> PAGE_BITS >> LEAF_BITS < LEAVES;) {
    const struct page *page = entry(at, false);
    if (page && page->protection)
      return at;
    at = (at | (((uintptr_t)SMALLEST_PAGE << (page ? 0 : LEAF_BITS)) - 1)) + 1;
  }
  return 0;
}

/* A lease on USM includes the rest of its last page, and so counts only if that is its own. */
static enum protection leased(const struct page *page) {
  for (int writes = 1; writes >= 0 && !page->is_dropped; writes--)
    if (page->leases[writes][PLAIN_PAGES] || (page->owner && page->leases[writes][USM_PAGES]))
      return writes ? CLOSED : READ_ONLY;
  return OPEN_PAGE;
}

static enum protection due(const struct page *page, enum reach reach) {
  if (reach == NOTHING || page->lift == FOR_ALL)
    return OPEN_PAGE;
  return reach == EVERYTHING && page->owner == FORBIDDEN_USM && !page->lift ? CLOSED : leased(page);
}

static void protect(struct extent run, enum protection protection) {
  static const int access[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
  if (run.start < run.end && mprotect((void *)run.start, run.end - run.start, access[protection]) &&
      protection != OPEN_PAGE)
    log_skipped("pages_not_protected");
}

/* Runs `change` for each `page` that these bytes lie on, and protects them as is then due. */
#define UPDATE(first, last, may_grow, change)                                                      \
  do {                                                                                             \
    lock_take(&lock);                                                                              \
    struct extent run = {0, 0};                                                                    \
    enum protection wanted = OPEN_PAGE;                                                            \
    for (uintptr_t at = page_start(first); at < (last); at += SMALLEST_PAGE) {                     \
      struct page *page = entry(at, may_grow);                                                     \
      if (page)                                                                                    \
        change, extend(&run, &wanted, page, at);                                                   \
    }                                                                                              \
    protect(run, wanted);                                                                          \
    lock_leave(&lock);                                                                             \
  } while (0)

/* Neighbours that change alike take one system call. */
static void extend(struct extent *run, enum protection *wanted, struct page *page, uintptr_t at) {
  enum protection protection = due(page, protect_reach());
  if (protection == page->protection)
    return;
  if (at != run->end || protection != *wanted)
    protect(*run, *wanted), run->start = at;
  run->end = at + SMALLEST_PAGE;
  *wanted = page->protection = protection;
}

void pages_own(const void *start, size_t size, enum owner owner) {
  UPDATE((uintptr_t)start, (uintptr_t)start + size, true,
         (page->owner = owner, page->lift = NOT_LIFTED));
}

static bool has_leases(const struct page *page) {
  return memcmp(page->leases, (struct page){0}.leases, sizeof page->leases) != 0;
}

/* Those that are protected already have passed this test. */
static bool are_plain_data(uintptr_t start, uintptr_t end) {
  for (uintptr_t at = start, next; at < end; at = next + SMALLEST_PAGE) {
    next = pages_first_protected(at, end - at) ?: end;
    if (at < next && !mappings_are_plain_data(at, next))
      return false;
  }
  return true;
}

/* Afterwards a page is made readable and writable, so it must be just that to begin with. */
void pages_lease(uintptr_t start, uintptr_t end, bool writes, enum cover cover, int change) {
  lock_take(&lock);
  bool is_fit =
      cover != PLAIN_PAGES || change < 0 || !protect_reach() || are_plain_data(start, end);
  if (!is_fit)
    log_skipped("pages_not_protected");
  plain_leases += cover == PLAIN_PAGES ? change : 0;
  UPDATE(start, end, true,
         (page->leases[writes][cover] += change,
          page->is_dropped = has_leases(page) && (page->is_dropped || !is_fit)));
  lock_leave(&lock);
}

bool pages_have_plain_leases(void) { return plain_leases; }

void pages_drop(uintptr_t start, size_t size) {
  UPDATE(start, start + size, false, page->is_dropped = has_leases(page));
}

void pages_restore(void) {
  lock_take(&lock);
  while (lift_count) {
    struct extent lifted = lifts[--lift_count];
    UPDATE(lifted.start, lifted.end, false, page->lift = NOT_LIFTED);
  }
  lock_leave(&lock);
}

static bool is_like(uintptr_t address, const struct page *model) {
  const struct page *page = entry(address, false);
  return page && page->protection == model->protection && page->owner == model->owner;
}

/* The window keeps a small command on a large allocation cheap. */
void pages_lift(uintptr_t address, enum lift lift) {
  lock_take(&lock);
  if (lift_count == MAX_LIFTS)
    pages_restore();
  struct page model = pages_peek(address);
  struct extent lifted = {page_start(address), page_start(address) + SMALLEST_PAGE};
  while (model.protection && lifted.start % LIFT_WINDOW && is_like(lifted.start - 1, &model))
    lifted.start -= SMALLEST_PAGE;
  while (model.protection && lifted.end % LIFT_WINDOW && is_like(lifted.end, &model))
    lifted.end += SMALLEST_PAGE;
  lifts[lift_count++] = lifted;
  UPDATE(lifted.start, lifted.end, false, page->lift = lift > page->lift ? lift : page->lift);
  lock_leave(&lock);
}

void pages_review(void) {
  for (uintptr_t leaf = 0; leaf < LEAVES; leaf++)
    if (leaves[leaf])
      UPDATE(leaf << LEAF_BITS << PAGE_BITS, (leaf + 1) << LEAF_BITS << PAGE_BITS, false, (void)0);
}

/* The child has no checker to say when a lease ends. */
static void open_in_child(void) {
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  protect_stop();
}
IN_CHILD(open_in_child)
