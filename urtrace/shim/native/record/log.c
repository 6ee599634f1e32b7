/* This process's log: a ring in a mapped file, which outlives the process. The other side is
   urtrace/trace/live.py. */
#include "record.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>

enum { SPINS = 2000, TRIES_BEFORE_NAP = 200, NAP_NANOSECONDS = 1000, AHEAD = 1024 };

/* One word counts both records and bytes, so that the checker sees them change together. */
#define BYTE_MASK (ONE_RECORD - 1)
#define SWAP(word, old, new) __sync_bool_compare_and_swap(&(word), old, new)

struct write {
  const uint8_t *data;
  size_t size;
  uint64_t published; /* as it was before this write */
  bool is_done;
};

__thread struct thread this_thread;
_Atomic enum log_status log_status;
uint64_t *log_header;
char log_path[PATH_MAX + 64];
static pthread_t writer; /* a spin lock that knows its holder */

static void give_up(void) {
  STORE(LOG_WORD(LOST), 1);
  log_status = LOG_BROKEN;
}

/* A checker that cannot follow this process says so by marking its records lost. */
static bool may_wait(unsigned *naps) { return !LOAD(LOG_WORD(LOST)) && checker_await(naps); }

static bool wait_for_room(size_t size) {
  unsigned naps = 0;
  while (((LOAD(LOG_WORD(PUBLISHED)) - LOAD(LOG_WORD(CONSUMED))) & BYTE_MASK) + size > RING_SIZE) {
    uint64_t began = clock_now();
    if (!may_wait(&naps))
      return false;
    this_thread.overhead += clock_now() - began;
  }
  return true;
}

/* Doing this twice does no harm: the bytes are the same, and they are published once. */
static void append(struct write *write) {
  uint8_t *ring = (uint8_t *)log_header + HEADER_SIZE;
  uint64_t before = write->published;
  size_t at = before % RING_SIZE;
  size_t first = smaller(write->size, RING_SIZE - at);
  /* The checker's core has read these bytes last, and a swap would wait for them to come back. */
  prefetch_for_write(ring + (at + AHEAD) % RING_SIZE);
  memcpy(ring + at, write->data, first);
  if (first < write->size)
    memcpy(ring, write->data + first, write->size - first);
  uint64_t after = ((before & ~BYTE_MASK) + ONE_RECORD) | ((before + write->size) & BYTE_MASK);
  write->is_done = true;
  if (!SWAP(LOG_WORD(PUBLISHED), before, after))
    return;
  LOG_WORD(CALLS) += write->data[1] == RECORD_ENTER;
  if (at % SEGMENT_SIZE + write->size >= SEGMENT_SIZE)
    STORE(log_header[LOG_HEADER_SEGMENTS + after % RING_SIZE / SEGMENT_SIZE], after);
}

/* False once the log is broken. A signal handler takes the lock over from its own thread. */
static bool begin_writing(pthread_t self) {
  for (unsigned tries = 0; log_is_open(); tries++) {
    if (SWAP(writer, 0, self) || LOAD(writer) == self)
      return true;
    if (tries >= TRIES_BEFORE_NAP)
      nap(NAP_NANOSECONDS);
  }
  return false;
}

/* Unlike pthread_cleanup_push, this older function also runs its handler on a longjmp. */
extern void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
extern void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int is_run);

static __thread struct write *unfinished;

static void abandon_write(void *interrupted) {
  STORE(unfinished, (struct write *)interrupted);
  SWAP(writer, pthread_self(), 0);
}

/* Deferring signals would double the cost of a call. So if a signal handler logs in the middle of a
   write, it finishes that write and frees the lock, since it may exit and never return. A longjmp
   out of a write frees the lock too, and the record is then either whole or missing. */
