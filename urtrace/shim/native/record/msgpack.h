/* Writing one record, as MessagePack. The generated protocol.h has a `put_NAME` for each kind of
   record, which is made of the functions here. */
#pragma once

#include "base/base.h"

#include <endian.h>

enum { RECORD_LIMIT = 2 << 20 };

struct record {
  uint8_t *data;
  size_t size, capacity;
  bool overflowed;
  uint8_t small[512];
};

/* Makes room for this many more bytes. If it cannot, it marks the record as overflowed. */
bool record_grow(struct record *, size_t size);
void record_free(struct record *);

struct bytes {
  const void *data;
  size_t size;
};

struct numbers {
  const uint64_t *data;
  size_t count;
};

/* A field that is written by a function, such as a list. With no function it is an empty list. */
struct encoder {
  void (*put)(struct record *, const void *argument);
  const void *argument;
};

/* Where some bytes are in one of the checker's replies. A null follows them. */
struct reply_part {
  uint32_t offset, size;
};

static inline struct bytes bytes_of(const char *text) { return (struct bytes){text, strlen(text)}; }

void put_signed(struct record *, int64_t);
void put_float(struct record *, double);
void put_bytes(struct record *, struct bytes);
void put_numbers(struct record *, struct numbers);
/* Appends something that is MessagePack already. */
void put_encoded(struct record *, struct bytes);

/* The rest are inlined, so that a record's size stays in a register from one field to the next. */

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

/* In four bytes, or else in eight. */
INLINE void put_wide(struct record *record, uint64_t value) {
  if (value <= UINT32_MAX)
    put_marked(record, 0xce, value, 4);
  else
    put_marked(record, 0xcf, value, 8);
}

INLINE void put_unsigned(struct record *record, uint64_t value) {
  if (value < 0x80)
    put_marked(record, (uint8_t)value, 0, 0);
  else if (value <= UINT16_MAX)
    put_marked(record, 0xcd, value, 2);
  else
    put_wide(record, value);
}

INLINE void put_array(struct record *record, size_t count) {
  if (count < 16)
    put_marked(record, (uint8_t)(0x90 | count), 0, 0);
  else
    put_marked(record, 0xdd, count, 4);
}

INLINE void put_with(struct record *record, struct encoder encoder) {
  encoder.put ? encoder.put(record, encoder.argument) : put_array(record, 0);
}

#define PUT_OR_NIL(put, record, pointer) ((pointer) ? put(record, *(pointer)) : put_nil(record))

INLINE void record_begin(struct record *record) {
  record->data = record->small;
  record->size = 0;
  record->capacity = sizeof record->small;
  record->overflowed = false;
}

/* Begins a record of this kind, with these fields by name. Those that are left out are 0. */
#define ENCODE(record, kind, ...)                                                                  \
  (record_begin(record), put_##kind(record, (struct kind##_fields){__VA_ARGS__}))
