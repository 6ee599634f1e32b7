/* Builds of OpenCL C. Before one is forwarded, the checker is shown its source, and may have the
   driver run tiny kernels that report what its compiler defines. urtrace/run/source_builds.py is
   the other side. */
#include "opencl.h"
#include "opencl_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MAX_ANSWER = 1 << 16, QUERY_C_FEATURES = 0x106f };
/* The device may be busy with a kernel that waits for this thread. */
#define PATIENCE_NANOSECONDS UINT64_C(20000000000)

/* All that is needed to tell the checker about one build. */
struct inquiry {
  const struct call *call;
  struct source_build build;
  char file[PATH_MAX + 96], folder[PATH_MAX];
  char *asked_with;
  char **made; /* the options to build with, if they are not the program's own */
  char answer[MAX_ANSWER], device_answers[MAX_ANSWER];
  size_t device_answers_size;
};

static bool write_text(int file, const char *text) {
  size_t size = strlen(text) + 1;
  return file_may_have((size_t)lseek(file, 0, SEEK_CUR) + size) &&
         write(file, text, size) == (ssize_t)size;
}

/* It also fails if the program has no source. */
static bool write_source(int file, cl_program program) {
  size_t size = 0;
  bool has_source = OWN(clGetProgramInfo, program, CL_PROGRAM_SOURCE, 0, NULL, &size) && size > 1 &&
                    size <= MAX_CODE;
  char *text = has_source ? calloc(size + 1, 1) : NULL;
  bool is_written = text && OWN(clGetProgramInfo, program, CL_PROGRAM_SOURCE, size, text, NULL) &&
                    write_text(file, text);
  free(text);
  return is_written;
}

