/* The checks of bounds on a GPU. urtrace/kernels/gpu_protocol.py is the kernel's side. */
#pragma once

#include "probes.h"

/* ---- address_table.c ---- */

struct address_table {
  struct address_row *rows;
  size_t count, room;
  /* What it was made of. */
  uint64_t allocations_changes, mapped_pages;
  unsigned detail;
};

/* What a table says of addresses outside all allocations. With none of these, they are unknown. */
enum table_detail {
  TABLE_HAS_MAPPINGS = 1,   /* it tells plain host memory, and where there is no memory at all */
  TABLE_REACHES_HOST = 2,   /* the device may use host memory */
  TABLE_HAS_NATIVE_CODE = 4 /* which may have memory of its own, of any kind */
};

/* True if it has had to be made anew. */
bool address_table_update(struct address_table *, unsigned detail);
struct address_row address_table_find(const struct address_table *, uintptr_t address);

/* ---- mailboxes.c ---- */

/* What the shim shares with the kernels of one context on one device. */
struct mailbox {
  LIST_ENTRY(mailbox) link;
  const struct api *api;
  void *context, *device;
  bool takes_ptx;
  struct shared_memory memory; /* null if the device's kernels cannot be checked */
  bool reaches_host;
  bool is_used;
  struct address_table table;
  uint64_t table_word; /* for a `struct gpu_launch` */
  size_t used;         /* of the memory for tables */
};

/* Null if the device's kernels cannot be checked. */
struct mailbox *mailboxes_get(const struct launching *);
/* Numbers a launch, and gives it a table if `needs_table`. Call it under MAILBOXES_LOCK. */
struct gpu_launch mailbox_begin_launch(struct mailbox *, bool needs_table, unsigned detail);

/* ---- gpu_bounds.c ---- */

/* The last argument for a launch whose variant is prepared. */
struct bytes gpu_bounds_plan(struct launching *);

/* ---- gpu_faults.c. Call these under MAILBOXES_LOCK. ---- */

void gpu_faults_expect(uint64_t serial, const struct launching *, const struct variant *);
void gpu_faults_log(const struct gpu_fault *);
