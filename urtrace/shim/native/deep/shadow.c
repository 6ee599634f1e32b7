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

static void give_back(struct chunk *chunk) { chunk->next = spare, spare = chunk; }

/* A chunk is cleared as it is taken, since it is then about to be in the cache anyway. */
struct chunk *shadow_grow(struct space *space, bool of_bytes, size_t index) {
  pthread_mutex_lock(&lock);
  struct chunk **shadow = space->shadows[of_bytes];
  if (!shadow && (shadow = calloc(chunk_count(space, of_bytes), sizeof *shadow)))
    __atomic_store_n(&space->shadows[of_bytes], shadow, __ATOMIC_RELEASE);
  struct chunk *chunk = shadow ? take_chunk() : NULL, *earlier = NULL;
  pthread_mutex_unlock(&lock);
  if (!chunk)
    return NULL;
  size_t rest = space->size / unit_of(of_bytes) - index * CHUNK_CELLS;
  memset(chunk->uses, 0, sizeof chunk->uses);
  memset(chunk->cells, 0, (rest < CHUNK_CELLS ? rest : CHUNK_CELLS) * sizeof *chunk->cells);
  if (__atomic_compare_exchange_n(&shadow[index], &earlier, chunk, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE))
    return chunk;
  pthread_mutex_lock(&lock);
  give_back(chunk);
  pthread_mutex_unlock(&lock);
  return earlier;
}

void shadow_free(struct space *space) {
  for (int of_bytes = 0; of_bytes < 2; of_bytes++) {
    struct chunk **shadow = space->shadows[of_bytes];
    if (!shadow)
      continue;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < chunk_count(space, of_bytes); i++)
      if (shadow[i])
        give_back(shadow[i]);
    pthread_mutex_unlock(&lock);
    free(shadow);
  }
}

/* ---- What a launch has touched ---- */

/* Rows of bytes that were used in one way. */
struct stretch {
  const struct space *space;
  enum use use;
  unsigned place;
  size_t offset, width, pitch, rows;
};

struct stretches {
  struct stretch *latest[USES]; /* in the space at hand */
  size_t count;
  bool is_cut;
  struct stretch all[MAX_STRETCHES];
};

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
  struct stretch row = {.use = UNTOUCHED};
  size_t unit = unit_of(of_bytes);
  memset(found->latest, 0, sizeof found->latest);
  for (size_t index = 0; shadow && index < chunk_count(space, of_bytes) && !found->is_cut;
       index++) {
    const struct chunk *chunk = shadow[index];
    if (!chunk)
      add_row(found, row), row.use = UNTOUCHED;
    for (size_t at = 0; chunk && at < CHUNK_CELLS; at++, row.width += unit) {
      enum use use = chunk->uses[at];
      if (use == row.use)
        continue;
      add_row(found, row);
      stamp first = use >= ATOMIC_WRITE ? chunk->cells[at].write : chunk->cells[at].reads[0];
      row = (struct stretch){space, use, place_of(first), (index * CHUNK_CELLS + at) * unit,
                             .rows = 1};
    }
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
    put_bool(record, each->use >= ATOMIC_WRITE);
    put_bool(record, each->use == ATOMIC_READ || each->use == ATOMIC_WRITE);
    put_place(record, launch->places, each->place);
  }
  bool is_whole = !found->is_cut;
  free(found);
  return is_whole;
}

static void unlock_in_child(void) { pthread_mutex_init(&lock, NULL); }
IN_CHILD(unlock_in_child)
