/* A memory object's destructor tells the host that all commands on it are complete. So the log must
   show when it runs. */
#include "opencl.h"

#include <stdlib.h>

struct destructor {
  void (*function)(cl_mem, void *data);
  void *data;
};

static void relay(cl_mem memory, void *given) {
  struct destructor destructor = *(struct destructor *)given;
  free(given);
  host_look();
  log_number(R_DESTROYED, (uintptr_t)memory);
  leases_update();
  destructor.function(memory, destructor.data);
}

void destructors_wrap(const void **function, void **data) {
  struct destructor *destructor = *function ? malloc(sizeof *destructor) : NULL;
  if (destructor) {
    *destructor = (struct destructor){*function, *data};
    *function = relay, *data = destructor;
  }
}
