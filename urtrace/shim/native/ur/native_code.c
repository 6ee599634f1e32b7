/* Modules and kernels that were made with Level Zero itself, as Triton's are. The call that
   imports one shows neither its code nor its name, so the adapter is asked. */
#include "ur.h"

#include <dlfcn.h>

enum { MAX_NAME = 1 << 16 };

static bool has_level_zero(void) {
  void *loader = dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return loader ? dlclose(loader) == 0 : (dlerror(), false);
}

/* OpenCL is not asked: the shim sees its native calls, and it may take long to make a binary. */
static bool is_of_level_zero(void *program) {
  void *devices[MAX_DEVICES];
  char name[PLATFORM_NAME_SIZE];
  return has_level_zero() &&
         api_ask_list(&ur_api, PROGRAM_DEVICES, program, devices, sizeof devices) &&
         api_platform_name(&ur_api, devices[0], name) && strstr(name, "Level-Zero");
}

void native_code_record(void *program) {
  size_t sizes[MAX_DEVICES];
  if (!log_ready() || !is_of_level_zero(program))
    return;
  size_t room = api_ask_list(&ur_api, PROGRAM_BINARY_SIZES, program, sizes, sizeof sizes);
  void *binary = room == sizeof *sizes && sizes[0] <= MAX_CODE ? malloc(sizes[0]) : NULL;
  if (binary && api_ask(&ur_api, PROGRAM_BINARIES, program, &binary, sizeof binary))
    code_record(program, binary, sizes[0]);
  free(binary);
}

void native_code_name(void *kernel, void *program) {
  char *name = log_ready() && is_of_level_zero(program) ? calloc(1, MAX_NAME) : NULL;
  if (name && api_ask_list(&ur_api, KERNEL_NAME, kernel, name, MAX_NAME - 1))
    code_name_kernel(kernel, name);
  free(name);
}
