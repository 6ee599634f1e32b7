/* Builds of OpenCL C. Before one is forwarded, the checker is shown its source, and may have the
   driver run tiny kernels that report what its compiler defines. urtrace/run/source_builds.py is
   the other side. */
#include "opencl.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DEVICES = 64, MAX_ANSWER = 1 << 16, QUERY_C_FEATURES = 0x106f };
/* The device may be busy with a kernel that waits for this thread. */
#define PATIENCE_NANOSECONDS UINT64_C(20000000000)

struct request {
  const struct call *call;
  struct source_build build;
  char file[PATH_MAX + 96], folder[PATH_MAX];
  char *asked_with;
  char answer[MAX_ANSWER];
};

static bool write_text(int file, const char *text) {
  size_t size = strlen(text) + 1;
  return file_may_have((size_t)lseek(file, 0, SEEK_CUR) + size) &&
         write(file, text, size) == (ssize_t)size;
}

/* False too if the program has no source. */
static bool write_source(int file, cl_program program) {
  size_t size = 0;
  bool has_source = REAL_CALL("clGetProgramInfo", program, CL_PROGRAM_SOURCE, 0, NULL, &size) &&
                    size > 1 && size <= MAX_CODE;
  char *text = has_source ? calloc(size + 1, 1) : NULL;
  bool is_written = text &&
                    REAL_CALL("clGetProgramInfo", program, CL_PROGRAM_SOURCE, size, text, NULL) &&
                    write_text(file, text);
  free(text);
  return is_written;
}

static bool write_sources(const struct request *request) {
  const struct source_build *build = &request->build;
  int file = open(request->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  size_t bytes = build->header_count * sizeof(void *);
  bool is_whole = file >= 0 && write_source(file, build->program) &&
                  readable(build->headers, bytes) && readable(build->header_names, bytes);
  for (cl_uint i = 0; is_whole && i < build->header_count; i++)
    is_whole = readable(build->header_names[i], 1) && write_text(file, build->header_names[i]) &&
               write_source(file, build->headers[i]);
  return file >= 0 && close(file) == 0 && is_whole;
}

/* The text that the kernel has written, or an empty one. */
static void run_query(struct request *request, cl_device_id device, const char *source) {
  static bool has_waited_in_vain;
  const struct api *api = &opencl_api;
  const size_t one = 1;
  void *context = NULL, *event = NULL;
  char *text = has_waited_in_vain ? NULL : map_pages(MAX_ANSWER);
  request->answer[0] = 0;
  if (!text)
    return;
  (void)REAL_CALL("clGetProgramInfo", request->build.program, CL_PROGRAM_CONTEXT, sizeof context,
                  &context, NULL);
  void *program = REAL_RESULT("clCreateProgramWithSource", context, 1, &source, NULL, NULL);
  bool is_built =
      program && REAL_CALL("clBuildProgram", program, 1, &device, request->asked_with, NULL, NULL);
  void *kernel = is_built ? api->new_kernel(program, "urtrace_query") : NULL;
  void *queue = kernel ? api->new_queue(context, device) : NULL;
  void *buffer =
      queue ? REAL_RESULT("clCreateBuffer", context, CL_MEM_COPY_HOST_PTR, MAX_ANSWER, text, NULL)
            : NULL;
  if (buffer && REAL_CALL("clSetKernelArg", kernel, 0, sizeof buffer, &buffer) &&
      REAL_CALL("clEnqueueNDRangeKernel", queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) &&
      REAL_CALL("clEnqueueReadBuffer", queue, buffer, CL_FALSE, 0, MAX_ANSWER - 1, text, 0, NULL,
                &event)) {
    real_call(api->flush, queue);
    if ((has_waited_in_vain = !settle_await(api, request->call, event, PATIENCE_NANOSECONDS)))
      return; /* the commands may yet run, and a release may wait for them */
    settle_end_helpers();
    strcpy(request->answer, text);
  }
  real_call(api->release[EVENT], event);
  real_call("clReleaseMemObject", buffer);
  real_call(api->release[QUEUE], queue);
  real_call(api->release[KERNEL], kernel);
  real_call(api->release[PROGRAM_OBJECT], program);
  munmap(text, MAX_ANSWER);
}

/* In the order of `TargetDevice`, in urtrace/kernels/source/build.py. */
static void put_device(struct record *record, cl_device_id device) {
  static const cl_device_info queries[] = {CL_DEVICE_VERSION, CL_DEVICE_EXTENSIONS,
                                           QUERY_C_FEATURES, CL_DEVICE_IMAGE_SUPPORT,
                                           CL_DEVICE_ADDRESS_BITS};
  void *answer = malloc(MAX_ANSWER);
  put_array(record, sizeof queries / sizeof *queries);
  for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
    size_t size = 0;
    bool is_told =
        answer && REAL_CALL("clGetDeviceInfo", device, queries[i], MAX_ANSWER, answer, &size);
    put_bytes(record, answer, is_told ? size : 0);
  }
  free(answer);
}

