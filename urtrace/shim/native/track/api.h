/* The calls that the shim makes for itself. Each API's folder fills in a `struct api`. */
#pragma once

#include "record/record.h"

enum { COMPLETE, RUNNING, SUBMITTED, QUEUED }; /* the statuses of an event, in each API */
enum { MAX_DEVICES = 256, PLATFORM_NAME_SIZE = 128 };

#define INTEL_PLATFORM "Intel(R) OpenCL"
#define NVIDIA_PLATFORM "NVIDIA CUDA" /* in UR, its name goes on */
#define POCL_PLATFORM "Portable Computing Language"

enum noun { CONTEXT, QUEUE, EVENT, PROGRAM, KERNEL };

enum query {
  DEVICE_PLATFORM,
  PLATFORM_NAME,
  CONTEXT_DEVICES,
  QUEUE_CONTEXT,
  QUEUE_DEVICE,
  EVENT_STATUS,
  MEMORY_SIZE,
  PROGRAM_DEVICES,
  PROGRAM_BINARY_SIZES,
  PROGRAM_BINARIES,
  PROGRAM_REFERENCES,
  KERNEL_PROGRAM,
  KERNEL_NAME,
};

enum argument_kind {
  UNKNOWN_ARGUMENT,
  VALUE_ARGUMENT,
  POINTER_ARGUMENT,
  MEMORY_ARGUMENT,
  LOCAL_ARGUMENT,
  SAMPLER_ARGUMENT,
  UNTYPED_ARGUMENT, /* bytes, which only the kernel's signature gives a meaning */
};

struct argument {
  enum argument_kind kind;
  size_t size;
  void *value;  /* its bytes, or else the pointer or handle itself */
  void *setter; /* the real function that has set it on the kernel. Null if a launch passes it. */
};

/* Host memory that a device's kernels can use while the host does. */
struct shared_memory {
  void *host;
  uint64_t on_device; /* its address there */
  void *buffer;       /* if it is one */
};

/* Each function returns true, or a handle, if it has succeeded. */
struct api {
  bool (*retain)(enum noun, void *handle), (*release)(enum noun, void *handle);
  bool (*query)(enum query, void *handle, size_t size, void *answer, size_t *size_answer);
  bool (*build_log)(void *program, void *device, size_t size, char *text, size_t *size_answer);
  void *(*new_queue)(void *context, void *device);
  bool (*copy)(void *queue, void *to, const void *from, size_t size);

  /* The rest serve the checks of loads and stores, and are null for a release that is too old for
   * that. */
  bool (*is_cpu)(void *device);
  /* Prefixes of the names of platforms on which the shim can tell kernels from the host's code. */
  const char *known_platforms[2];
  bool (*wait)(void *event), (*finish)(void *queue);
  bool (*flush)(void *queue); /* null if commands start without one */
  bool (*fill)(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t size);
  void *(*from_code)(void *context, const void *code, size_t size);
  void *(*from_binary)(void *context, void *device, const void *binary, size_t size);
  bool (*build)(void *context, void *program, const char *options);
  void *(*new_kernel)(void *program, const char *name);
  /* The address of a program-scope variable. */
  void *(*variable)(void *program, void *device, const char *name, size_t *size);
  size_t (*subgroup_size)(void *kernel, void *device, unsigned dimensions, const size_t *group);
  bool (*sampler_flags)(void *sampler, unsigned *flags); /* of `enum pixel_flag` */
  bool (*set_argument)(void *kernel, size_t index, struct argument);
  /* Sets an instrumented kernel's last argument. */
  bool (*set_last)(void *kernel, size_t index, struct bytes);

  /* These serve the checks on a GPU. The last two may be null. */
  bool (*takes_spirv)(void *device);
  bool (*reaches_host)(void *device); /* whether its kernels may use plain host memory */
  size_t (*largest_group)(void *kernel, void *device);
  struct shared_memory (*share_memory)(const struct api *, const struct call *, void *context,
                                       void *device, size_t);
  void (*free_shared)(void *context, void *device, struct shared_memory);
  /* Lets an instrumented kernel use that memory, and the program's, through any pointer. */
  void (*let_reach)(void *kernel, struct shared_memory);
  /* Shows the checker what the driver has compiled. */
  void (*show_ptx)(const struct api *, void *program, void *device);
};

/* The generated NAME_calls.h has a typed `own_FUNCTION` for each function, which uses `own_call`.
   It returns true if the driver has the function, and the call has succeeded. */
struct own_call {
  void *real;
  int result;
};
bool own_call(void (*run)(void *), struct own_call *);
#define OWN(function, ...) own_##function(real_functions[ID_##function], __VA_ARGS__)
/* One case of the switch in an API's `query`. */
#define ASK(query, function, name)                                                                 \
  case query:                                                                                      \
    return OWN(function, handle, name, size, answer, size_answer)

/* These do nothing with a null handle. */
void api_release(const struct api *, enum noun, void *handle);
/* For an answer of exactly this size. */
bool api_ask(const struct api *, enum query, void *handle, void *answer, size_t size);
/* Returns the size of the answer, or 0 if there is none that fits. */
size_t api_ask_list(const struct api *, enum query, void *handle, void *answer, size_t room);
/* For an answer that is one handle. Null if there is none, or if there are several. */
void *api_ask_handle(const struct api *, enum query, void *handle);
void *api_first_device(const struct api *, void *context);
bool api_platform_name(const struct api *, void *device, char name[PLATFORM_NAME_SIZE]);
bool api_is_cpu(const struct api *, void *device);
bool api_is_nvidia(const struct api *, void *device);
