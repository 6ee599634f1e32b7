/* Shadow memory: a cell for each word that a launch touches, or for each byte of smaller accesses.
   It comes in chunks, from a pool of bounded size. */
#include "probes.h"

enum { CHUNKS_PER_SLAB = 256, MAX_REGIONS = 1024 };

static struct chunk *spare, *slab;
static size_t slab_room, chunks;

static size_t unit_of(bool of_bytes) { return of_bytes ? 1 : WORD; }

static size_t chunk_count(const struct space *space, bool of_bytes) {
  return space->size / unit_of(of_bytes) / CHUNK_CELLS + 1;
}

static struct chunk *take_chunk(void) {
  struct chunk *chunk = spare;
  if (chunk)
    return spare = chunk->next, chunk;
  if ((chunks + 1) * sizeof *chunk > shadow_limit())
    return NULL;
  if (!slab_room) {
    if (!(slab = map_pages(CHUNKS_PER_SLAB * sizeof *slab)))
      return NULL;
    slab_room = CHUNKS_PER_SLAB;
  }
  return chunks++, &slab[--slab_room];
}

static void give_back(struct chunk *chunk) { chunk->next = spare, spare = chunk; }

static struct chunk *take_chunk_for(struct space *space, bool of_bytes) {
  LOCKED(SHADOW_LOCK);
  if (!space->shadows[of_bytes])
    STORE(space->shadows[of_bytes], calloc(chunk_count(space, of_bytes), sizeof(struct chunk *)));
  return space->shadows[of_bytes] ? take_chunk() : NULL;
}

/* A chunk is cleared as it is taken, since it is then about to be in the cache anyway. */
struct chunk *shadow_grow(struct space *space, bool of_bytes, size_t index) {
  struct chunk *chunk = take_chunk_for(space, of_bytes), *earlier = NULL;
  if (!chunk)
    return NULL;
  struct chunk **shadow = LOAD(space->shadows[of_bytes]);
  size_t rest = space->size / unit_of(of_bytes) - index * CHUNK_CELLS;
  memset(chunk->uses, 0, sizeof chunk->uses);
  if (!space->is_only_read)
    memset(chunk->cells, 0, smaller(rest, CHUNK_CELLS) * sizeof *chunk->cells);
  if (__atomic_compare_exchange_n(&shadow[index], &earlier, chunk, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE))
    return chunk;
  LOCKED(SHADOW_LOCK);
  give_back(chunk);
  return earlier;
}

void shadow_free(struct space *space) {
  for (int of_bytes = 0; of_bytes < 2; of_bytes++) {
    struct chunk **shadow = space->shadows[of_bytes];
    if (!shadow)
      continue;
    LOCKED(SHADOW_LOCK);
    for (size_t i = 0; i < chunk_count(space, of_bytes); i++)
      if (shadow[i])
        give_back(shadow[i]);
    free(shadow);
  }
}

/* ---- What a launch has touched ---- */

/* Rows of bytes that were used in one way. */
struct region {
  const struct space *space;
  enum use use;
  unsigned line;
  size_t offset, width, pitch, rows;
};

struct regions {
  const struct history *history;
  struct region *latest[USES]; /* for each use, in the space that is being scanned */
  size_t count;
  bool is_cut;
  struct region all[MAX_REGIONS];
};

static void add_row(struct regions *found, struct region row) {
  struct region *last = found->latest[row.use];
  if (row.use == UNTOUCHED)
    return;
  if (last && last->width == row.width &&
      (last->rows == 1 || row.offset == last->offset + last->rows * last->pitch))
    last->pitch = (row.offset - last->offset) / last->rows, last->rows++;
  else if (found->count < MAX_REGIONS)
    *(found->latest[row.use] = &found->all[found->count++]) = row;
  else
    found->is_cut = true;
}

static unsigned first_line(const struct space *space, const struct chunk *chunk, size_t at) {
  const struct cell *cell = &chunk->cells[at];
  if (space->is_only_read)
    return chunk->lines[at];
  return line_of(chunk->uses[at] >= ATOMIC_WRITE ? cell->write : cell->reads[0]);
}

static void find_regions(struct regions *found, const struct space *space, bool of_bytes) {
  struct chunk **shadow = space->shadows[of_bytes];
  struct region row = {.use = UNTOUCHED};
  size_t unit = unit_of(of_bytes);
  memset(found->latest, 0, sizeof found->latest);
  for (size_t index = 0; shadow && index < chunk_count(space, of_bytes) && !found->is_cut;
       index++) {
    const struct chunk *chunk = shadow[index];
    if (!chunk)
      add_row(found, row), row.use = UNTOUCHED;
    if (chunk && *chunk->uses == row.use &&
        !memcmp(chunk->uses, chunk->uses + 1, CHUNK_CELLS - 1)) {
      row.width += CHUNK_CELLS * unit;
      continue;
    }
    for (size_t at = 0; chunk && at < CHUNK_CELLS; at++, row.width += unit) {
      enum use use = chunk->uses[at];
      if (use == row.use)
        continue;
      add_row(found, row);
      unsigned line = use ? first_line(space, chunk, at) : 0;
      row = (struct region){space, use, line, (index * CHUNK_CELLS + at) * unit, .rows = 1};
    }
  }
  add_row(found, row);
}

static void put_regions(struct record *record, const void *given) {
  const struct regions *found = given;
  put_array(record, found->count);
  for (const struct region *each = found->all; each < found->all + found->count; each++) {
    struct touched_region_fields fields = {.argument = each->space->argument,
                                           .start = each->space->start,
                                           .offset = each->offset,
                                           .width = each->width,
                                           .pitch = each->pitch,
                                           .rows = each->rows,
                                           .writes = each->use >= ATOMIC_WRITE,
                                           .is_atomic = each->use == ATOMIC_READ ||
                                                        each->use == ATOMIC_WRITE,
                                           .lines = line_encoded(found->history, each->line)};
    put_touched_region(record, fields);
  }
}

void shadow_log(const struct launch *launch) {
  struct regions *found = allocate_or_exit(1, sizeof *found);
  found->history = launch->history;
  for (int of_bytes = 0; of_bytes < 2; of_bytes++) {
    for (const struct space *usm = launch->usm; usm; usm = usm->next)
      find_regions(found, usm, of_bytes);
    for (size_t i = 0; i < launch->argument_count; i++)
      find_regions(found, &launch->arguments[i], of_bytes);
  }
  LOG(touched, .thread = launch->thread, .entered = launch->entered,
      .regions = {put_regions, found}, .is_whole = !found->is_cut && !launch->is_partial);
  free(found);
}
