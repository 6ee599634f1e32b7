#include "record.h"

#include <stdlib.h>
#include <string.h>

static uint8_t *extend(struct record *record, size_t size) {
  size_t needed = record->size + size;
  if (needed > record->capacity) {
    uint8_t *larger = needed <= RECORD_LIMIT ? malloc(2 * needed) : NULL;
    if (!larger) {
      record->overflowed = true;
      return NULL;
    }
    memcpy(larger, record->data, record->size);
    record_free(record);
    record->data = larger;
    record->capacity = 2 * needed;
  }
  record->size = needed;
  return record->data + needed - size;
}

/* A marker byte, then `width` bytes of the value, most significant first. */
static void put_marked(struct record *record, uint8_t marker, uint64_t value, size_t width) {
  uint8_t *out = extend(record, 1 + width);
  if (!out)
    return;
  out[0] = marker;
  for (size_t i = width; i > 0; i--, value >>= 8)
    out[i] = (uint8_t)value;
}

void record_begin(struct record *record, enum record_tag tag, size_t field_count) {
  record->data = record->small;
  record->size = 0;
  record->capacity = sizeof record->small;
  record->overflowed = false;
  put_array(record, 1 + field_count);
  put_unsigned(record, tag);
}

void record_free(struct record *record) {
  if (record->data != record->small)
    free(record->data);
}

__attribute__((no_sanitize("address", "thread"))) void copy_unchecked(void *to, const void *from,
                                                                      size_t size) {
  typedef uint64_t __attribute__((aligned(1), may_alias)) word;
  size_t at = 0;
  for (; at + sizeof(word) <= size; at += sizeof(word))
    *(word *)((char *)to + at) = *(const volatile word *)((const char *)from + at);
  for (; at < size; at++)
    ((char *)to)[at] = ((const volatile char *)from)[at];
}

void put_nil(struct record *record) { put_marked(record, 0xc0, 0, 0); }

void put_bool(struct record *record, bool value) { put_marked(record, value ? 0xc3 : 0xc2, 0, 0); }

void put_unsigned(struct record *record, uint64_t value) {
  if (value < 0x80)
    put_marked(record, (uint8_t)value, 0, 0);
  else if (value <= UINT16_MAX)
    put_marked(record, 0xcd, value, 2);
  else if (value <= UINT32_MAX)
    put_marked(record, 0xce, value, 4);
  else
    put_marked(record, 0xcf, value, 8);
}

void put_signed(struct record *record, int64_t value) {
  if (value >= 0)
    put_unsigned(record, (uint64_t)value);
  else
    put_marked(record, 0xd3, (uint64_t)value, 8);
}

void put_float(struct record *record, double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  put_marked(record, 0xcb, bits, 8);
}

void put_bytes(struct record *record, const void *data, size_t size) {
  put_marked(record, 0xc6, size, 4);
  uint8_t *out = extend(record, size);
  if (out)
    copy_unchecked(out, data, size);
}

void put_text(struct record *record, const char *text) { put_bytes(record, text, strlen(text)); }

void put_array(struct record *record, size_t count) {
  if (count < 16)
    put_marked(record, (uint8_t)(0x90 | count), 0, 0);
  else
    put_marked(record, 0xdd, count, 4);
}
