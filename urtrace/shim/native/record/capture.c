/* Copies arguments into a record, as the generated descriptions direct. What a pointer leads to
   is replaced by the pointer itself when it cannot be read or would pass a limit. */
#include "record.h"

enum {
  MAX_ELEMENTS = 1 << 16,
  MAX_BYTES = 1 << 16,
  MAX_DEPTH = 16,
  MAX_LISTED = 64,
  /* A recorded value is at most three times its size, which keeps a record under its limit. */
  MAX_COPIED = RECORD_LIMIT / 3 - 4096,
};

struct capture {
  struct record *record;
  bool names_memory, is_cut;
  size_t copied;
  unsigned depth;
};

static void put_field(struct capture *, const struct field *, const char *owner);

static uint64_t load(const void *address, size_t size) {
  uint8_t byte;
  uint16_t half;
  uint32_t word;
  uint64_t whole = 0;
  if (size >= sizeof whole)
    return word_unchecked(address);
  if (is_on_valgrind)
    return copy_unchecked(&whole, address, size), whole;
  switch (size) {
  case 1:
    return memcpy(&byte, address, 1), byte;
  case 2:
    return memcpy(&half, address, 2), half;
  default:
    return memcpy(&word, address, 4), word;
  }
}

static uint64_t number_in(const struct field *field, const char *owner) {
  return load(owner + field->offset, field->type->size);
}

static const char *pointer_in(const struct field *field, const char *owner) {
  return (const char *)load(owner + field->offset, sizeof(void *));
}

/* True if the target may be copied. If not, this has put the pointer in its place. */
static bool may_follow(struct capture *capture, const void *pointer, size_t size) {
  if (!pointer) {
    put_nil(capture->record);
    return false;
  }
  bool is_too_much = capture->depth > MAX_DEPTH || capture->copied + size > MAX_COPIED;
  if (is_too_much || !readable(pointer, size)) {
    capture->is_cut |= is_too_much;
    put_unsigned(capture->record, (uintptr_t)pointer);
    return false;
  }
  capture->copied += size;
  return true;
}

static void put_string(struct capture *capture, const char *text) {
  size_t length = 0;
  if (text && readable(text, 1))
    while (length < MAX_BYTES && ((const volatile char *)text)[length]) {
      length++;
      if ((uintptr_t)(text + length) % SMALLEST_PAGE == 0 && !readable(text + length, 1))
        break;
    }
  if (may_follow(capture, text, length ?: 1))
    put_bytes(capture->record, (struct bytes){text, length});
}

