/* The hooks that only OpenCL needs, and the way from its loaders to the wrappers. */
#pragma once

#include "calls/calls.h"

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>
#include <stdlib.h>

/* Calls one that returns a handle or a pointer. */
#define REAL_RESULT(name, ...)                                                                     \
  ({                                                                                               \
    void *callee = real_function(name);                                                            \
    callee ? (void *)REAL_INVOKE(callee, __VA_ARGS__) : NULL;                                      \
  })

/* ---- Generated, and routes.c ---- */

enum { ROUTES = 4, NO_SLOT = -1 };
#define SLOT(name) (int)(offsetof(cl_icd_dispatch, name) / sizeof(void *))

/* Each loader, and for an extension each platform, has a real function of its own. A route is an
   entry to the wrapper that forwards to one of them. */
struct routed {
  size_t function;
  int slot;      /* in the loader's table */
  bool is_early; /* for drivers whose command buffers are older than 0.9.5 */
  void **real;
  void *entries[ROUTES];
};
extern const struct routed opencl_functions[]; /* ends with one that has no routes */

/* The entry that forwards to this, or null if all are taken. */
void *routes_entry(const struct routed *, void *real);
/* What the program gets in place of an extension's function. */
void *routes_extension(cl_platform_id, const char *name, void *real);

static inline void give_code(cl_int *wanted, cl_int code) {
  if (wanted)
    *wanted = code;
}

/* ---- callers.c ---- */

/* An adapter's calls are checked once, as the calls of UR that they serve. */
bool caller_is_adapter(void);

/* The driver may call the program back. */
static inline void return_to_adapter(const bool *was_in) { call_is_in_adapter = *was_in; }
#define LEAVE_ADAPTER                                                                              \
  bool was_in __attribute__((cleanup(return_to_adapter))) = call_is_in_adapter;                    \
  call_is_in_adapter = false

/* ---- api.c ---- */

extern const struct api opencl_api;
/* The value of a property in a list of them, or 0. */
cl_ulong property_in(const void *list, cl_ulong name);

/* ---- destructors.c ---- */

/* Puts a relay in the place of a memory object's destructor, and of its data. */
void destructors_wrap(const void **function, void **data);

/* ---- programs.c ---- */

void programs_record_source(cl_program, cl_uint count, const char **strings, const size_t *lengths);
void programs_name_kernels(cl_uint count, const cl_kernel *);
/* Puts a relay in the place of a build's callback, and of its data. */
void programs_wrap_callback(const struct call *, const void **function, void **data);

/* ---- source.c ---- */

struct source_build {
  cl_program program;
  const char *options;
  cl_uint device_count;
  const cl_device_id *devices;
  cl_uint header_count;
  const cl_program *headers;
  const char *const *header_names;
};
/* Call it before the build is forwarded. */
void source_explain(const struct call *, struct source_build);

/* ---- svm.c ---- */

/* The pointer that the program gets for a block that has a page to spare. */
static inline void *svm_first_page(void *base) {
  return (void *)page_start((uintptr_t)base + SMALLEST_PAGE - 1);
}
/* Call it before an enqueued free. Returns the pointers by which the driver knows them, to be
 * freed, or null. */
void **svm_freeing(cl_uint count, void **pointers);
