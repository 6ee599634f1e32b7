/* A loader for one adapter: the one that is force-loaded, or else its neighbour. */
#include "functions.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static struct global_table global;
static struct platform_table platform;

static void load(void) {
  static void *adapter;
  if (adapter)
    return;
  const char *forced = getenv("UR_ADAPTERS_FORCE_LOAD");
  char *path = strdup(forced ? forced : "libur_adapter_old.so");
  adapter = dlopen(strtok(path, "'"), RTLD_LAZY | RTLD_LOCAL);
  free(path);
  if (!adapter)
    abort();
  int (*get_global)(int, void *) = dlsym(adapter, "urGetGlobalProcAddrTable");
  int (*get_platform)(int, void *) = dlsym(adapter, "urGetPlatformProcAddrTable");
  get_global(UR_API_VERSION_CURRENT, &global);
  get_platform(UR_API_VERSION_CURRENT, &platform);
}

#define FORWARD(table, name, parameters, arguments)                                                \
  ur_result_t ur##name parameters {                                                                \
    load();                                                                                        \
    return table.name ? table.name arguments : UR_RESULT_ERROR_UNINITIALIZED;                      \
  }
#define FORWARD_GLOBAL(...) FORWARD(global, __VA_ARGS__)
#define FORWARD_PLATFORM(...) FORWARD(platform, __VA_ARGS__)
GLOBAL(FORWARD_GLOBAL)
PLATFORM(FORWARD_PLATFORM)

#define OWN(name, parameters, arguments) ur##name,

int urGetGlobalProcAddrTable(int version, struct global_table *table) {
  *table = (struct global_table){GLOBAL(OWN)};
  return version != UR_API_VERSION_CURRENT;
}

int urGetPlatformProcAddrTable(int version, struct platform_table *table) {
  *table = (struct platform_table){PLATFORM(OWN)};
  return version != UR_API_VERSION_CURRENT;
}
