/* SVM and USM that a kernel reaches through a pointer that is no argument. */
#include "../opencl/harness.h"

static const char *const SOURCE =
    "kernel void follow(global ulong *table) {\n" // its first line
    "  size_t i = get_global_id(0);\n"
    "  ((global int *)table[i % 2])[i] = 1;\n" // the store
    "}\n"
    "struct holder { ulong address; };\n"
    "kernel void hold(struct holder h) { ((global int *)h.address)[get_global_id(0)] = 1; }\n"
    "kernel void both(global ulong *table, global int *also) {\n"
    "  ((global int *)table[0])[get_global_id(0)] = 1;\n"
    "}\n";

static cl_int free_svm(void *svm) { return clFinish(queue) ?: (clSVMFree(context, svm), 0); }
static cl_int free_usm(void *usm) { return EXTENSION(clMemBlockingFreeINTEL)(context, usm); }
static int *new_svm(void) { return KEEP(free_svm, clSVMAlloc(context, 0, SIZE, 0)); }

static cl_kernel following(const char *name, void *one, void *other) {
  void *pointers[] = {one, other}, *table = new_svm();
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, table, pointers, sizeof pointers, NO_DEPS, NULL));
  cl_kernel kernel = kernel_of(SOURCE, name);
  TRY(clSetKernelArgSVMPointer(kernel, 0, table));
  return kernel;
}

static void list(cl_kernel kernel, size_t count, void **pointers) {
  TRY(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, count * sizeof *pointers,
                          pointers));
}

static void allow(cl_kernel kernel, cl_kernel_exec_info kind, cl_bool is_allowed) {
  TRY(clSetKernelExecInfo(kernel, kind, sizeof is_allowed, &is_allowed));
}

CASE(one_of_two_is_listed) {
  int *one = new_svm(), *other = new_svm();
  cl_kernel kernel = following("follow", one, other);
  list(kernel, 2 - bug, (void *[]){one + 9, other + COUNT - 1});
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(second_list_replaces_the_first) {
  int *data = new_svm();
  cl_kernel kernel = following("follow", data, data);
  list(kernel, 1, (void *[]){data});
  list(kernel, 2 - bug, (void *[]){new_svm(), data});
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(launch_keeps_the_list_that_it_had) {
  int *data = new_svm(), *spare = new_svm();
  cl_kernel kernel = following("follow", data, data);
  cl_event gate = KEEP(clReleaseEvent, clCreateUserEvent(context, NULL));
  list(kernel, 1, (void *[]){bug ? spare : data});
  RUN(queue, kernel, AFTER(gate), NULL); // undeclared-memory
  list(kernel, 1, (void *[]){bug ? data : spare});
  TRY(clSetUserEventStatus(gate, CL_COMPLETE));
}

CASE(clone_has_what_was_listed_before) {
  int *data = new_svm();
  cl_kernel kernel = following("follow", data, data);
  if (!bug)
    list(kernel, 1, (void *[]){data});
  cl_kernel clone = KEEP(clReleaseKernel, clCloneKernel(kernel, NULL));
  list(kernel, 1, (void *[]){data});
  RUN(queue, clone, NO_DEPS, NULL); // undeclared-memory
}

CASE(member_of_a_struct_is_no_argument) {
  int *data = new_svm();
  cl_kernel kernel = kernel_of(SOURCE, "hold");
  SET(kernel, 0, data);
  if (!bug)
    list(kernel, 1, (void *[]){data});
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(unused_argument_declares_its_allocation) {
  int *data = new_svm();
  cl_kernel kernel = following("both", data, data);
  TRY(clSetKernelArgSVMPointer(kernel, 1, bug ? new_svm() : data + COUNT / 2));
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(system_memory_is_not_svm) {
  int *data = new_svm();
  cl_kernel kernel = following("follow", data, data);
  allow(kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, CL_TRUE);
  if (!bug)
    list(kernel, 1, (void *[]){data});
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(system_memory_is_denied) {
  cl_device_svm_capabilities capabilities;
  TRY(clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof capabilities, &capabilities, 0));
  cl_kernel kernel = following("follow", got, got);
  allow(kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, !bug);
  RUN(queue, kernel, NO_DEPS, NULL); // unreachable-memory
}

CASE(usm_of_another_kind_is_allowed) {
  void *own = KEEP(free_usm, EXTENSION(clDeviceMemAllocINTEL)(context, device, 0, SIZE, 0, 0));
  void *host = KEEP(free_usm, EXTENSION(clHostMemAllocINTEL)(context, 0, SIZE, 0, 0));
  cl_kernel kernel = following("follow", own, host);
  allow(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, CL_TRUE);
  allow(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, CL_TRUE);
  allow(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, !bug);
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(usm_is_listed) {
  void *data = KEEP(free_usm, EXTENSION(clSharedMemAllocINTEL)(context, device, 0, SIZE, 0, 0));
  cl_kernel kernel = following("follow", data, data);
  if (!bug)
    TRY(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, sizeof data, &data));
  RUN(queue, kernel, NO_DEPS, NULL); // undeclared-memory
}

CASE(launch_runs_after_its_free_is_enqueued) {
  void *data = clSVMAlloc(context, 0, SIZE, 0);
  cl_kernel kernel = following("follow", data, data);
  cl_event gate = KEEP(clReleaseEvent, clCreateUserEvent(context, NULL));
  list(kernel, 1, &data);
  RUN(queue, kernel, AFTER(gate), NULL);
  TRY(clEnqueueSVMFree(queue, 1, &data, NULL, NULL, NO_DEPS, NULL));
  TRY(clSetUserEventStatus(gate, CL_COMPLETE));
}

CASE(command_buffer_keeps_the_list_that_it_recorded) {
  int *data = new_svm(), *spare = new_svm();
  cl_kernel kernel = following("follow", data, data);
  cl_command_buffer_khr commands = KEEP(EXTENSION(clReleaseCommandBufferKHR),
                                        EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, NULL));
  clCommandNDRangeKernelKHR_fn record = EXTENSION(clCommandNDRangeKernelKHR);
  list(kernel, 1, (void *[]){bug ? spare : data});
  TRY(record(commands, 0, 0, kernel, 1, 0, &whole, 0, NO_DEPS, 0, 0)); // undeclared-memory
  list(kernel, 1, (void *[]){bug ? data : spare});
  TRY(EXTENSION(clFinalizeCommandBufferKHR)(commands));
  TRY(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, NO_DEPS, NULL));
  TRY(clFinish(queue));
}
