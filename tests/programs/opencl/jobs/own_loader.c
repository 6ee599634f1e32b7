/* Opens the driver itself, as a statically linked loader does. It exits when stdin is closed. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  void *driver = dlopen(getenv("OCL_ICD_FILENAMES"), RTLD_NOW);
  void *(*find)(const char *) = dlsym(driver, "clGetExtensionFunctionAddress");
  int (*list_platforms)(unsigned, void *, unsigned *) = find("clIcdGetPlatformIDsKHR");
  unsigned count = 0;
  list_platforms(0, NULL, &count);
  printf("%u platform\n", count);
  fflush(stdout);
  return getchar() != EOF;
}
