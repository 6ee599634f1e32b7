/* The table of pages: who owns each, which protected ranges cover it, and so its protection. */
#include "protection.h"

#include <sys/mman.h>

enum { PAGE_BITS = 12, LEAF_BITS = 18, LEAF_PAGES = 1 << LEAF_BITS, LEAVES = 1 << 17 };
enum { EXEMPTION_WINDOW = 2 << 20, MAX_EXEMPTIONS = 1024 };

struct protection protection;
static struct page *leaves[LEAVES];
static struct span exemptions[MAX_EXEMPTIONS];
static size_t exemption_count;
static _Atomic long plain_ranges;

static struct page *entry(uintptr_t address, bool may_grow) {
  uintptr_t number = address >> PAGE_BITS, leaf = number >> LEAF_BITS;
  if (leaf >= LEAVES)
    return NULL;
  struct page *pages = LOAD(leaves[leaf]);
  if (!pages && may_grow)
    STORE(leaves[leaf], pages = map_pages(LEAF_PAGES * sizeof *pages));
  return pages ? &pages[number % LEAF_PAGES] : NULL;
}

enum owner pages_owner_at(uintptr_t address) {
  const struct page *page = entry(address, false);
  return page ? LOAD(page->owner) : PLAIN_MEMORY;
}

struct page pages_at(uintptr_t address) {
  LOCKED(PAGES_LOCK);
  const struct page *page = entry(address, false);
  return page ? *page : (struct page){0};
}

static bool is_protected(uintptr_t address) {
  return protection.has_begun && pages_at(address).access;
}
ON(page_is_protected, is_protected);

uintptr_t pages_first_protected(uintptr_t start, size_t size) {
  for (uintptr_t at = start; at - start < size && at >> PAGE_BITS >> LEAF_BITS < LEAVES;) {
    const struct page *page = entry(at, false);
    if (page && LOAD(page->access))
      return at;
    at = (at | (((uintptr_t)SMALLEST_PAGE << (page ? 0 : LEAF_BITS)) - 1)) + 1;
  }
  return 0;
}

/* A range of USM includes the rest of its last page, and so counts only if USM owns that page. */
static enum page_access access_by_ranges(const struct page *page) {
  for (int writes = 1; writes >= 0 && !page->is_abandoned; writes--)
    if (page->ranges[writes][true] || (page->owner && page->ranges[writes][false]))
      return writes ? CLOSED : READ_ONLY;
  return OPEN_PAGE;
}

static enum page_access due(const struct page *page, enum scope scope) {
  if (scope == SCOPE_NONE || page->exemption == FOR_ALL)
    return OPEN_PAGE;
  return scope == SCOPE_ALL && page->owner == FORBIDDEN_USM && !page->exemption
             ? CLOSED
             : access_by_ranges(page);
}

