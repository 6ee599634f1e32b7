/* The shadow: a cell for each word that a launch touches, or for each byte of smaller accesses.
   It comes in chunks, from a pool of bounded size. */
#include "deep.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CHUNKS_PER_SLAB = 256, MAX_STRETCHES = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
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
  if ((chunks + 1) * sizeof *chunk > deep_limit())
    return NULL;
  if (!slab_room) {
    slab = mmap(NULL, CHUNKS_PER_SLAB * sizeof *slab, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED)
      return NULL;
    slab_room = CHUNKS_PER_SLAB;
  }
  return chunks++, &slab[--slab_room];
}

struct chunk *shadow_grow(struct space *space, bool of_bytes, size_t index) {
  pthread_mutex_lock(&lock);
  struct chunk **shadow = space->shadows[of_bytes];
  if (!shadow && (shadow = calloc(chunk_count(space, of_bytes), sizeof *shadow)))
    __atomic_store_n(&space->shadows[of_bytes], shadow, __ATOMIC_RELEASE);
  struct chunk *chunk = shadow ? shadow[index] ?: take_chunk() : NULL;
  if (chunk)
    __atomic_store_n(&shadow[index], chunk, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&lock);
  return chunk;
}

void shadow_free(struct space *space) {
  for (int of_bytes = 0; of_bytes < 2; of_bytes++) {
    struct chunk **shadow = space->shadows[of_bytes];
    size_t cells = space->size / unit_of(of_bytes);
    for (size_t i = 0; shadow && i < chunk_count(space, of_bytes); i++) {
      if (!shadow[i])
        continue;
      size_t rest = cells - i * CHUNK_CELLS;
      memset(shadow[i]->cells, 0, (rest < CHUNK_CELLS ? rest : CHUNK_CELLS) * sizeof(struct cell));
      pthread_mutex_lock(&lock);
      shadow[i]->next = spare, spare = shadow[i];
      pthread_mutex_unlock(&lock);
    }
    free(shadow);
  }
}

/* ---- What a launch has touched ---- */

/* Rows of bytes that were used in one way. */
struct stretch {
  const struct space *space;
  unsigned use, place;
  size_t offset, width, pitch, rows;
};

enum { UNTOUCHED, READ = 1, WRITE = 2, ATOMICALLY = 4, USES = 8 };

struct stretches {
  struct stretch *latest[USES]; /* in the space at hand */
  size_t count;
  bool is_cut;
  struct stretch all[MAX_STRETCHES];
};

static unsigned use_of(const struct cell *cell) {
  if (cell->write.item_after)
    return WRITE | cell->write.is_atomic * ATOMICALLY;
  return cell->reads[0].item_after ? READ | cell->reads[0].is_atomic * ATOMICALLY : UNTOUCHED;
}

static void add_row(struct stretches *found, struct stretch row) {
  struct stretch *last = found->latest[row.use];
  if (row.use == UNTOUCHED)
    return;
  if (last && last->width == row.width &&
      (last->rows == 1 || row.offset == last->offset + last->rows * last->pitch))
    last->pitch = (row.offset - last->offset) / last->rows, last->rows++;
  else if (found->count < MAX_STRETCHES)
    *(found->latest[row.use] = &found->all[found->count++]) = row;
  else
    found->is_cut = true;
}

static void find_stretches(struct stretches *found, const struct space *space, bool of_bytes) {
  struct chunk **shadow = space->shadows[of_bytes];
  static const struct cell nothing;
  struct stretch row = {space, .rows = 1};
  size_t unit = unit_of(of_bytes), cells = space->size / unit;
  memset(found->latest, 0, sizeof found->latest);
  for (size_t at = 0; shadow && at < cells && !found->is_cut; at++) {
    const struct chunk *chunk = shadow[at / CHUNK_CELLS];
    const struct cell *cell = chunk ? &chunk->cells[at % CHUNK_CELLS] : &nothing;
    unsigned use = use_of(cell);
    if (use != row.use) {
      add_row(found, row);
      row = (struct stretch){space, use, (use & WRITE ? cell->write : cell->reads[0]).place,
                             at * unit, .rows = 1};
    }
    row.width += unit;
    at += chunk ? 0 : CHUNK_CELLS - 1;
  }
  add_row(found, row);
}

bool shadow_describe(const struct launch *launch, struct record *record) {
  struct stretches *found = deep_allocate(1, sizeof *found);
  for (int of_bytes = 0; of_bytes < 2; of_bytes++) {
    for (const struct space *usm = launch->usm; usm; usm = usm->next)
      find_stretches(found, usm, of_bytes);
    for (size_t i = 0; i < launch->argument_count; i++)
      find_stretches(found, &launch->arguments[i], of_bytes);
  }
  put_array(record, found->count);
  for (const struct stretch *each = found->all; each < found->all + found->count; each++) {
    put_array(record, 9);
    put_signed(record, each->space->argument);
    put_unsigned(record, each->space->start);
    put_unsigned(record, each->offset);
    put_unsigned(record, each->width);
    put_unsigned(record, each->pitch);
    put_unsigned(record, each->rows);
    put_bool(record, each->use & WRITE);
    put_bool(record, each->use & ATOMICALLY);
    put_place(record, launch->places, each->place);
  }
  bool is_whole = !found->is_cut;
  free(found);
  return is_whole;
}

static void unlock_in_child(void) { pthread_mutex_init(&lock, NULL); }
IN_CHILD(unlock_in_child)
