/* The table of the program's programs. One is here while it has kernels, launches or variables.

   The shim takes a reference of its own to one whose variables it uses, or may still need to find
   after the program has released it. */
#include "probes.h"

static struct table programs;
static LIST_HEAD(, program) retained;

struct program *programs_hold(const struct api *api, const void *handle) {
  LOCKED(PROGRAMS_LOCK);
  struct program *program = handle ? table_get(&programs, handle, sizeof *program) : NULL;
  if (program)
    program->api = api, program->holders++;
  return program;
}

/* This may run inside a kernel, where the driver must not be called. */
void programs_drop(struct program *program) {
  LOCKED(PROGRAMS_LOCK);
  if (program && !--program->holders && !program->is_retained)
    table_delete(&program->row);
}

void programs_retain(struct program *program) {
  if (atomic_exchange(&program->is_retained, true))
    return;
  program->api->retain(PROGRAM, (void *)program->row.handle);
  LOCKED(PROGRAMS_LOCK);
  LIST_INSERT_HEAD(&retained, program, link);
}

static bool has_one_reference(const struct program *program) {
  uint32_t count = 0;
  api_ask(program->api, PROGRAM_REFERENCES, (void *)program->row.handle, &count, sizeof count);
  return count == 1;
}

/* Intel's driver keeps a released program for its kernels, but no longer accepts its handle. */
void programs_releasing(const struct api *api, const void *handle) {
  struct program *program = kernel_checks() ? programs_hold(api, handle) : NULL;
  if (program && program->holders > 1 && has_one_reference(program))
    programs_retain(program);
  programs_drop(program);
}

/* A retained program that has no kernel and no launch, after skipping this many. */
static struct program *hold_unused(size_t skipped) {
  LOCKED(PROGRAMS_LOCK);
  struct program *each;
  LIST_FOREACH (each, &retained, link)
    if (!each->holders && !skipped--)
      break;
  if (each)
    each->holders++;
  return each;
}

/* False if another thread has come to hold it too. */
static bool forget(struct program *program) {
  LOCKED(PROGRAMS_LOCK);
  if (program->holders > 1)
    return false;
  variables_forget(program);
  LIST_REMOVE(program, link);
  table_delete(&program->row);
  return true;
}

void programs_release_unused(const void *rebuilt) {
  struct program *program;
  for (size_t kept = 0; kernel_checks() && (program = hold_unused(kept));) {
    const struct api *api = program->api;
    void *handle = (void *)program->row.handle;
    if ((handle == rebuilt || has_one_reference(program)) && forget(program))
      api_release(api, PROGRAM, handle);
    else
      programs_drop(program), kept++;
  }
}

IN_CHILD() {
  programs = (struct table){0};
  LIST_INIT(&retained);
}
