/* The instrumented variants of each program's kernels. They are kept for as long as the program. */
#include "probes.h"

struct listed {
  struct row row;
  struct variants *first;
  bool has_device_globals;
};

static struct table programs;

struct variants *variants_hold(const struct api *api, const void *program, const char *name) {
  LOCKED(KERNELS_LOCK);
  struct listed *list = program ? table_get(&programs, program, sizeof *list) : NULL;
  struct variants *each = list ? list->first : NULL;
  while (each && strcmp(each->name, name))
    each = each->next;
  if (!each && (each = calloc(1, sizeof *each + strlen(name) + 1))) {
    each->api = api, each->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    strcpy(each->name, name);
    each->has_device_globals = list && list->has_device_globals;
    if (list)
      each->next = list->first, list->first = each, each->references++;
  }
  if (each)
    each->references++;
  return each;
}

void variant_clear(const struct api *api, struct variant *variant, enum reason reason) {
  api_release(api, KERNEL, variant->kernel);
  free(variant->is_global), free(variant->slots), free(variant->deciding);
  *variant = (struct variant){.reason = reason, .is_tried = true};
}

void variants_drop(struct variants *variants) {
  if (!variants || --variants->references)
    return;
  variant_clear(variants->api, &variants->probed, REASON_NONE);
  variant_clear(variants->api, &variants->bounded, REASON_NONE);
  variant_clear(variants->api, &variants->on_gpu, REASON_NONE);
  free(variants);
}

static struct variants *take_list(const void *program, bool is_new) {
  LOCKED(KERNELS_LOCK);
  struct listed *list = table_find(&programs, program);
  struct variants *first = list ? list->first : NULL;
  if (list && list->has_device_globals && !is_new)
    list->first = NULL;
  else if (list)
    table_delete(&list->row);
  return first;
}

void variants_note_device_globals(const void *program) {
  LOCKED(KERNELS_LOCK);
  struct listed *list = table_get(&programs, program, sizeof *list);
  if (list)
    list->has_device_globals = true;
}

void variants_forget(const void *program, bool is_new) {
  for (struct variants *each = kernel_checks() ? take_list(program, is_new) : NULL, *next; each;
       each = next) {
    next = each->next;
    variants_drop(each);
  }
}

IN_CHILD() { programs = (struct table){0}; }
