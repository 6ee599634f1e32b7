/* Building one record, as MessagePack. docs/trace-format.md has the grammar. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum record_tag {
  R_PROCESS,
  R_ENTER,
  R_EXIT,
  R_STACK,
  R_MODULE,
  R_HELD,
  R_EVICTED,
  R_UNMAPPED,
  R_ENDING,
  R_TEST,
  R_DEVICE_TIMES,
  R_CODE,
  R_NOTIFIED,
  R_CHANGED,
  R_EXPLAINED,
  R_OVERRUN,
  R_GUARDED,
};

enum { RECORD_LIMIT = 2 << 20 };

struct record {
  uint8_t *data;
  size_t size, capacity;
  bool overflowed;
  uint8_t small[512];
};

void record_begin(struct record *, enum record_tag, size_t field_count);
void record_free(struct record *);

/* Not memcpy: in a sanitized host, that would blame urtrace for a caller's wrong length. */
void copy_unchecked(void *to, const void *from, size_t size);

void put_nil(struct record *);
void put_bool(struct record *, bool);
void put_unsigned(struct record *, uint64_t);
void put_signed(struct record *, int64_t);
void put_float(struct record *, double);
void put_bytes(struct record *, const void *data, size_t size);
void put_text(struct record *, const char *text);
void put_array(struct record *, size_t count);