static bool write_sources(const struct inquiry *inquiry) {
  const struct source_build *build = &inquiry->build;
  int file = open(inquiry->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  size_t bytes = build->header_count * sizeof(void *);
  bool is_whole = file >= 0 && write_source(file, build->program) &&
                  readable(build->headers, bytes) && readable(build->header_names, bytes);
  for (cl_uint i = 0; is_whole && i < build->header_count; i++)
    is_whole = readable(build->header_names[i], 1) && write_text(file, build->header_names[i]) &&
               write_source(file, build->headers[i]);
  return file >= 0 && close(file) == 0 && is_whole;
}

/* Leaves the text that the kernel has written as the answer, or else an empty one. */
static void run_query(struct inquiry *inquiry, cl_device_id device, const char *source) {
  static bool has_waited_in_vain;
  const struct api *api = &opencl_api;
  const size_t one = 1;
  cl_context context = NULL;
  cl_event event = NULL;
  char *text = has_waited_in_vain ? NULL : map_pages(MAX_ANSWER);
  inquiry->answer[0] = 0;
  if (!text)
    return;
  OWN(clGetProgramInfo, inquiry->build.program, CL_PROGRAM_CONTEXT, sizeof context, &context, NULL);
  cl_program program = NULL;
  cl_mem buffer = NULL;
  bool is_built = OWN(clCreateProgramWithSource, context, 1, &source, NULL, &program) &&
                  OWN(clBuildProgram, program, 1, &device, inquiry->asked_with, NULL, NULL);
  void *kernel = is_built ? api->new_kernel(program, "urtrace_query") : NULL;
  void *queue = kernel ? api->new_queue(context, device) : NULL;
  if (queue)
    OWN(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, MAX_ANSWER, text, &buffer);
  if (buffer && OWN(clSetKernelArg, kernel, 0, sizeof buffer, &buffer) &&
      OWN(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) &&
      OWN(clEnqueueReadBuffer, queue, buffer, CL_FALSE, 0, MAX_ANSWER - 1, text, 0, NULL, &event)) {
    api->flush(queue);
    if ((has_waited_in_vain = !await_event(api, inquiry->call, event, PATIENCE_NANOSECONDS)))
      return; /* the commands may yet run, and a release may wait for them */
    await_join_waiters(true);
    strcpy(inquiry->answer, text);
  }
  api_release(api, EVENT, event);
  if (buffer)
    OWN(clReleaseMemObject, buffer);
  api_release(api, QUEUE, queue);
  api_release(api, KERNEL, kernel);
  api_release(api, PROGRAM, program);
  munmap(text, MAX_ANSWER);
}

/* The answer is appended to `device_answers`. It is the true device's, so that the checker can also
   compile a source that needs what a played GPU lacks. */
static struct bytes ask_device(struct inquiry *inquiry, cl_device_id device, cl_device_info query) {
  char *answer = inquiry->device_answers + inquiry->device_answers_size;
  size_t size = 0, room = sizeof inquiry->device_answers - inquiry->device_answers_size;
  if (!own_clGetDeviceInfo(below_played.clGetDeviceInfo ?: real_functions[ID_clGetDeviceInfo],
                           device, query, room, answer, &size))
    size = 0;
  inquiry->device_answers_size += size;
  return (struct bytes){answer, size};
}

static uint64_t hash_of_environment(void) {
  uint64_t hash = 0;
  for (char **entry = environ; entry && *entry; entry++)
    hash = hash_with_text(hash, *entry);
  return hash;
}

/* A device's first word leads to its driver's table of functions. */
const char *driver_of(cl_device_id device) {
  Dl_info driver = {.dli_fname = ""};
  dladdr(*(void **)device, &driver);
  return driver.dli_fname;
}

static struct reply ask(struct inquiry *inquiry, cl_device_id device) {
  inquiry->device_answers_size = 0;
  struct bytes asked_with = bytes_of(inquiry->asked_with ?: "");
  struct record data;
  ENCODE(&data, source_request, .program = (uintptr_t)inquiry->build.program,
         .device = (uintptr_t)device, .driver = bytes_of(driver_of(device)),
         .environment = hash_of_environment(), .folder = bytes_of(inquiry->folder),
         .options = bytes_of(inquiry->build.options),
         .target = {.version = ask_device(inquiry, device, CL_DEVICE_VERSION),
                    .extensions = ask_device(inquiry, device, CL_DEVICE_EXTENSIONS),
                    .features = ask_device(inquiry, device, QUERY_C_FEATURES),
                    .has_images = ask_device(inquiry, device, CL_DEVICE_IMAGE_SUPPORT),
                    .address_bits = ask_device(inquiry, device, CL_DEVICE_ADDRESS_BITS)},
         .file = bytes_of(inquiry->file), .asked_with = inquiry->asked_with ? &asked_with : NULL,
         .answer = bytes_of(inquiry->answer),
         .sub_group_size = played && device == playing_device() ? played->sub_group_size : 0);
  struct reply reply = {0};
  if (!data.overflowed && data.size < RECORD_LIMIT / 2)
    reply = request(TOPIC_SOURCE, data.data, data.size);
  record_free(&data);
  return reply;
}

static void add_options(struct inquiry *inquiry, const char *added) {
  char *options;
  if (*added && asprintf(&options, "%s%s", inquiry->build.options, added) >= 0) {
    free(*inquiry->made);
    inquiry->build.options = *inquiry->made = options;
  }
}

static void answer_for(struct inquiry *inquiry, cl_device_id device) {
  inquiry->asked_with = NULL, inquiry->answer[0] = 0;
  for (struct reply reply; (reply = ask(inquiry, device)).data; reply_free(reply)) {
    const struct query_kernel *kernel = reply.data;
    const char *options = reply_at(reply, kernel->options);
    if (!kernel->source.size)
      add_options(inquiry, options);
    free(inquiry->asked_with);
    if (!(inquiry->asked_with = kernel->source.size ? strdup(options) : NULL))
      return reply_free(reply);
    run_query(inquiry, device, reply_at(reply, kernel->source));
  }
  free(inquiry->asked_with);
}

static bool is_among(cl_device_id device, cl_uint count, const cl_device_id *devices) {
  while (count && devices[count - 1] != device)
    count--;
  return count;
}

/* Only the cl_program's own devices are asked, since the caller's list may hold invalid ones. */
static void explain(void *given) {
  struct inquiry *inquiry = given;
  const struct source_build *build = &inquiry->build;
  cl_device_id devices[MAX_DEVICES];
  size_t size = api_ask_list(&opencl_api, PROGRAM_DEVICES, build->program, devices, sizeof devices);
  snprintf(inquiry->file, sizeof inquiry->file, "%s.source%u", log_path, inquiry->call->thread);
  if (!getcwd(inquiry->folder, sizeof inquiry->folder))
    strcpy(inquiry->folder, "/");
  bool is_source = size && write_sources(inquiry);
  if (is_source && played)
    add_options(inquiry, played_at(played->options));
  for (size_t i = 0; is_source && i < size / sizeof *devices; i++)
    if (!build->devices || is_among(devices[i], build->device_count, build->devices))
      answer_for(inquiry, devices[i]);
  unlink(inquiry->file);
}

const char *source_explain(const struct call *call, struct source_build build, char **made) {
  const char *given = build.options;
  build.options = build.options ?: "";
  bool is_sound =
      readable(build.options, 1) &&
      (!build.devices || readable(build.devices, build.device_count * sizeof *build.devices));
  struct inquiry *inquiry = is_sound && log_is_open() ? malloc(sizeof *inquiry) : NULL;
  if (!inquiry)
    return given;
  uint64_t began = clock_now();
  inquiry->call = call, inquiry->build = build, inquiry->made = made;
  alternate_stack_run_if_short(explain, inquiry);
  free(inquiry);
  this_thread.overhead += clock_now() - began;
  return *made ?: given;
}
