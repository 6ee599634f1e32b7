/* The played device: the only one that a program finds, and its answers to queries. */
#include "opencl.h"

#include <dlfcn.h>

enum { MAX_PLATFORMS = 16, MAX_ANSWER = 1 << 16 };

cl_icd_dispatch below_played;
bool is_played_by_pocl;
static cl_platform_id cpu_platform;
static cl_device_id cpu;

cl_int give_answer(struct bytes given, size_t room, void *answer, size_t *size_answer) {
  if (answer && room < given.size)
    return CL_INVALID_VALUE;
  if (answer)
    memcpy(answer, given.data, given.size);
  if (size_answer)
    *size_answer = given.size;
  return CL_SUCCESS;
}

/* Intel's driver is preferred, since SYCL runs on no other. */
static void find_cpu(void) {
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  below_played.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
  for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
    char name[PLATFORM_NAME_SIZE] = "";
    cl_device_id device;
    if (below_played.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL))
      continue;
    below_played.clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (!cpu || STARTS_WITH_ANY(name, {INTEL_PLATFORM}))
      cpu_platform = platforms[i], cpu = device,
      is_played_by_pocl = STARTS_WITH_ANY(name, {POCL_PLATFORM});
  }
}

static void put_answers(struct record *record, const void *unused) {
  static const cl_device_info queries[] = DEVICE_QUERIES;
  static char answer[MAX_ANSWER];
  (void)unused;
  put_array(record, COUNT(queries));
  for (size_t i = 0; i < COUNT(queries); i++) {
    size_t size = 0;
    if (below_played.clGetDeviceInfo(cpu, queries[i], sizeof answer, answer, &size))
      size = 0;
    put_array(record, 2), put_unsigned(record, queries[i]);
    put_bytes(record, (struct bytes){answer, size});
  }
}

static void begin_playing(void) {
  find_cpu();
  if (!cpu)
    refuse("%s needs an OpenCL driver for the CPU, and the loader lists none. `urtrace doctor` "
           "says how to get one.",
           plays_gpu() ? "--gpu" : "--sub-group-size");
  struct record asked;
  ENCODE(&asked, play_request, .api = bytes_of("opencl"), .answers = {put_answers, NULL},
         .is_pocl = is_played_by_pocl);
  log_ready();
  played_learn(&asked);
  record_free(&asked);
}

/* The driver is first asked when the program asks, since the loader has not started before. */
cl_device_id playing_device(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, begin_playing);
  return cpu;
}

static cl_int give_handle(void *handle, cl_uint room, void *handles, cl_uint *count) {
  if (handles ? !room : !count)
    return CL_INVALID_VALUE;
  if (handles)
    *(void **)handles = handle;
  if (count)
    *count = 1;
  return CL_SUCCESS;
}

static cl_int platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  playing_device();
  return give_handle(cpu_platform, room, platforms, count);
}

static bool includes_gpu(cl_device_type type) {
  return type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT);
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                         cl_device_id *devices, cl_uint *count) {
  playing_device();
  cl_uint true_count;
  cl_int error = below_played.clGetDeviceIDs(platform ?: cpu_platform, type, 0, NULL, &true_count);
  if (error && error != CL_DEVICE_NOT_FOUND)
    return error;
  if (includes_gpu(type))
    return give_handle(cpu, room, devices, count);
  if (count)
    *count = 0;
  return CL_DEVICE_NOT_FOUND;
}

static cl_context context_of_type(const cl_context_properties *properties, cl_device_type type,
                                  void (*notify)(const char *, const void *, size_t, void *),
                                  void *data, cl_int *error) {
  cl_device_id device;
  cl_int refusal = device_ids(NULL, type, 1, &device, NULL);
  if (refusal)
    return give_code(error, refusal), NULL;
  return below_played.clCreateContext(properties, 1, &device, notify, data, error);
}

static cl_int no_sub_devices(cl_device_id device, const cl_device_partition_property *properties,
                             cl_uint room, cl_device_id *devices, cl_uint *count) {
  (void)properties, (void)room, (void)devices, (void)count;
  return device ? CL_INVALID_VALUE : CL_INVALID_DEVICE;
}

static const struct played_answer *answer_to(cl_uint query) {
  const struct played_answer *each = (const void *)(played + 1);
  for (size_t left = played->answer_count; left; left--, each++)
    if (each->query == query && (!each->is_for_adapter || caller_is_adapter()))
      return each;
  return NULL;
}

static struct bytes value_of(const struct played_answer *answer) {
  return (struct bytes){played_at(answer->value), answer->value.size};
}

static cl_int device_info(cl_device_id device, cl_device_info query, size_t room, void *answer,
                          size_t *size_answer) {
  const struct played_answer *found = device == playing_device() ? answer_to(query) : NULL;
  if (found && query >= CL_DEVICE_TYPE)
    return give_answer(value_of(found), room, answer, size_answer);
  return below_played.clGetDeviceInfo(device, query, room, answer, size_answer);
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info query, size_t room,
                            void *answer, size_t *size_answer) {
  const struct played_answer *found = playing_device() ? answer_to(query) : NULL;
  if (found && query < CL_DEVICE_TYPE && (!platform || platform == cpu_platform))
    return give_answer(value_of(found), room, answer, size_answer);
  return below_played.clGetPlatformInfo(platform ?: cpu_platform, query, room, answer, size_answer);
}

/* A process may have several loaders. All go through the first, which therefore stays loaded. */
void play_device(cl_icd_dispatch *table) {
  Dl_info loader;
  if (!below_played.clGetDeviceInfo && dladdr(table->clGetPlatformIDs, &loader))
    dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (!below_played.clGetDeviceInfo)
    below_played = *table;
  table->clGetDeviceInfo = device_info;
  if (plays_gpu()) {
    table->clGetPlatformIDs = platform_ids;
    table->clGetPlatformInfo = platform_info;
    table->clGetDeviceIDs = device_ids;
    table->clCreateContextFromType = context_of_type;
    table->clCreateSubDevices = no_sub_devices;
  }
}
