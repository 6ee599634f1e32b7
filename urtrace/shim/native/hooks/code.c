/* A program's code goes into the log, where the checker learns what its kernels touch. */
#include "hooks.h"

enum { PIECE = 1 << 20, MAX_CONSTANTS = 4096 };

void code_record(const void *program, const void *code, size_t size) {
  if (size > MAX_CODE || !program || !readable(code, size))
    return;
  for (size_t at = 0; at < size; at += PIECE) {
    struct record record;
    record_begin(&record, R_CODE, 2);
    put_unsigned(&record, (uintptr_t)program);
    put_bytes(&record, (const char *)code + at, size - at < PIECE ? size - at : PIECE);
    log_publish(&record);
  }
}

void code_name_kernel(const void *kernel, const char *name) {
  struct record record;
  record_begin(&record, R_NAMED, 2);
  put_unsigned(&record, (uintptr_t)kernel);
  put_text(&record, name);
  log_publish(&record);
}

void code_record_constants(const void *buffer, const void *bytes, size_t size) {
  if (size > MAX_CONSTANTS || !modules_have_sycl() || !readable(bytes, size))
    return;
  struct record record;
  record_begin(&record, R_CONSTANTS, 2);
  put_unsigned(&record, (uintptr_t)buffer);
  put_bytes(&record, bytes, size);
  log_publish(&record);
}
