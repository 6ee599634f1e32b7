/* Mailboxes: the host memory in which kernels on a GPU read their tables and leave their faults.

   The shim never waits for a launch. It looks for faults in each call from which the program may
   learn that one has ended, before that call returns. */
#include "gpu.h"

enum { MAILBOX_BYTES = 4 << 20, CACHE_LINE = 128 };

struct contents {
  struct mailbox_head head;
  struct gpu_fault faults[GPU_FAULTS];
  /* The table of a launch that has no other. It lets every access pass, for the shim to judge. */
  struct address_row no_table;
  _Alignas(CACHE_LINE) char tables[];
};
enum { TABLES_ROOM = MAILBOX_BYTES - offsetof(struct contents, tables) };

static LIST_HEAD(, mailbox) mailboxes;
static _Atomic bool is_any_used;
static uint64_t serial; /* of the latest launch */

static struct mailbox *find(const void *context, const void *device) {
  LOCKED(MAILBOXES_LOCK);
  struct mailbox *each;
  LIST_FOREACH (each, &mailboxes, link)
    if (each->context == context && (!device || each->device == device))
      break;
  return each;
}

static struct mailbox *add(const struct launching *given) {
  const struct api *api = given->api;
  void *context = given->context, *device = given->device;
  struct mailbox *new = allocate_or_exit(1, sizeof *new);
  *new = (struct mailbox){.api = api, context, device, .takes_ptx = api_is_nvidia(api, device)};
  if (new->takes_ptx || api->takes_spirv(device))
    new->memory = api->share_memory(api, given->call, context, device, MAILBOX_BYTES);
  new->reaches_host = new->memory.host && api->reaches_host(device);
  if (new->memory.host)
    *(struct contents *)new->memory.host =
        (struct contents){.no_table = {0, 1, NO_LIMIT, SPACE_MAY_BE_REACHED}};
  LOCKED(MAILBOXES_LOCK);
  LIST_INSERT_HEAD(&mailboxes, new, link); /* if two threads each add one, both serve */
  is_any_used |= new->memory.host != NULL;
  return new;
}

struct mailbox *mailboxes_get(const struct launching *given) {
  if (!checks_bounds_on_gpus() || !given->api->takes_spirv || !given->context || !given->device)
    return NULL;
  struct mailbox *found = find(given->context, given->device) ?: add(given);
  return found->memory.host ? found : NULL;
}

/* At exit, the driver may have taken the memory away. */
static struct contents *in_use(const struct mailbox *mailbox) {
  struct contents *contents = mailbox->memory.host;
  return mailbox->is_used && readable(contents, sizeof contents->head) ? contents : NULL;
}

/* The host needs no atomic here, which would not be one to the device anyway. */
static bool take_flag(uint64_t *flag) {
  bool is_set = LOAD(*flag);
  if (is_set)
    __atomic_store_n(flag, 0, __ATOMIC_SEQ_CST);
  return is_set;
}

static int compare_serials(const void *left, const void *right) {
  const struct gpu_fault *a = left, *b = right;
  return a->serial != b->serial ? (a->serial > b->serial ? 1 : -1)
                                : (int)line_of(a->site) - (int)line_of(b->site);
}

static void collect(struct contents *contents) {
  static struct gpu_fault taken[GPU_FAULTS];
  size_t count = 0;
  if (!contents || !take_flag(&contents->head.has_faults))
    return;
  for (struct gpu_fault *each = contents->faults; each < contents->faults + GPU_FAULTS; each++)
    if (__atomic_load_n(&each->serial, __ATOMIC_SEQ_CST))
      taken[count++] = *each, take_flag(&each->serial);
  qsort(taken, count, sizeof *taken, compare_serials);
  for (size_t i = 0; i < count; i++)
    gpu_faults_log(&taken[i]);
  if (take_flag(&contents->head.has_lost_faults))
    log_skipped(UNCHECKED_LAUNCHES_PARTLY_BOUNDED);
}

void mailboxes_collect_if(bool may_have_learnt) {
  if (!is_any_used || !may_have_learnt)
    return;
  int error = errno;
  LOCKED(MAILBOXES_LOCK);
  struct mailbox *each;
  LIST_FOREACH (each, &mailboxes, link)
    collect(in_use(each));
  errno = error;
}

static void collect_all(void) { mailboxes_collect_if(true); }
ON(completion_reported, collect_all);

static void put_out_of_date(struct contents *contents) {
  if (contents)
    __atomic_store_n(&contents->head.out_of_date, serial, __ATOMIC_SEQ_CST);
}

/* A launch that is still to run may load a pointer to the new memory. */
static void note_new_memory(void) {
  if (!is_any_used)
    return;
  LOCKED(MAILBOXES_LOCK);
  struct mailbox *each;
  LIST_FOREACH (each, &mailboxes, link)
    put_out_of_date(in_use(each));
}
ON(memory_added, note_new_memory);

static uint64_t table_word(size_t offset, size_t rows) { return offset | rows << TABLE_ROWS_SHIFT; }

/* A launch whose table is written over counts as out of date, and so skips no access by it. */
static uint64_t publish(struct mailbox *mailbox) {
  struct contents *contents = mailbox->memory.host;
  size_t size = mailbox->table.count * sizeof *mailbox->table.rows;
  if (size > TABLES_ROOM)
    return 0;
  if (mailbox->used + size > TABLES_ROOM)
    put_out_of_date(contents), mailbox->used = 0;
  size_t offset = offsetof(struct contents, tables) + mailbox->used;
  memcpy((char *)contents + offset, mailbox->table.rows, size);
  mailbox->used += size + -size % CACHE_LINE; /* the device may have cached the last line */
  return table_word(offset, mailbox->table.count);
}

struct gpu_launch mailbox_begin_launch(struct mailbox *mailbox, bool needs_table, unsigned detail) {
  collect(mailbox->memory.host);
  if (needs_table && address_table_update(&mailbox->table, detail))
    mailbox->table_word = publish(mailbox);
  mailbox->is_used = true;
  uint64_t table = needs_table ? mailbox->table_word : 0;
  return (struct gpu_launch){mailbox->memory.on_device,
                             table ?: table_word(offsetof(struct contents, no_table), 1), ++serial};
}

static void take_out(struct mailbox *mailbox) {
  LOCKED(MAILBOXES_LOCK);
  collect(in_use(mailbox));
  LIST_REMOVE(mailbox, link);
}

/* If a launch may still be running, its memory is left to the driver. */
static void end_context(const void *context) {
  for (struct mailbox *each; checks_bounds_on_gpus() && (each = find(context, NULL)); free(each)) {
    take_out(each);
    if (each->memory.host && commands_none_since(0))
      each->api->free_shared(each->context, each->device, each->memory);
    free(each->table.rows);
  }
}
ON(context_ends, end_context);

IN_CHILD() {
  LIST_INIT(&mailboxes);
  is_any_used = false;
}
