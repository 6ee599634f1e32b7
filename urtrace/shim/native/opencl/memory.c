/* Buffers, USM and SVM. */
#include "opencl.h"

bool buffer_has_contents(const void *host_pointer, const cl_property *properties) {
  return host_pointer || (properties && READ(properties, properties->name));
}

void buffer_count_without_red_zone(void) {
  if (settings.redzone && log_is_checked())
    log_skipped(UNCHECKED_ALLOCATIONS_WITHOUT_RED_ZONE);
}

/* A memory object's destructor tells the host that all commands on it are complete. So the log must
   show when it runs. */
struct destructor {
  void (*function)(cl_mem, void *data);
  void *data;
};

static void relay(cl_mem memory, void *given) {
  struct destructor destructor = *(struct destructor *)given;
  free(given);
  copies_check();
  mailboxes_collect_if(true);
  LOG(destroyed, .buffer = (uintptr_t)memory);
  ranges_update();
  destructor.function(memory, destructor.data);
}

void buffer_wrap_destructor(const void **function, void **data) {
  struct destructor *destructor = *function ? malloc(sizeof *destructor) : NULL;
  if (destructor) {
    *destructor = (struct destructor){*function, *data};
    *function = relay, *data = destructor;
  }
}

void **svm_freeing(void ***copy, const void *callback, cl_uint count, void **pointers) {
  size_t size = count * sizeof *pointers;
  if (callback || !count || !readable(pointers, size) || !(*copy = malloc(size)))
    return pointers;
  for (cl_uint i = 0; i < count; i++)
    (*copy)[i] = memory_freeing_now(pointers[i]);
  return *copy;
}