static void protect(struct span run, enum page_access access) {
  static const int flags[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
  if (run.start < run.end && mprotect((void *)run.start, run.end - run.start, flags[access]) &&
      access != OPEN_PAGE)
    log_skipped(UNCHECKED_PAGES_NOT_PROTECTED);
}

/* Runs `change` for each `page` that these bytes lie on, and then updates its protection. */
#define UPDATE(first, last, may_grow, change)                                                      \
  do {                                                                                             \
    LOCKED(PAGES_LOCK);                                                                            \
    struct span run = {0, 0};                                                                      \
    enum page_access wanted = OPEN_PAGE;                                                           \
    for (uintptr_t at = page_start(first); at < (last); at += SMALLEST_PAGE) {                     \
      struct page *page = entry(at, may_grow);                                                     \
      if (page)                                                                                    \
        change, extend(&run, &wanted, page, at);                                                   \
    }                                                                                              \
    protect(run, wanted);                                                                          \
  } while (0)

/* Adds the page to `run`, so that neighbours with the same change take one call of mprotect. */
static void extend(struct span *run, enum page_access *wanted, struct page *page, uintptr_t at) {
  enum page_access access = due(page, protection.scope);
  if (access == page->access)
    return;
  if (at != run->end || access != *wanted)
    protect(*run, *wanted), run->start = at;
  run->end = at + SMALLEST_PAGE;
  STORE(page->access, *wanted = access);
}

void pages_own(const void *start, size_t size, enum owner owner) {
  UPDATE((uintptr_t)start, (uintptr_t)start + size, true,
         (STORE(page->owner, owner), page->exemption = FOR_NOBODY));
}

static bool has_ranges(const struct page *page) {
  return memcmp(page->ranges, (struct page){0}.ranges, sizeof page->ranges) != 0;
}

bool pages_have_ranges(uintptr_t start, size_t size) {
  LOCKED(PAGES_LOCK);
  for (uintptr_t at = page_start(start); at < start + size; at += SMALLEST_PAGE) {
    const struct page *page = entry(at, false);
    if (page && has_ranges(page))
      return true;
  }
  return false;
}

/* Pages that are protected already have passed this test. */
static bool are_plain_data(uintptr_t start, uintptr_t end) {
  for (uintptr_t at = start, next; at < end; at = next + SMALLEST_PAGE) {
    next = pages_first_protected(at, end - at) ?: end;
    if (at < next && !mappings_are_plain_data(at, next))
      return false;
  }
  return true;
}

/* Unprotecting makes a page readable and writable, so only such pages may be protected. */
void pages_count_range(const struct protection_request *range) {
  bool is_plain = range->kind == PROTECTION_PLAIN_PAGES;
  uintptr_t start = range->start, end = range->end;
  int change = (int)range->value;
  LOCKED(PAGES_LOCK);
  bool is_fit = !is_plain || change < 0 || !protection.scope || are_plain_data(start, end);
  if (!is_fit)
    log_skipped(UNCHECKED_PAGES_NOT_PROTECTED);
  plain_ranges += is_plain ? change : 0;
  UPDATE(start, end, true,
         (page->ranges[range->writes][is_plain] += change,
          page->is_abandoned = has_ranges(page) && (page->is_abandoned || !is_fit)));
}

bool pages_have_plain_ranges(void) { return plain_ranges; }

void pages_abandon(uintptr_t start, size_t size) {
  UPDATE(start, start + size, false, page->is_abandoned = has_ranges(page));
}

void pages_reprotect(void) {
  LOCKED(PAGES_LOCK);
  while (exemption_count) {
    struct span opened = exemptions[--exemption_count];
    UPDATE(opened.start, opened.end, false, page->exemption = FOR_NOBODY);
  }
}

static bool is_like(uintptr_t address, const struct page *model) {
  const struct page *page = entry(address, false);
  return page && page->access == model->access && page->owner == model->owner;
}

/* It stays inside one window, so that a small command on a large allocation is cheap. */
void pages_unprotect(uintptr_t address, enum exemption whom) {
  LOCKED(PAGES_LOCK);
  if (exemption_count == MAX_EXEMPTIONS)
    pages_reprotect();
  struct page model = pages_at(address);
  struct span opened = {page_start(address), page_start(address) + SMALLEST_PAGE};
  while (model.access && opened.start % EXEMPTION_WINDOW && is_like(opened.start - 1, &model))
    opened.start -= SMALLEST_PAGE;
  while (model.access && opened.end % EXEMPTION_WINDOW && is_like(opened.end, &model))
    opened.end += SMALLEST_PAGE;
  exemptions[exemption_count++] = opened;
  UPDATE(opened.start, opened.end, false, page->exemption = larger(whom, page->exemption));
}

void pages_review(void) {
  for (uintptr_t leaf = 0; leaf < LEAVES; leaf++)
    if (LOAD(leaves[leaf]))
      UPDATE(leaf << LEAF_BITS << PAGE_BITS, (leaf + 1) << LEAF_BITS << PAGE_BITS, false, (void)0);
}