static uint64_t hash_of_environment(void) {
  uint64_t hash = 0;
  for (char **entry = environ; entry && *entry; entry++)
    hash = hash_with_text(hash, *entry);
  return hash;
}

/* A device's first word leads to its driver's table of functions. */
static struct reply ask(const struct request *request, cl_device_id device) {
  Dl_info driver = {.dli_fname = ""};
  dladdr(*(void **)device, &driver);
  struct record question;
  record_begin_bare(&question);
  put_array(&question, 10);
  put_unsigned(&question, (uintptr_t)request->build.program);
  put_unsigned(&question, (uintptr_t)device);
  put_text(&question, driver.dli_fname);
  put_unsigned(&question, hash_of_environment());
  put_text(&question, request->folder);
  put_text(&question, request->build.options);
  put_device(&question, device);
  put_text(&question, request->file);
  request->asked_with ? put_text(&question, request->asked_with) : put_nil(&question);
  put_text(&question, request->answer);
  struct reply reply = {0};
  if (!question.overflowed && question.size < RECORD_LIMIT / 2)
    reply = checker_ask_anyway("source", question.data, question.size);
  record_free(&question);
  return reply;
}

/* A reply has the options for a kernel, and then its source. */
static void answer_for(struct request *request, cl_device_id device) {
  request->asked_with = NULL, request->answer[0] = 0;
  for (struct reply reply; (reply = ask(request, device)).data; reply_free(reply)) {
    free(request->asked_with);
    request->asked_with = strdup(reply.data);
    if (request->asked_with)
      run_query(request, device, (const char *)reply.data + strlen(reply.data) + 1);
    else
      return reply_free(reply);
  }
  free(request->asked_with);
}

static bool is_among(cl_device_id device, cl_uint count, const cl_device_id *devices) {
  while (count && devices[count - 1] != device)
    count--;
  return count;
}

/* Only the program's own devices are asked, since the list that it gives may hold anything. */
static void explain(void *given) {
  struct request *request = given;
  const struct source_build *build = &request->build;
  cl_device_id devices[MAX_DEVICES];
  size_t size = api_ask_list(&opencl_api, PROGRAM_DEVICES, build->program, devices, sizeof devices);
  snprintf(request->file, sizeof request->file, "%s.source%u", log_file(), request->call->thread);
  if (!getcwd(request->folder, sizeof request->folder))
    strcpy(request->folder, "/");
  if (size && write_sources(request))
    for (size_t i = 0; i < size / sizeof *devices; i++)
      if (!build->devices || is_among(devices[i], build->device_count, build->devices))
        answer_for(request, devices[i]);
  unlink(request->file);
}

void source_explain(const struct call *call, struct source_build build) {
  build.options = build.options ?: "";
  bool is_sound =
      readable(build.options, 1) &&
      (!build.devices || readable(build.devices, build.device_count * sizeof *build.devices));
  struct request *request = is_sound && log_is_open() ? malloc(sizeof *request) : NULL;
  if (!request)
    return;
  uint64_t began = clock_now();
  request->call = call, request->build = build;
  aside_run_if_short(explain, request);
  free(request);
  call_overhead += clock_now() - began;
}
