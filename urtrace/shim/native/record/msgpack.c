/* The parts of writing a record that are not inlined. */
#include "msgpack.h"

#include <sys/mman.h>

/* Signal handlers run on the alternate stack, and must not call malloc. */
bool record_grow(struct record *record, size_t size) {
  size_t needed = record->size + size;
  size_t capacity = smaller(2 * needed, RECORD_LIMIT);
  signals_defer();
  uint8_t *grown = needed > capacity       ? NULL
                   : is_on_alternate_stack ? map_pages(capacity)
                                           : malloc(capacity);
  signals_resume();
  record->overflowed |= !grown;
  if (!grown)
    return false;
  memcpy(grown, record->data, record->size);
  record_free(record);
  record->data = grown;
  record->capacity = capacity;
  return true;
}

void record_free(struct record *record) {
  if (record->data == record->small)
    return;
  signals_defer();
  is_on_alternate_stack ? (void)munmap(record->data, record->capacity) : free(record->data);
  signals_resume();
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

void put_encoded(struct record *record, struct bytes bytes) {
  if (record->size + bytes.size > record->capacity && !record_grow(record, bytes.size))
    return;
  copy_unchecked(record->data + record->size, bytes.data, bytes.size);
  record->size += bytes.size;
}

void put_bytes(struct record *record, struct bytes bytes) {
  put_marked(record, 0xc6, bytes.size, 4);
  put_encoded(record, bytes);
}

void put_numbers(struct record *record, struct numbers numbers) {
  put_array(record, numbers.count);
  for (size_t i = 0; i < numbers.count; i++)
    put_unsigned(record, numbers.data[i]);
}
