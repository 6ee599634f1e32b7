/* Programs: their source, the names of their kernels, and the callbacks of their builds. */
#include "opencl.h"

enum { MAX_ANSWER = 1 << 15 };

/* The driver has just read all the strings, so they can be read. */
void programs_record_source(cl_program program, cl_uint count, const char **strings,
                            const size_t *lengths) {
  for (cl_uint i = 0; i < count; i++)
    code_record(program, strings[i], lengths && lengths[i] ? lengths[i] : strlen(strings[i]));
}

void programs_name_kernels(const cl_uint *count, const cl_kernel *kernels) {
  char *name = kernels ? malloc(MAX_ANSWER) : NULL;
  for (cl_uint i = 0; name && i < *count; i++)
    if (api_ask(&opencl_api, KERNEL_NAME, kernels[i], name, MAX_ANSWER)) {
      code_name_kernel(kernels[i], name);
      kernels_add(&opencl_api, kernels[i], name);
    }
  free(name);
}

/* A driver may call a build's callback late, or never. So these are never freed, and are kept in
   a list so that LeakSanitizer does not report them. */
struct build_callback {
  void (*function)(cl_program, void *data);
  void *data;
  uint32_t thread;
  uint64_t entered;
  struct build_callback *next;
};
static struct build_callback *_Atomic callbacks;

static void relay(cl_program program, void *given) {
  struct build_callback callback = *(struct build_callback *)given;
  LOG(built, .thread = callback.thread, .entered = callback.entered, .program = (uintptr_t)program);
  callback.function(program, callback.data);
}

void programs_wrap_callback(const struct call *call, const void **function, void **data) {
  struct build_callback *callback = *function ? malloc(sizeof *callback) : NULL;
  if (callback) {
    *callback = (struct build_callback){*function, *data, call->thread, call->started, NULL};
    callback->next = atomic_exchange(&callbacks, callback);
    *function = relay, *data = callback;
  }
}

void programs_call_back(bool has_failed, const void *function, cl_program program, void *data) {
  if (has_failed && function)
    ((void (*)(cl_program, void *))function)(program, data);
}
