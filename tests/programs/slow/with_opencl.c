/* Each case is needlessly slow in its bug variant. One without a mark only looks as if it were. */
#include "../opencl/harness.h"

enum { LARGE = 8 << 20, ROUNDS = 40 };

static cl_mem large_buffer(cl_mem_flags flags) {
  return KEEP(clReleaseMemObject, clCreateBuffer(context, flags, LARGE, NULL, NULL));
}

CASE(build_for_each_job) {
  for (int job = 0; job < (bug ? 4 : 1); job++)
    program_of(KERNELS, NULL); // repeated-build
}

CASE(context_of_a_type_for_each_job) {
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  for (int job = 0; job < (bug ? 4 : 1); job++) {
    context = KEEP(clReleaseContext,
                   clCreateContextFromType(properties, CL_DEVICE_TYPE_CPU, NULL, NULL, NULL));
    program_of(KERNELS, NULL); // repeated-build
  }
}

CASE(same_upload) {
  cl_mem to = large_buffer(0);
  char *from = memset(malloc(LARGE), 1, LARGE);
  for (int step = 0; step < (bug ? ROUNDS : 1); step++)
    TRY(clEnqueueWriteBuffer(queue, to, true, 0, LARGE, from, NO_DEPS, NULL)); // redundant-upload
  free(from);
}

CASE(frames_that_are_not_pinned) {
  cl_mem to = large_buffer(0), pinned = large_buffer(CL_MEM_ALLOC_HOST_PTR);
  char *pageable = calloc(LARGE, 1);
  char *view = clEnqueueMapBuffer(queue, pinned, true, CL_MAP_WRITE, 0, LARGE, NO_DEPS, NULL, NULL);
  char *from = bug ? pageable : view;
  for (int step = 0; step < ROUNDS; step++) {
    from[0] = (char)step;
    TRY(clEnqueueWriteBuffer(queue, to, true, 0, LARGE, from, NO_DEPS, NULL)); // pageable-copy
  }
  TRY(clEnqueueUnmapMemObject(queue, pinned, view, NO_DEPS, NULL));
  TRY(clFinish(queue));
  free(pageable);
}

CASE(builds_with_other_options) {
  const char *options[] = {"-DA", "-DB", "-DC", "-DD"};
  for (size_t i = 0; i < sizeof options / sizeof *options; i++)
    program_of(KERNELS, options[i]);
}
