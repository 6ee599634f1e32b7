/* This process's log: a ring in a mapped file, which outlives the process. The other side is
   urtrace/trace/live.py. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HEADER_SIZE = 4096, RING_SIZE = 4 << 20, EXIT_INCOMPLETE = 24, NO_VERDICT = -1 };
enum { STRETCH = 32 << 10, MARKS = RING_SIZE / STRETCH };
enum { SPINS = 2000, TRIES_BEFORE_NAP = 200, NAP_NANOSECONDS = 1000 };

/* One word counts both records and bytes, so that the checker sees them change together. */
#define ONE_RECORD (UINT64_C(1) << 40)
#define BYTE_MASK (ONE_RECORD - 1)

struct header {
  uint64_t published, ending, lost, calls;
  _Alignas(64) uint64_t consumed; /* these words are the checker's */
  uint64_t verdict;               /* the status plus one */
  uint64_t checked;               /* the bytes whose questions it has answered */
  uint64_t replies, lost_replies;
  /* What `published` was as it entered each stretch of the ring, to read that in parts. */
  _Alignas(64) uint64_t marks[MARKS];
  _Alignas(HEADER_SIZE / 2) struct mailbox mailbox;
};

struct write {
  const uint8_t *data;
  size_t size;
  uint64_t published; /* before it */
  bool is_done;
};

enum status { UNOPENED, OPEN, BROKEN };

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t writer; /* a lock that knows its holder */
static enum status status;
static struct header *header;
static char log_path[PATH_MAX + 64];
static bool forked, checked, measured, own_checker;

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define SWAP(word, old, new) __sync_bool_compare_and_swap(&(word), old, new)

static void give_up(void) {
  STORE(header->lost, 1);
  STORE(status, BROKEN);
}

/* A checker that cannot follow this process says so by marking its records lost. */
static bool may_wait(unsigned *naps) { return !LOAD(header->lost) && checker_await(naps); }

static bool wait_for_room(size_t size) {
  unsigned naps = 0;
  while (((LOAD(header->published) - LOAD(header->consumed)) & BYTE_MASK) + size > RING_SIZE) {
    uint64_t began = clock_now();
    if (!may_wait(&naps))
      return false;
    call_overhead += clock_now() - began;
  }
  return true;
}

/* Doing this twice does no harm: the bytes are the same, and they are published once. */
static void append(struct write *write) {
  uint8_t *ring = (uint8_t *)header + HEADER_SIZE;
  uint64_t before = write->published;
  size_t at = before % RING_SIZE;
  size_t first = write->size < RING_SIZE - at ? write->size : RING_SIZE - at;
  memcpy(ring + at, write->data, first);
  if (first < write->size)
    memcpy(ring, write->data + first, write->size - first);
  uint64_t after = ((before & ~BYTE_MASK) + ONE_RECORD) | ((before + write->size) & BYTE_MASK);
  write->is_done = true;
  if (!SWAP(header->published, before, after))
    return;
  header->calls += write->data[1] == R_ENTER;
  if (at % STRETCH + write->size >= STRETCH)
    STORE(header->marks[after % RING_SIZE / STRETCH], after);
}

/* False once the log is broken. A signal handler takes the lock over from its own thread. */
static bool begin_writing(pthread_t self) {
  const struct timespec nap = {0, NAP_NANOSECONDS};
  for (unsigned tries = 0; LOAD(status) == OPEN; tries++) {
    if (SWAP(writer, 0, self) || LOAD(writer) == self)
      return true;
    if (tries >= TRIES_BEFORE_NAP)
      syscall(SYS_nanosleep, &nap, NULL);
  }
  return false;
}

/* glibc runs a handler of this older kind also when a longjmp leaves its function. */
extern void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
extern void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int is_run);

static __thread struct write *unfinished;

static void abandon_write(void *interrupted) {
  STORE(unfinished, (struct write *)interrupted);
  SWAP(writer, pthread_self(), 0);
}

/* Deferring signals would double the cost of a call. So a handler that interrupts a write finishes
   it, and leaves the lock free, since it may exit and never return. A handler that jumps out of a
   write leaves the lock free too, and the record is either whole or missing. */
void log_publish(struct record *record) {
  struct write *interrupted = LOAD(unfinished), write = {record->data, record->size, 0, false};
  pthread_t self = pthread_self();
  struct _pthread_cleanup_buffer on_jump;
  _pthread_cleanup_push(&on_jump, abandon_write, interrupted);
  while (!LOAD(write.is_done) && begin_writing(self)) {
    if (interrupted && interrupted->published == LOAD(header->published))
      append(interrupted);
    write.published = LOAD(header->published);
    if (record->overflowed || !wait_for_room(record->size))
      give_up();
    STORE(unfinished, &write);
    if (LOAD(status) == OPEN && LOAD(writer) == self && write.published == LOAD(header->published))
      append(&write);
    STORE(unfinished, interrupted);
    SWAP(writer, self, 0);
  }
  _pthread_cleanup_pop(&on_jump, false);
  record_free(record);
}

