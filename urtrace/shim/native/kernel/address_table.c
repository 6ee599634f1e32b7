/* The table in which a kernel on a GPU looks up an address: the allocations and their pieces, and
   between them what Linux says of the process's mappings. */
#include "gpu.h"

#include <search.h>

/* A GPU's driver reserves its addresses in the host's own address space, unless they lie beyond
   that. No device has memory between the last two of these. */
#define HOST_END (UINT64_C(1) << 47)
#define LOWER_END (UINT64_C(1) << 57)
#define UPPER_START (0 - LOWER_END)

static const struct pointer_limits UNKNOWN = {1, NO_LIMIT, 0}, NEVER = {1, 0, SPACE_IS_NEVER_VALID};

/* MAILBOXES_LOCK guards these, which serve the table that is being made. */
static struct address_table background, *made;
static size_t next_background;
static uintptr_t reached;           /* the rows cover all addresses below it */
static struct pointer_limits block; /* whose pieces are being added */

/* It ends the row before it, or replaces that one if it would be empty. */
static void begin_row(struct address_table *table, uintptr_t first, struct pointer_limits limits) {
  table->count -= table->count && table->rows[table->count - 1].first >= first;
  const struct address_row *last = table->count ? &table->rows[table->count - 1] : NULL;
  if (last && last->start == limits.start && last->size == limits.size &&
      last->space == limits.space)
    return;
  if (table->count == table->room &&
      !(table->rows = realloc(table->rows, (table->room += table->room + 64) * sizeof *last)))
    exit_out_of_memory();
  table->rows[table->count++] =
      (struct address_row){first, limits.start, limits.size, limits.space};
}

static struct pointer_limits unmapped(unsigned detail) {
  return (struct pointer_limits){1, 0, detail & ~TABLE_HAS_MAPPINGS ? SPACE_MAY_BE_REACHED : 0};
}

static bool add_mapping(struct mapping mapping, void *given) {
  unsigned detail = *(unsigned *)given;
  struct pointer_limits host = unmapped(detail);
  host.space |= SPACE_IS_HOST;
  bool is_host = mapping.is_anonymous && mapping.is_writable && !(detail & TABLE_HAS_NATIVE_CODE);
  if (mapping.start < SMALLEST_PAGE || mapping.end > HOST_END)
    return true;
  begin_row(&background, mapping.start, is_host ? host : UNKNOWN);
  begin_row(&background, mapping.end, unmapped(detail));
  return true;
}

static void read_background(unsigned detail) {
  background.count = 0;
  begin_row(&background, 0, NEVER);
  begin_row(&background, SMALLEST_PAGE, unmapped(detail));
  if (detail & TABLE_HAS_MAPPINGS && mappings_each(add_mapping, &detail)) {
    begin_row(&background, HOST_END, UNKNOWN);
    begin_row(&background, LOWER_END, NEVER);
    begin_row(&background, UPPER_START, UNKNOWN);
  } else {
    background.count = 1;
    begin_row(&background, SMALLEST_PAGE, UNKNOWN);
  }
}

static void add_background(uintptr_t end) {
  for (; next_background < background.count && reached < end; next_background++) {
    const struct address_row *row = &background.rows[next_background];
    uintptr_t row_end = next_background + 1 < background.count ? row[1].first : UINTPTR_MAX;
    if (row_end > reached)
      begin_row(made, reached, (struct pointer_limits){row->start, row->size, row->space});
    reached = larger(reached, smaller(row_end, end));
    if (row_end > end)
      break;
  }
}

/* An allocator may use any of its block, so no access to that is skipped. */
static void add_piece(const void *node, VISIT visit, int depth) {
  const struct piece *piece = *(struct piece *const *)node;
  if ((void)depth, visit != postorder && visit != leaf)
    return;
  uint64_t space = (piece->is_freed ? SPACE_FREED_USM : SPACE_USM) | SPACE_IS_PIECE;
  begin_row(made, piece->start,
            (struct pointer_limits){piece->start, piece->is_freed ? 0 : piece->size,
                                    space | SPACE_MAY_BE_REACHED});
  begin_row(made, piece->start + piece->size, block);
}

/* Virtual ranges that follow each other may be one array, so they count as unknown. A pool may
   have handed out again the memory whose free was only enqueued. */
static void add_allocation(const struct allocation *each) {
  uintptr_t start = (uintptr_t)each->start;
  bool is_freed = each->is_quarantined || each->freed;
  block = (struct pointer_limits){start, is_freed ? 0 : each->size,
                                  is_freed ? SPACE_FREED_USM : SPACE_USM};
  block.space |= each->freed || (each->pieces && !is_freed) ? SPACE_MAY_BE_REACHED : 0;
  add_background(start);
  begin_row(made, start, each->is_virtual || (each->freed && !each->is_pooled) ? UNKNOWN : block);
  if (!is_freed)
    twalk(each->pieces, add_piece);
  reached = start + each->size;
}

static uint64_t mapped_pages(void) {
  char text[32];
  return read_file(text, sizeof text, "/proc/self/statm") ? strtoull(text, NULL, 10) : 0;
}

/* Reading the mappings is slow, so it is done only if their total size has changed. */
bool address_table_update(struct address_table *table, unsigned detail) {
  uint64_t pages = detail & TABLE_HAS_MAPPINGS ? mapped_pages() : 0;
  if (table->count && table->allocations_changes == allocations_changes &&
      table->mapped_pages == pages && table->detail == detail)
    return false;
  if (!background.count || background.mapped_pages != pages || background.detail != detail)
    read_background(background.detail = detail), background.mapped_pages = pages;
  made = table, table->count = next_background = reached = 0;
  table->mapped_pages = pages, table->detail = detail;
  LOCKED(ALLOCATIONS_LOCK);
  table->allocations_changes = allocations_changes;
  allocations_in_order(add_allocation);
  add_background(UINTPTR_MAX);
  return true;
}

struct address_row address_table_find(const struct address_table *table, uintptr_t address) {
  const struct address_row *row = table->rows;
  for (size_t rest = table->count, half; (half = rest / 2); rest -= half)
    row += row[half].first <= address ? half : 0;
  return *row;
}
