/* A program's code goes into the log, where the checker learns what its kernels touch. */
#include "track.h"

enum { PART = 1 << 20, MAX_CONSTANTS = 4096 };

void code_record(const void *program, const void *code, size_t size) {
  if (size > MAX_CODE || !program || !readable(code, size))
    return;
  for (size_t at = 0; at < size; at += PART)
    LOG(code, .program = (uintptr_t)program,
        .data = {(const char *)code + at, smaller(size - at, PART)});
}

void code_name_kernel(const void *kernel, const char *name) {
  LOG(kernel_named, .kernel = (uintptr_t)kernel, .name = bytes_of(name));
}

void code_record_constants(bool is_copy, const void *buffer, const void *bytes, size_t size) {
  if (is_copy && size <= MAX_CONSTANTS && modules_have_sycl() && readable(bytes, size))
    LOG(constants, .buffer = (uintptr_t)buffer, .data = {bytes, size});
}
