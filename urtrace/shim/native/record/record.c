#include "shim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A signal handler may have interrupted malloc. */
bool record_grow(struct record *record, size_t size) {
  size_t needed = record->size + size;
  size_t capacity = 2 * needed < RECORD_LIMIT ? 2 * needed : RECORD_LIMIT;
  signals_defer();
  uint8_t *larger = needed > capacity    ? NULL
                    : aside_is_running() ? map_pages(capacity)
                                         : malloc(capacity);
  signals_resume();
  record->overflowed |= !larger;
  if (!larger)
    return false;
  memcpy(larger, record->data, record->size);
  record_free(record);
  record->data = larger;
  record->capacity = capacity;
  return true;
}

void record_free(struct record *record) {
  if (record->data == record->small)
    return;
  signals_defer();
  aside_is_running() ? (void)munmap(record->data, record->capacity) : free(record->data);
  signals_resume();
}

__attribute__((no_sanitize("address", "thread"))) void copy_unchecked(void *to, const void *from,
                                                                      size_t size) {
  typedef uint64_t __attribute__((aligned(1), may_alias)) word;
  if (is_on_valgrind && copy_quietly(to, from, size))
    return;
  size_t at = 0;
  for (; at + sizeof(word) <= size; at += sizeof(word))
    *(word *)((char *)to + at) = *(const volatile word *)((const char *)from + at);
  for (; at < size; at++)
    ((char *)to)[at] = ((const volatile char *)from)[at];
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

void put_encoded(struct record *record, const void *data, size_t size) {
  if (record->size + size > record->capacity && !record_grow(record, size))
    return;
  copy_unchecked(record->data + record->size, data, size);
  record->size += size;
}

void put_bytes(struct record *record, const void *data, size_t size) {
  put_marked(record, 0xc6, size, 4);
  put_encoded(record, data, size);
}

void put_text(struct record *record, const char *text) { put_bytes(record, text, strlen(text)); }
