/* Interceptors of the commonest functions of input and output. A system call does not fault on a
   protected page, but fails with EFAULT. Only a program with a bug gets that far, and these name
   its line. */
#include "protection.h"

/* A read may fill only a part of its buffer, so only the first byte is certainly written. */
static void transfer(enum host_use use, uintptr_t start, size_t size) {
  int error = errno;
  size_t certain = use == HOST_USE_WRITES ? !!size : size;
  if (pages_first_protected(start, certain) || (certain && watchpoints_meet(start, certain)))
    accesses_report_call(use, start, certain);
  for (uintptr_t at = start;
       at - start < size && (at = pages_first_protected(at, size - (at - start)));
       at = page_start(at) + SMALLEST_PAGE)
    pages_unprotect(at, FOR_ALL);
  errno = error;
}

/* Each takes integers and pointers only, so one signature serves them all. */
typedef uintptr_t word;
#define TRANSFER(name, use, start, size)                                                           \
  INTERCEPTOR(word, name, (word a, word b, word c, word d, word e)) {                              \
    if (protection.scope && !IS_OWN_CALL())                                                        \
      transfer(use, start, size);                                                                  \
    return real_##name(a, b, c, d, e);                                                             \
  }
#define READS(name) TRANSFER(name, HOST_USE_WRITES, b, c)
#define WRITES(name) TRANSFER(name, HOST_USE_READS, b, c)

// clang-format off
READS(read) READS(pread) READS(pread64) READS(recv) READS(__read_chk)
WRITES(write) WRITES(pwrite) WRITES(pwrite64) WRITES(send)
TRANSFER(fread, HOST_USE_WRITES, a, b * c)
TRANSFER(__fread_chk, HOST_USE_WRITES, a, c * d)
TRANSFER(fwrite, HOST_USE_READS, a, b * c)
