/* Host memory that pending copies read. A sample of each source is hashed, and hashed again when
   the host next waits. The checker decides whether a change came too early. */
#include "track.h"

enum { CAPACITY = 64, MAX_LOOKS = 4, WINDOWS = 4, WINDOW = 128, SAMPLE = WINDOWS * WINDOW };

struct watch {
  const char *address;
  size_t size;
  uint64_t fingerprint, entered;
  uint32_t thread;
  uint8_t looks;
  bool is_frame; /* it watches the return address of the function whose stack the memory is on */
};

static struct watch watches[CAPACITY];
static _Atomic size_t count;
static size_t next_victim;

static size_t windows_of(const struct watch *watch, struct iovec *windows) {
  if (watch->size <= SAMPLE) {
    windows[0] = (struct iovec){(void *)watch->address, watch->size};
    return 1;
  }
  for (size_t i = 0; i < WINDOWS; i++) {
    size_t at = (watch->size - WINDOW) * i / (WINDOWS - 1);
    windows[i] = (struct iovec){(void *)(watch->address + at), WINDOW};
  }
  return WINDOWS;
}

static uint64_t fingerprint(const uint64_t *sample, size_t size) {
  uint64_t hash = 0;
  for (size_t i = 0; i < (size + 7) / 8; i++)
    hash = ((hash << 23 | hash >> 41) ^ sample[i]) * UINT64_C(0x9e3779b97f4a7c15);
  return hash;
}

static void report(const struct watch *watch, enum host_change change) {
  LOG(changed, .thread = watch->thread, .entered = watch->entered, .how = change);
}

/* The memory may be gone by now, so it is read by a system call. This reports any change. */
static bool is_unchanged(const struct watch *watch, pid_t self) {
  uint64_t sample[SAMPLE / 8] = {0};
  struct iovec windows[WINDOWS], into = {sample, smaller(watch->size, SAMPLE)};
  long read = gather_quietly(self, into, windows, windows_of(watch, windows));
  if (read < 0 && errno != EFAULT)
    return report(watch, HOST_CHANGE_UNWATCHED), false;
  bool is_whole = (size_t)read == into.iov_len;
  if (is_whole && fingerprint(sample, into.iov_len) == watch->fingerprint)
    return true;
  if (!is_whole && readable(watch->address, 1)) /* some mappings refuse that system call */
    report(watch, HOST_CHANGE_UNWATCHED);
  else
    report(watch, watch->is_frame ? HOST_CHANGE_RETURNED
                  : is_whole      ? HOST_CHANGE_REWRITTEN
                                  : HOST_CHANGE_UNMAPPED);
  return false;
}

/* The program has just handed this memory over, so nothing unmaps it meanwhile. */
static bool take_fingerprint(struct watch *watch) {
  uint64_t sample[SAMPLE / 8] = {0};
  struct iovec windows[WINDOWS];
  size_t size = 0;
  for (size_t i = 0, parts = windows_of(watch, windows); i < parts; i++) {
    if (!readable(windows[i].iov_base, windows[i].iov_len))
      return false;
    copy_unchecked((char *)sample + size, windows[i].iov_base, windows[i].iov_len);
    size += windows[i].iov_len;
  }
  watch->fingerprint = fingerprint(sample, size);
  return true;
}

static void add(const struct call *call, const void *address, size_t size, bool is_frame) {
  struct watch new = {address, size, 0, call->started, call->thread, 0, is_frame};
  if (!take_fingerprint(&new))
    return;
  LOCKED(COPIES_LOCK);
  size_t at = 0;
  while (at < count && (watches[at].address != address || watches[at].size != size))
    at++;
  if (at == CAPACITY) {
    if (is_unchanged(&watches[at = next_victim++ % CAPACITY], getpid()))
      report(&watches[at], HOST_CHANGE_UNWATCHED);
  } else if (at == count) {
    count++;
  } else if (watches[at].fingerprint != new.fingerprint) {
    report(&watches[at], is_frame ? HOST_CHANGE_RETURNED : HOST_CHANGE_REWRITTEN);
  }
  watches[at] = new;
}

void copies_watch_frame(const struct call *call, bool is_pending, const void *address) {
  const void *slot =
      is_pending && log_is_checked() && on_stack(address, 1) ? stack_return_slot(address) : NULL;
  if (slot)
    add(call, slot, sizeof slot, true);
}

void copies_watch(const struct call *call, bool is_pending, const void *source, size_t size) {
  if (!is_pending || !log_is_checked() || !source || !size || allocations_is_device(source))
    return;
  copies_watch_frame(call, true, source);
  add(call, source, size, false);
}

static void look(bool only_at_frames) {
  if (!count)
    return;
  LOCKED(COPIES_LOCK);
  size_t kept = 0;
  pid_t self = getpid();
  for (size_t i = 0; i < count; i++) {
    if ((watches[i].is_frame || !only_at_frames) && !is_unchanged(&watches[i], self))
      continue;
    if (only_at_frames || ++watches[i].looks < MAX_LOOKS)
      watches[kept++] = watches[i];
    else
      report(&watches[i], HOST_CHANGE_UNWATCHED);
  }
  count = kept;
}

void copies_check(void) { look(false); }

void copies_check_frames(void) { look(true); }

IN_CHILD() { count = 0; }
