/* SVM that is freed by a command. */
#include "opencl.h"

void **svm_freeing(cl_uint count, void **pointers) {
  void **bases =
      count && readable(pointers, count * sizeof *bases) ? malloc(count * sizeof *bases) : NULL;
  for (cl_uint i = 0; bases && i < count; i++) {
    bases[i] = quarantine_base(pointers[i]);
    redzone_freeing(pointers[i]);
    quarantine_forget(pointers[i]);
  }
  return bases;
}
