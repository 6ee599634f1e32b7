/* Program-scope variables, such as a device_global. An instrumented kernel is a program of its own,
   so it is built with the addresses of those that it shares with the program's other kernels.

   Intel's driver tells where a variable is, unless it is static. Any other is moved to memory of
   the shim's. That is right only if every kernel that uses it is instrumented, which build.c
   makes sure of first. By default the program's own kernels run, so nothing moves. */
#include "probes.h"

#include <sys/mman.h>

struct variable {
  LIST_ENTRY(variable) link;
  struct program *program;
  void *device, *start;
  size_t size;
  bool is_moved;
  char name[];
};

static LIST_HEAD(, variable) variables;

void variables_forget(const struct program *program) {
  LOCKED(VARIABLES_LOCK);
  for (struct variable *each = LIST_FIRST(&variables), *next; each; each = next) {
    next = LIST_NEXT(each, link);
    if (each->program != program)
      continue;
    if (each->is_moved)
      munmap(each->start, each->size);
    LIST_REMOVE(each, link);
    free(each);
  }
}

/* Returns the variable's address, which is another if a second thread was quicker. */
static void *add(const struct variable *given, const char *name) {
  LOCKED(VARIABLES_LOCK);
  struct variable *each;
  LIST_FOREACH(each, &variables, link)
  if (each->program == given->program && each->device == given->device && !strcmp(each->name, name))
    return each->start;
  if (!(each = malloc(sizeof *each + strlen(name) + 1)))
    return NULL;
  *each = *given;
  strcpy(each->name, name);
  LIST_INSERT_HEAD(&variables, each, link);
  return each->start;
}

void *variables_locate(struct program *program, void *device, struct reply reply,
                       const struct program_variable *wanted, bool *is_moved) {
  const char *name = reply_at(reply, wanted->name);
  size_t size = 0;
  void *handle = (void *)program->row.handle;
  void *start = wanted->has_symbol ? program->api->variable(handle, device, name, &size) : NULL;
  struct variable found = {.program = program, device, start, wanted->size, .is_moved = !start};
  if (start)
    return size == wanted->size ? add(&found, name) : NULL;
  if (!wanted->may_move || settings.sample || !(found.start = map_pages(found.size)))
    return NULL;
  memcpy(found.start, reply_at(reply, wanted->initial), wanted->initial.size);
  if ((start = add(&found, name)) != found.start)
    munmap(found.start, found.size);
  return *is_moved = true, start;
}

struct bytes variables_find(uintptr_t address) {
  LOCKED(VARIABLES_LOCK);
  struct variable *each;
  LIST_FOREACH(each, &variables, link)
  if (address - (uintptr_t)each->start < each->size)
    return (struct bytes){each->start, each->size};
  return (struct bytes){0};
}

IN_CHILD() { LIST_INIT(&variables); }
