/* Building one record, as MessagePack. docs/trace-format.md has the grammar. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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
  R_CALLED_BACK,
  R_SKIPPED,
  R_QUESTION,
  R_OWNED,
  R_FAULTED,
  R_TOUCHED,
  R_UNWRITTEN,
  R_SETTLED,
  R_TRAPPED,
  R_OUTGROWN,
  R_SIGNALLED,
  R_SAMPLED,
  R_STALLED,   /* which only the checker writes */
  R_COMPILING, /* likewise */
  R_NAMED,
  R_DESTROYED,
  R_LAYERED,
  R_UNKNOWN_FUNCTION,
  R_CONSTANTS,
  R_FORCED,
  R_DIGESTED,
  R_BUILT,
};

enum { RECORD_LIMIT = 2 << 20 };

struct record {
  uint8_t *data;
  size_t size, capacity;
  bool overflowed;
  uint8_t small[512];
};

/* Makes room for this many more bytes. False, and the record is spoilt, if it cannot. */
bool record_grow(struct record *, size_t size);
void record_free(struct record *);

/* For the program's memory. With memcpy, a sanitizer or Valgrind would blame urtrace for a caller's
   wrong length, or for bytes that the program has not set. */
void copy_unchecked(void *to, const void *from, size_t size);

void put_signed(struct record *, int64_t);
void put_float(struct record *, double);
/* Something that is MessagePack already. */
void put_encoded(struct record *, const void *data, size_t size);
void put_bytes(struct record *, const void *data, size_t size);
void put_text(struct record *, const char *text);

/* Inlined, a record's size can stay in a register from one field to the next. */
#define INLINE static inline __attribute__((always_inline))

/* A marker byte, then `width` bytes of the value, most significant first. */
INLINE void put_marked(struct record *record, uint8_t marker, uint64_t value, size_t width) {
  if (record->size + 1 + sizeof value > record->capacity && !record_grow(record, 1 + sizeof value))
    return;
  uint8_t *out = record->data + record->size;
  record->size += 1 + width;
  value = htobe64(width ? value << (64 - 8 * width) : 0);
  out[0] = marker;
  memcpy(out + 1, &value, width);
}

INLINE void put_nil(struct record *record) { put_marked(record, 0xc0, 0, 0); }

INLINE void put_bool(struct record *record, bool value) {
  put_marked(record, value ? 0xc3 : 0xc2, 0, 0);
}

INLINE void put_unsigned(struct record *record, uint64_t value) {
  if (value < 0x80)
    put_marked(record, (uint8_t)value, 0, 0);
  else if (value <= UINT16_MAX)
    put_marked(record, 0xcd, value, 2);
  else if (value <= UINT32_MAX)
    put_marked(record, 0xce, value, 4);
  else
    put_marked(record, 0xcf, value, 8);
}

INLINE void put_array(struct record *record, size_t count) {
  if (count < 16)
    put_marked(record, (uint8_t)(0x90 | count), 0, 0);
  else
    put_marked(record, 0xdd, count, 4);
}

/* For a value that is to go inside another record. */
INLINE void record_begin_bare(struct record *record) {
  record->data = record->small;
  record->size = 0;
  record->capacity = sizeof record->small;
  record->overflowed = false;
}

INLINE void record_begin(struct record *record, enum record_tag tag, size_t field_count) {
  record_begin_bare(record);
  put_array(record, 1 + field_count);
  put_unsigned(record, tag);
}
