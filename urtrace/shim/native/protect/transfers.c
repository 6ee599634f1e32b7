/* Stand-ins for the functions that hand memory to the kernel. A system call does not trap on a
   protected page: it fails. So its pages are open while it lasts, and its bytes are reported. */
#include "protect.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { MAX_PINS = 16, ARGUMENTS = 6 };

struct pins {
  size_t count;
  struct iovec each[MAX_PINS];
};

static void unpin(struct pins *pins) {
  int error = errno;
  for (struct iovec *each = pins->each; each < pins->each + pins->count; each++)
    pages_pin((uintptr_t)each->iov_base, each->iov_len, -1);
  errno = error;
}

/* USM that is open is pinned too, since another thread may launch a kernel on its neighbours. */
static void pin(struct pins *pins, uintptr_t start, size_t size) {
  struct usm usm;
  bool is_usm = pages_peek(start).owner && quarantine_describe((const void *)start, &usm);
  if (is_usm && size > (uintptr_t)usm.start + usm.size - start)
    size = (uintptr_t)usm.start + usm.size - start;
  if (!is_usm && (size == SIZE_MAX || !pages_first_protected(start, size)))
    return;
  if (pins->count == MAX_PINS)
    return log_skipped("pages_not_protected"), pages_drop(start, size);
  pins->each[pins->count++] = (struct iovec){(void *)start, size};
  pages_pin(start, size, +1);
}

/* Input may be shorter than its room, so only its first byte is certain. */
enum direction { OUTPUT, INPUT };

static void buffer(struct pins *pins, enum direction direction, uintptr_t start, size_t size) {
  size_t certain = direction == INPUT ? !!size : size;
  if (pages_first_protected(start, certain) || (certain && watchpoints_meet(start, certain)))
    traps_report_call(direction ? HOST_WRITES : HOST_READS, start, certain);
  pin(pins, start, size);
}

static void vectors(struct pins *pins, enum direction direction, uintptr_t list, size_t count) {
  const struct iovec *each = (const struct iovec *)list;
  if (count > IOV_MAX || !mapped(each, count * sizeof *each))
    return;
  for (size_t i = 0; i < count; i++)
    if (i && direction == INPUT)
      pin(pins, (uintptr_t)each[i].iov_base, each[i].iov_len);
    else
      buffer(pins, direction, (uintptr_t)each[i].iov_base, each[i].iov_len);
}

static void message(struct pins *pins, enum direction direction, uintptr_t address) {
  const struct msghdr *header = (const struct msghdr *)address;
  if (mapped(header, sizeof *header))
    vectors(pins, direction, (uintptr_t)header->msg_iov, header->msg_iovlen);
}

static void pointers(struct pins *pins, const uintptr_t *arguments) {
  for (size_t i = 0; i < ARGUMENTS; i++)
    if (pages_peek(arguments[i]).owner)
      pin(pins, arguments[i], SIZE_MAX);
}

/* Each takes integers and pointers only, so one signature serves them all. */
typedef uintptr_t word;
#define TRANSFER(name, preparation)                                                                \
  STAND_IN(word, name, (word a, word b, word c, word d, word e, word f, word g)) {                 \
    struct pins made __attribute__((cleanup(unpin))), *pins = &made;                               \
    made.count = 0;                                                                                \
    int error = errno;                                                                             \
    if (protect_reach() && !IS_OWN_CALL())                                                         \
      preparation;                                                                                 \
    errno = error;                                                                                 \
    return real_##name(a, b, c, d, e, f, g);                                                       \
  }
#define READS(name) TRANSFER(name, buffer(pins, INPUT, b, c))
#define WRITES(name) TRANSFER(name, buffer(pins, OUTPUT, b, c))
#define READS_VECTORS(name) TRANSFER(name, vectors(pins, INPUT, b, (unsigned)c))
#define WRITES_VECTORS(name) TRANSFER(name, vectors(pins, OUTPUT, b, (unsigned)c))
#define OTHER(name) TRANSFER(name, pointers(pins, (word[]){a, b, c, d, e, f}))

// clang-format off
READS(read) READS(pread) READS(pread64) READS(recv) READS(recvfrom)
READS(__read_chk) READS(__pread_chk) READS(__pread64_chk) READS(__recv_chk) READS(__recvfrom_chk)
WRITES(write) WRITES(pwrite) WRITES(pwrite64) WRITES(send) WRITES(sendto)
READS_VECTORS(readv) READS_VECTORS(preadv) READS_VECTORS(preadv64)
READS_VECTORS(preadv2) READS_VECTORS(preadv64v2)
WRITES_VECTORS(writev) WRITES_VECTORS(pwritev) WRITES_VECTORS(pwritev64)
WRITES_VECTORS(pwritev2) WRITES_VECTORS(pwritev64v2)
TRANSFER(recvmsg, message(pins, INPUT, b))
TRANSFER(sendmsg, message(pins, OUTPUT, b))
TRANSFER(getrandom, buffer(pins, INPUT, a, b))
TRANSFER(fread, buffer(pins, INPUT, a, b * c))
TRANSFER(fread_unlocked, buffer(pins, INPUT, a, b * c))
TRANSFER(__fread_chk, buffer(pins, INPUT, a, c * d))
TRANSFER(__fread_unlocked_chk, buffer(pins, INPUT, a, c * d))
TRANSFER(fwrite, buffer(pins, OUTPUT, a, b * c))
TRANSFER(fwrite_unlocked, buffer(pins, OUTPUT, a, b * c))
OTHER(syscall) OTHER(ioctl) OTHER(fputs) OTHER(puts) OTHER(getentropy) OTHER(getcwd) OTHER(uname)
OTHER(open) OTHER(open64) OTHER(openat) OTHER(fopen) OTHER(fopen64) OTHER(readlink) OTHER(access)
OTHER(stat) OTHER(stat64) OTHER(fstat) OTHER(fstat64) OTHER(lstat) OTHER(lstat64) OTHER(statx)
OTHER(pipe) OTHER(pipe2) OTHER(socketpair) OTHER(poll) OTHER(select) OTHER(epoll_wait)
OTHER(nanosleep) OTHER(clock_nanosleep) OTHER(getrusage) OTHER(times) OTHER(waitpid) OTHER(mlock)
