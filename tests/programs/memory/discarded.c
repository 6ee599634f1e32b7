/* What a map or a migration discards, and what it keeps. */
#include "../opencl/harness.h"

static cl_int free_svm(void *svm) { return clFinish(queue) ?: (clSVMFree(context, svm), 0); }

static int *new_svm(void) {
  int *svm = KEEP(free_svm, clSVMAlloc(context, 0, SIZE, 0));
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, svm, threes, SIZE, NO_DEPS, NULL));
  return svm;
}

static cl_kernel doubler(int *svm) {
  cl_kernel kernel = kernel_of(KERNELS, "add");
  TRY(clSetKernelArgSVMPointer(kernel, 0, svm));
  TRY(clSetKernelArgSVMPointer(kernel, 1, svm));
  return kernel;
}

CASE(map_discards_its_region_alone) {
  cl_mem sum = new_buffer();
  char *view = clEnqueueMapBuffer(queue, sum, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 256, 1024,
                                  NO_DEPS, NULL, NULL);
  memcpy(view, threes, bug ? 512 : 1024);
  TRY(clEnqueueUnmapMemObject(queue, sum, view, NO_DEPS, NULL));
  RUN(queue, adder(sum, new_buffer()), NO_DEPS, NULL); // unwritten-value
  expect_in(sum, 6);
}

CASE(map_discards_only_when_its_turn_comes) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem old = new_buffer(), sum = new_buffer();
  cl_event gate = KEEP(clReleaseEvent, clCreateUserEvent(context, NULL));
  cl_event *added = new_event(), *mapped = new_event();
  RUN(any, adder(sum, old), AFTER(gate), added);
  int *view = clEnqueueMapBuffer(any, old, CL_FALSE, CL_MAP_WRITE_INVALIDATE_REGION, 0, SIZE, 1,
                                 added, mapped, NULL);
  TRY(clSetUserEventStatus(gate, CL_COMPLETE));
  TRY(clWaitForEvents(1, mapped));
  memcpy(view, threes, SIZE >> bug);
  TRY(clEnqueueUnmapMemObject(queue, old, view, NO_DEPS, NULL));
  RUN(queue, adder(sum, old), NO_DEPS, NULL); // unwritten-value
  expect_in(sum, 9);
}

CASE(map_leaves_the_programs_own_memory_alone) {
  cl_mem sum = buffer_with(CL_MEM_USE_HOST_PTR, threes);
  TRY(clEnqueueUnmapMemObject(queue, sum, map(sum, CL_MAP_WRITE_INVALIDATE_REGION), NO_DEPS, NULL));
  RUN(queue, adder(sum, sum), NO_DEPS, NULL);
  expect_in(sum, 6);
}

CASE(migration_discards_each_buffer) {
  cl_mem both[] = {new_buffer(), new_buffer()};
  cl_mem_migration_flags flags = bug ? CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED : 0;
  TRY(clEnqueueMigrateMemObjects(queue, 2, both, flags, NO_DEPS, NULL));
  TRY(clEnqueueWriteBuffer(queue, both[0], CL_TRUE, 0, SIZE, threes, NO_DEPS, NULL));
  RUN(queue, adder(both[0], both[1]), NO_DEPS, NULL); // unwritten-value
  expect_in(both[0], 6);
}

CASE(map_discards_svm) {
  int *data = new_svm();
  TRY(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, data + 64, 1024, 0, 0, 0));
  memcpy(data + 64, threes, bug ? 512 : 1024);
  TRY(clEnqueueSVMUnmap(queue, data + 64, NO_DEPS, NULL));
  RUN(queue, doubler(data), NO_DEPS, NULL); // unwritten-value
}

CASE(migration_with_no_size_discards_all_the_svm) {
  int *data = new_svm();
  TRY(clEnqueueSVMMigrateMem(queue, 1, (const void *[]){data}, (size_t[]){bug ? 0 : 1024},
                             CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, NO_DEPS, NULL));
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, data, threes, 1024, NO_DEPS, NULL));
  RUN(queue, doubler(data), NO_DEPS, NULL); // unwritten-value
}
