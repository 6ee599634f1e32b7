/* A hash table of rows by handle. The caller holds the lock that guards it. */
#pragma once

#include "base.h"

#include <sys/queue.h>

/* Each row's struct begins with this. */
struct row {
  const struct table *table; /* an address in the shim, so the search for leaks skips the row */
  const void *handle;
  LIST_ENTRY(row) link;
};

struct table {
  LIST_HEAD(bucket, row) buckets[1024];
};

static inline struct bucket *table_bucket(struct table *table, const void *handle) {
  return &table->buckets[((uintptr_t)handle * 0x9e3779b97f4a7c15 >> 32) % COUNT(table->buckets)];
}

static inline void *table_find(struct table *table, const void *handle) {
  struct row *row = LIST_FIRST(table_bucket(table, handle));
  while (row && row->handle != handle)
    row = LIST_NEXT(row, link);
  return row;
}

/* The handle's row. If it has none, this adds a zeroed one. Null if there is no room. */
static inline void *table_get(struct table *table, const void *handle, size_t row_size) {
  struct row *row = table_find(table, handle);
  if (!row && (row = malloc(row_size))) {
    *row = (struct row){.table = table, .handle = handle};
    memset(row + 1, 0, row_size - sizeof *row);
    LIST_INSERT_HEAD(table_bucket(table, handle), row, link);
  }
  return row;
}

static inline void table_delete(struct row *row) {
  LIST_REMOVE(row, link);
  free(row);
}