static void put_value(struct capture *capture, const struct type *type, const char *value) {
  struct record *record = capture->record;
  uint64_t bits = type->kind == MODEL_STRUCT ? 0 : load(value, type->size);
  unsigned unused_bits = 64 - 8 * (unsigned)smaller(type->size, 8);
  union {
    uint64_t bits;
    float single;
    double twice;
  } real = {bits};

  switch (type->kind) {
  case MODEL_ADDRESS:
    /* The checker must tell freed device memory from host memory that has taken its address. */
    if (capture->names_memory && bits && !ASK_ANY(address_has_memory, (void *)bits))
      LOG(unmapped, .address = bits);
    return put_unsigned(record, bits);
  default:
    return put_unsigned(record, bits);
  case MODEL_SIGNED:
    return put_signed(record, (int64_t)(bits << unused_bits) >> unused_bits);
  case MODEL_FLOAT:
    return put_float(record, type->size == sizeof(float) ? real.single : real.twice);
  case MODEL_STRING:
    return put_string(capture, (const char *)bits);
  case MODEL_STRUCT:
    capture->depth++;
    put_array(record, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
      put_field(capture, &type->fields[i], value);
    capture->depth--;
  }
}

static void put_values(struct capture *capture, const struct type *type, const char *first,
                       size_t count) {
  put_array(capture->record, count);
  for (size_t i = 0; i < count; i++)
    put_value(capture, type, first + i * type->size);
}

static void put_chain(struct capture *capture, const char *link) {
  struct base {
    uint32_t stype;
    const char *next;
  } base;
  if (!may_follow(capture, link, sizeof base))
    return;
  memcpy(&base, link, sizeof base);
  for (const struct chained_type *known = chained_types; known->type; known++)
    if (known->stype == base.stype) {
      if (may_follow(capture, link, known->type->size))
        put_value(capture, known->type, link);
      return;
    }
  put_array(capture->record, 2);
  put_unsigned(capture->record, base.stype);
  capture->depth++;
  put_chain(capture, base.next);
  capture->depth--;
}

static uint64_t length_of_list(const char *list, size_t step) {
  size_t length = 0;
  while (list && length < MAX_LISTED && readable(list + length * step, sizeof(uint64_t)) &&
         load(list + length * step, sizeof(uint64_t)))
    length++;
  return length;
}

static uint64_t length_of(const struct field *field, const char *owner) {
  if (field->shape == MODEL_SHAPE_ARRAY && !field->length)
    return length_of_list(pointer_in(field, owner), field->type->size);
  uint64_t length = field->length ? number_in(field->length, owner) : field->count;
  const char *written = field->written ? pointer_in(field->written, owner) : NULL;
  if (written && readable(written, field->written->type->size))
    return smaller(length, load(written, field->written->type->size));
  return length;
}

static void put_field(struct capture *capture, const struct field *field, const char *owner) {
  const struct type *type = field->type;
  size_t length;
  if (field->tag && number_in(field->tag, owner) != field->tag_value)
    return put_nil(capture->record);

  switch (field->shape) {
  case MODEL_SHAPE_VALUE:
    return put_value(capture, type, owner + field->offset);
  case MODEL_SHAPE_INLINE:
    return put_values(capture, type, owner + field->offset, field->count);
  case MODEL_SHAPE_CHAIN:
    return put_chain(capture, pointer_in(field, owner));
  case MODEL_SHAPE_POINTER:
  case MODEL_SHAPE_ARRAY:
    length =
        field->shape == MODEL_SHAPE_POINTER ? 1 : smaller(length_of(field, owner), MAX_ELEMENTS);
    capture->is_cut |= length == MAX_ELEMENTS;
    if (may_follow(capture, pointer_in(field, owner), length * type->size))
      put_values(capture, type, pointer_in(field, owner), length);
    return;
  case MODEL_SHAPE_BYTES:
    length = smaller(length_of(field, owner), MAX_BYTES);
    if (may_follow(capture, pointer_in(field, owner), length))
      put_bytes(capture->record, (struct bytes){pointer_in(field, owner), length});
  }
}

void capture_inputs(struct record *record, const struct type *parameters, const void *arguments,
                    bool names_memory) {
  struct capture capture = {.record = record, .names_memory = names_memory};
  put_array(record, parameters->field_count);
  for (size_t i = 0; i < parameters->field_count; i++) {
    const struct field *field = &parameters->fields[i];
    if (field->output)
      put_unsigned(record, (uintptr_t)pointer_in(field, arguments));
    else
      put_field(&capture, field, arguments);
  }
  if (capture.is_cut)
    log_skipped(UNCHECKED_CALLS_CUT_SHORT);
}

void capture_outputs(struct record *record, const struct type *parameters, const void *arguments,
                     bool succeeded) {
  struct capture capture = {.record = record};
  size_t count = 0;
  for (size_t i = 0; i < parameters->field_count; i++)
    count += parameters->fields[i].output;
  put_array(record, count);
  for (size_t i = 0; i < parameters->field_count; i++) {
    const struct field *field = &parameters->fields[i];
    if (field->output && (succeeded || field->output_on_failure))
      put_field(&capture, field, arguments);
    else if (field->output)
      put_nil(record);
  }
}
