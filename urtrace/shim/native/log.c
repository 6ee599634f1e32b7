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
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HEADER_SIZE = 4096, RING_SIZE = 4 << 20, EXIT_INCOMPLETE = 24, NO_VERDICT = -1 };
enum { RULINGS = 248, SPINS = 2000, TRIES_BEFORE_NAP = 200, NAP_NANOSECONDS = 1000 };

/* One word counts both records and bytes, so that the checker sees them change together. */
#define ONE_RECORD (UINT64_C(1) << 40)
#define BYTE_MASK (ONE_RECORD - 1)

struct header {
  uint64_t published, exited, lost, calls;
  _Alignas(64) uint64_t consumed; /* from here on, the words are the checker's */
  uint64_t verdict;               /* the status plus one */
  uint64_t checked;               /* the bytes on which it has ruled */
  _Alignas(64) struct ruling {
    uint64_t entered, result;
  } rulings[RULINGS]; /* by thread */
};

enum status { UNOPENED, OPEN, BROKEN };

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t writer; /* a lock that knows its holder */
static enum status status;
static struct header *header;
static char log_path[PATH_MAX + 64];
static bool forked, checked, own_checker;

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

static void give_up(void) {
  STORE(header->lost, 1);
  STORE(status, BROKEN);
}

static bool wait_for_room(size_t size) {
  unsigned naps = 0;
  while (((header->published - LOAD(header->consumed)) & BYTE_MASK) + size > RING_SIZE)
    if (!checker_await(&naps))
      return false;
  return true;
}

static void append(const struct record *record) {
  if (record->overflowed || !wait_for_room(record->size))
    return give_up();
  uint8_t *ring = (uint8_t *)header + HEADER_SIZE;
  size_t at = header->published % RING_SIZE;
  size_t first = record->size < RING_SIZE - at ? record->size : RING_SIZE - at;
  memcpy(ring + at, record->data, first);
  if (first < record->size)
    memcpy(ring, record->data + first, record->size - first);
  header->calls += record->data[1] == R_ENTER;
  uint64_t records = (header->published & ~BYTE_MASK) + ONE_RECORD;
  STORE(header->published, records | ((header->published + record->size) & BYTE_MASK));
}

/* False once the log is broken, or in a signal handler that interrupted its own thread here. */
static bool begin_writing(void) {
  const struct timespec nap = {0, NAP_NANOSECONDS};
  pthread_t self = pthread_self();
  for (unsigned tries = 0;; tries++) {
    pthread_t holder = 0;
    if (__atomic_compare_exchange_n(&writer, &holder, self, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
      return true;
    if (holder == self || LOAD(status) != OPEN)
      return false;
    if (tries >= TRIES_BEFORE_NAP)
      syscall(SYS_nanosleep, &nap, NULL);
  }
}

void log_publish(struct record *record) {
  if (LOAD(status) == OPEN && begin_writing()) {
    if (LOAD(status) == OPEN)
      append(record);
    STORE(writer, 0);
  } else if (LOAD(status) == OPEN) {
    give_up();
  }
  record_free(record);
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
  struct rlimit limit; /* passing it would end the program with SIGXFSZ */
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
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

static void describe_process(void) {
  struct record record;
  process_describe(&record, forked);
  append(&record);
  record_free(&record);
  process_describe_test(&record);
  append(&record);
  record_free(&record);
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
      if (!opened)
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

bool log_is_checked(void) { return LOAD(status) == OPEN && checked; }

int log_await_ruling(uint32_t thread, uint64_t entered) {
  uint64_t written = LOAD(header->published);
  for (unsigned spins = 0, naps = 0; (LOAD(header->checked) - written) & ONE_RECORD / 2; spins++)
    if (spins < SPINS)
      sched_yield();
    else if (LOAD(status) != OPEN || !checker_await(&naps))
      return give_up(), 0;
  struct ruling *ruling = &header->rulings[thread % RULINGS];
  return LOAD(ruling->entered) == entered ? (int)LOAD(ruling->result) : 0;
}

static int await_verdict(void) {
  unsigned naps = 0;
  while (header && !LOAD(header->verdict) && checker_await(&naps)) {
  }
  return header && LOAD(header->verdict) ? (int)LOAD(header->verdict) - 1 : NO_VERDICT;
}

static void finish(int program_status, void *unused) {
  (void)unused;
  if (LOAD(status) == UNOPENED)
    return;
  if (log_is_checked())
    log_number(R_ENDING, stack_current());
  if (header)
    STORE(header->exited, 1);
  if (own_checker)
    fflush(NULL);
  int verdict = own_checker ? await_verdict() : 0;
  bool may_be_dead = header && (!own_checker || verdict == NO_VERDICT);
  if (may_be_dead && (checker_bury(log_path) || own_checker))
    dprintf(STDERR_FILENO, "urtrace: the checker stopped, so this run is incomplete.\n");
  if (verdict && (program_status & 0xff) == 0) /* glibc goes on with the remaining handlers */
    exit(verdict == NO_VERDICT ? EXIT_INCOMPLETE : verdict);
}

/* A handler registered this late runs after every destructor, and so after the runtime's last
   releases. */
__attribute__((destructor)) static void finish_last(void) { on_exit(finish, NULL); }

static void start_afresh_in_child(void) {
  pthread_mutex_init(&open_lock, NULL);
  writer = 0;
  forked = true;
  status = UNOPENED;
  header = NULL;
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, start_afresh_in_child);
}
