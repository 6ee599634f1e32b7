/* The hooks that only OpenCL needs, and the way from its loaders to the wrappers. */
#pragma once

#include "functions.h"
#include "host/host.h"
#include "kernel/kernel.h"
#include "opencl_declarations.h"

/* ---- routes.c, and what is generated for it ---- */

enum { NO_SLOT = -1 };
#define SLOT(name) (int)(offsetof(cl_icd_dispatch, name) / sizeof(void *))

/* Each loader, and for an extension each platform, has a real function of its own. So a wrapper has
   several entries, called routes, each of which forwards to one of those. */
struct routed {
  size_t function;
  int slot;      /* in the loader's table */
  bool is_early; /* for drivers whose command buffers are older than 0.9.5 */
  void **real;
  void *entries[ROUTES];
};
extern const struct routed opencl_functions[]; /* ends with one that has no routes */

/* The entry that forwards to this real function, or null if all are taken. */
void *routes_entry(const struct routed *, void *real);
/* Replaces the extension's function that the program has fetched with an entry. */
void routes_extension(struct call *, cl_platform_id, const char *name, void **function);

static inline void give_code(cl_int *wanted, cl_int code) {
  if (wanted)
    *wanted = code;
}

/* The count of handles that a call writes, even if the program does not ask for it. Without that,
   the array's old contents would be recorded as handles. */
static inline cl_uint *count_for(const void *array, cl_uint *given, cl_uint *spare) {
  return given || !array ? given : spare;
}

/* ---- callers.c ---- */

bool caller_is_adapter(void);

static inline void return_to_adapter(const bool *was_in) { this_thread.is_in_adapter = *was_in; }

/* The calls of UR's adapter are checked once, as the calls of UR that they serve. So they go
   straight to the driver, which may call the program back. */
#define BYPASS_IF_FROM_ADAPTER(real_call)                                                          \
  if (caller_is_adapter()) {                                                                       \
    bool was_in __attribute__((cleanup(return_to_adapter))) = this_thread.is_in_adapter;           \
    this_thread.is_in_adapter = false;                                                             \
    return real_call;                                                                              \
  }

/* ---- played_device.c, played_programs.c, played_kernels.c ---- */

/* These files are a second layer, between the wrappers and the driver. So the program, UR's adapter
   and the shim's own calls all see the played device. This is the table below that layer. */
extern cl_icd_dispatch below_played;

/* Each puts its functions into the loader's table. Call the first before the others. */
void play_device(cl_icd_dispatch *);
void play_programs(cl_icd_dispatch *);
void play_kernels(cl_icd_dispatch *);
/* The CPU device that plays, and whether its driver is PoCL. It is null if there is none. */
cl_device_id playing_device(void);
extern bool is_played_by_pocl;
/* Gives these bytes as the answer to a query. */
cl_int give_answer(struct bytes, size_t room, void *answer, size_t *size_answer);

/* ---- extensions.c ---- */

/* Null if the device's driver has no such function. */
void *opencl_extension(void *device, const char *name);

/* ---- gpus.c: parts of `struct api` ---- */

bool gpus_reach_host(void *device);
size_t gpus_largest_group(void *kernel, void *device);
struct shared_memory gpus_share_memory(const struct api *, const struct call *, void *context,
                                       void *device, size_t size);
void gpus_free_shared(void *context, void *device, struct shared_memory);
void gpus_let_reach(void *kernel, struct shared_memory);
void gpus_show_ptx(const struct api *, void *program, void *device);

/* ---- api.c ---- */

extern const struct api opencl_api;
/* The value of a property in a list of them, or 0. */
cl_ulong property_in(const void *list, cl_ulong name);

/* ---- memory.c ---- */

/* Properties may import another API's memory. */
bool buffer_has_contents(const void *host_pointer, const cl_property *properties);
void buffer_count_without_red_zone(void);
/* Replaces a memory object's destructor and its data, so that the log shows when it runs. */
void buffer_wrap_destructor(const void **function, void **data);
/* Call it before an enqueued free. Returns the driver's own pointers for the allocations, in
   `*copy`, which the caller frees. With a callback the driver frees nothing, so nothing changes. */
void **svm_freeing(void ***copy, const void *callback, cl_uint count, void **pointers);

/* ---- discards.c ---- */

/* A command that may discard contents. These functions replace its wait list. */
struct discarding {
  const struct call *call;
  bool is_asked;
  cl_command_queue queue;
  cl_uint *wait_count;
  const cl_event **wait_list;
  cl_event filled;
};
void discard_in_buffer(struct discarding *, cl_mem, size_t offset, size_t size);
void discard_buffers(struct discarding *, cl_uint count, const cl_mem *);
void discard_svm(struct discarding *, const void *start, size_t size);
/* With no size, all of the allocation is meant. */
void discard_each_svm(struct discarding *, cl_uint count, const void *const *starts,
                      const size_t *sizes);
void discard_end(struct discarding *);

/* ---- programs.c ---- */

void programs_record_source(cl_program, cl_uint count, const char **strings, const size_t *lengths);
void programs_name_kernels(const cl_uint *count, const cl_kernel *);
/* Replaces a build's callback and its data, so that the log shows when it runs. */
void programs_wrap_callback(const struct call *, const void **function, void **data);
/* A build that fails still calls back, so one that is made to fail does too. */
void programs_call_back(bool has_failed, const void *function, cl_program, void *data);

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
/* The path of a valid device's driver. */
const char *driver_of(cl_device_id);
/* Call it before the build is forwarded. Returns the options to pass on. If they are new, they are
   also in `*made`, which the caller frees. */
const char *source_explain(const struct call *, struct source_build, char **made);

/* ---- updates.c ---- */

/* Returns the list of configurations to pass on. */
void *opencl_updates(struct updating *, const void *commands, cl_uint count, const cl_uint *types,
                     void *list);
/* Replaces the instrumented kernel in the answer to a query about a recorded launch. */
void opencl_tell_own_kernel(const void *command, cl_uint query, void *answer);