void log_skipped(const char *kind) {
  struct record record;
  record_begin(&record, R_SKIPPED, 1);
  put_text(&record, kind);
  log_publish(&record);
}

void log_number(enum record_tag tag, uint64_t number) {
  struct record record;
  record_begin(&record, tag, 1);
  put_unsigned(&record, number);
  log_publish(&record);
}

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
  header = mapping;
  return true;
}

static void append_first(struct record *record) {
  append(&(struct write){record->data, record->size, header->published, false});
  record_free(record);
}

static void describe_process(void) {
  struct record record;
  process_describe(&record, forked);
  append_first(&record);
  process_describe_test(&record);
  append_first(&record);
}

/* A test runner calls this once it has changed URTRACE_TEST. */
__attribute__((visibility("default"))) void urtraceTestChanged(void) {
  struct record record;
  pthread_mutex_lock(&open_lock);
  process_describe_test(&record);
  log_publish(&record);
  pthread_mutex_unlock(&open_lock);
}

static bool open_log(void) {
  const char *folder = checker_folder(&own_checker);
  if (!folder)
    return false;
  settings_load(folder);
  stack_configure();
  checked = !setting("URTRACE_RECORD_ONLY");
  measured = checked && setting("URTRACE_MEASURE");
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  char draft[sizeof log_path - 4];
  snprintf(draft, sizeof draft, "%s/%lld%09ld-%d", folder, (long long)now.tv_sec, now.tv_nsec,
           getpid());
  snprintf(log_path, sizeof log_path, "%s.log", draft);
  if (!map_file(draft))
    return false;
  describe_process();
  return rename(draft, log_path) == 0;
}

bool log_ready(void) {
  if (LOAD(status) == UNOPENED) {
    pthread_mutex_lock(&open_lock);
    if (LOAD(status) == UNOPENED) {
      bool opened = open_log();
      if (!opened && stderr_is_open())
        dprintf(STDERR_FILENO, "urtrace: cannot open a log (%m), so this process is not traced. "
                               "Set TMPDIR to a writable folder with free space.\n");
      if (!opened && own_checker)
        checker_dismiss();
      STORE(status, opened ? OPEN : BROKEN);
    }
    pthread_mutex_unlock(&open_lock);
  }
  return LOAD(status) == OPEN;
}

bool log_is_open(void) { return LOAD(status) == OPEN; }

bool log_is_checked(void) { return LOAD(status) == OPEN && checked; }

bool log_is_measured(void) { return measured; }

const char *log_file(void) { return log_path; }

bool log_await_checker(void) {
  uint64_t written = LOAD(header->published);
  for (unsigned spins = 0, naps = 0; (LOAD(header->checked) - written) & ONE_RECORD / 2; spins++)
    if (spins < SPINS)
      sched_yield();
    else if (LOAD(status) != OPEN || !may_wait(&naps))
      return give_up(), false;
  return true;
}

uint64_t log_replies(void) { return LOAD(header->replies); }

struct mailbox *log_mailbox(void) { return &header->mailbox; }

void log_lose_reply(void) {
  STORE(header->lost_replies, 1);
  log_skipped("replies_lost");
}

bool log_has_lost_a_reply(void) { return LOAD(header->lost_replies); }

static int await_verdict(void) {
  unsigned naps = 0;
  while (header && !LOAD(header->verdict) && checker_await(&naps)) {
  }
  return header && LOAD(header->verdict) ? (int)LOAD(header->verdict) - 1 : NO_VERDICT;
}

int log_close(enum ending ending) {
  if (LOAD(status) == UNOPENED)
    return 0;
  modules_log();
  if (LOAD(status) == OPEN && ending == EXITED)
    log_number(R_ENDING, stack_current());
  if (header)
    STORE(header->ending, ending);
  if (own_checker && ending == EXITED)
    fflush(NULL);
  int verdict = own_checker ? await_verdict() : 0;
  bool may_be_dead = header && (!own_checker || verdict == NO_VERDICT);
  if (may_be_dead && (checker_bury(log_path) || own_checker))
    say("the checker stopped, so this run is incomplete.");
  return verdict == NO_VERDICT ? EXIT_INCOMPLETE : verdict;
}

static void start_afresh_in_child(void) {
  pthread_mutex_init(&open_lock, NULL);
  writer = 0;
  forked |= status != UNOPENED; /* a test runner loads the shim before it starts the runtime */
  status = UNOPENED;
  header = NULL;
}
IN_CHILD(start_afresh_in_child)
