/* It prints each failure, and forgets the first buffer if there is no second. */
#include "../opencl/harness.h"

CASE(two_buffers) {
  cl_mem first = clCreateBuffer(context, 0, SIZE, NULL, NULL); // the first
  cl_mem second = clCreateBuffer(context, 0, SIZE, NULL, &status);
  void *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  printf("%d %d %d %d\n", !second, status, !svm, clFinish(queue));
  clSVMFree(context, svm);
  if (second)
    clReleaseMemObject(second), clReleaseMemObject(first);
}