void log_publish(struct record *record) {
  struct write *interrupted = LOAD(unfinished), write = {record->data, record->size, 0, false};
  pthread_t self = pthread_self();
  struct _pthread_cleanup_buffer on_jump;
  _pthread_cleanup_push(&on_jump, abandon_write, interrupted);
  while (!LOAD(write.is_done) && begin_writing(self)) {
    if (interrupted && interrupted->published == LOAD(LOG_WORD(PUBLISHED)))
      append(interrupted);
    write.published = LOAD(LOG_WORD(PUBLISHED));
    if (record->overflowed || !wait_for_room(record->size))
      give_up();
    STORE(unfinished, &write);
    if (log_is_open() && LOAD(writer) == self && write.published == LOAD(LOG_WORD(PUBLISHED)))
      append(&write);
    STORE(unfinished, interrupted);
    SWAP(writer, self, 0);
  }
  _pthread_cleanup_pop(&on_jump, false);
  record_free(record);
}

void log_skipped(const char *kind) { LOG(skipped, .kind = bytes_of(kind)); }

/* The mapping keeps the file's lock, which tells the checker that this process lives, and so no
   descriptor stays open in the program. Space is taken now: running out later would be SIGBUS. */
static bool map_file(const char *path) {
  const size_t size = HEADER_SIZE + RING_SIZE;
  int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0)
    return false;
  void *mapping = MAP_FAILED;
  if (!file_may_have(size))
    errno = EFBIG;
  else if (flock(file, LOCK_EX) == 0 && (errno = posix_fallocate(file, 0, (off_t)size)) == 0)
    mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  int error = errno;
  close(file);
  errno = error;
  if (mapping == MAP_FAILED)
    return false;
  madvise(mapping, size, MADV_DONTFORK);
  log_header = mapping;
  return true;
}

static void append_first(struct record *record) {
  append(&(struct write){record->data, record->size, LOG_WORD(PUBLISHED), false});
}

/* The checker looks only for files that end in .log, and so never sees one that is half made. */
bool log_create(const char *folder, struct record *process, struct record *test) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  char first_name[sizeof log_path - 4];
  snprintf(first_name, sizeof first_name, "%s/%lld%09ld-%d", folder, (long long)now.tv_sec,
           now.tv_nsec, getpid());
  snprintf(log_path, sizeof log_path, "%s.log", first_name);
  if (!map_file(first_name))
    return false;
  append_first(process), append_first(test);
  return rename(first_name, log_path) == 0;
}

bool log_await_checker(void) {
  uint64_t written = LOAD(LOG_WORD(PUBLISHED));
  for (unsigned spins = 0, naps = 0; (LOAD(LOG_WORD(ANSWERED)) - written) & ONE_RECORD / 2; spins++)
    if (spins < SPINS)
      sched_yield();
    else if (!log_is_open() || !may_wait(&naps))
      return give_up(), false;
  return true;
}

/* The status plus one, or 0 if the checker gives none. */
static int await_verdict(void) {
  unsigned naps = 0;
  while (!LOAD(LOG_WORD(VERDICT)) && checker_await(&naps)) {
  }
  return (int)LOAD(LOG_WORD(VERDICT));
}

bool log_is_of_ctest;

int log_close(enum ended_by ending) {
  if (log_header)
    STORE(LOG_WORD(ENDING), ending);
  bool takes_verdict = checker_is_own || (log_is_of_ctest && log_is_open() && !LOAD(LOG_WORD(LOST)));
  if (takes_verdict && ending == ENDED_BY_EXIT)
    fflush(NULL);
  int verdict = takes_verdict && log_header ? await_verdict() : 0;
  if (!checker_is_own && verdict > 1)
    say("this test has a finding, which the end of the run shows.");
  if (log_header && !verdict && (checker_clean_up_if_dead(log_path) || checker_is_own))
    say("the checker stopped, so this run is incomplete.");
  return verdict ? verdict - 1 : checker_is_own ? EXIT_STATUS_INCOMPLETE : 0;
}

IN_CHILD() {
  log_status = LOG_UNOPENED;
  writer = 0, log_header = NULL;
}
