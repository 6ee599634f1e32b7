/* Lets a program from the SYCL compiler of 2025.3 run on a runtime of 2026, whose device images
   have lost two fields. Link with --wrap for __sycl_register_lib and __sycl_unregister_lib. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct old_image {
  void *before[4], *manifest[2], *after[6];
};
struct new_image {
  void *before[4], *after[6];
};
struct images {
  uint16_t version, count;
  void *list, *entries[2];
};

void __real___sycl_register_lib(struct images *);
void __real___sycl_unregister_lib(struct images *);

static struct images converted;

void __wrap___sycl_register_lib(struct images *given) {
  const struct old_image *old = given->list;
  struct new_image *new = calloc(given->count, sizeof *new);
  for (size_t i = 0; i < given->count; i++) {
    memcpy(new[i].before, old[i].before, sizeof new->before);
    memcpy(new[i].after, old[i].after, sizeof new->after);
  }
  converted = *given;
  converted.list = new;
  __real___sycl_register_lib(&converted);
}

void __wrap___sycl_unregister_lib(struct images *given) {
  (void)given;
  __real___sycl_unregister_lib(&converted);
}
