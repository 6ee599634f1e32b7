/* Where calls go: the adapter that the user names, or else a private copy of the runtime's
   loader, which finds adapters as it would have without urtrace. If the loader is built into
   libsycl, that whole library is copied, and only its loader and its adapters are run. */
#include "ur.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

#define FORCE_LOAD "UR_ADAPTERS_FORCE_LOAD"
#define SEARCH_PATH "UR_ADAPTERS_SEARCH_PATH"

static void *downstream;
static bool is_private_loader;

/* Puts another entry in a variable's place, and returns the old one. Unlike setenv, this moves
   nothing, so other threads can go on reading the environment. */
static char *swap_variable(const char *name, char *replacement) {
  size_t length = strlen(name);
  for (char **entry = environ; replacement && entry && *entry; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
      return __atomic_exchange_n(entry, replacement, __ATOMIC_RELAXED);
  return NULL;
}

static const char *named_adapters(void) {
  const char *adapters = getenv("URTRACE_ADAPTER");
  return adapters && *adapters ? adapters : NULL;
}

char *injection_hide(void) {
  return named_adapters() ? NULL : swap_variable(FORCE_LOAD, "URTRACE_HIDDEN=");
}

void injection_restore(char *entry) { swap_variable("URTRACE_HIDDEN", entry); }

static void *open_library(const char *path) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    refuse("cannot load %s: %s. Check the path, and that its libraries are on LD_LIBRARY_PATH.",
           path, dlerror());
  return library;
}

static void *function_of(void *library, const char *name) {
  struct link_map *loaded;
  for (const struct unexported *each = unexported; is_private_loader && each->name; each++)
    if (strcmp(each->name, name) == 0 && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0)
      return (void *)(loaded->l_addr + each->offset);
  return dlsym(library, name);
}

static void initialise(void *loader) {
  int (*init)(uint32_t flags, void *config) = function_of(loader, "urLoaderInit");
  int (*old_init)(uint32_t flags) = init ? NULL : dlsym(loader, "urInit");
  if (init)
    init(0, NULL);
  else if (old_init)
    old_init(0);
}

/* `adapters` is a list to force-load, or null to search. The private loader is in the cache, so it
   is told where the adapters are. New entries are never freed: getenv may have returned one. */
static void *open_private_loader(const char *adapters) {
  const char *searched = getenv(SEARCH_PATH);
  char *made, *entry;
  int size = adapters ? asprintf(&made, FORCE_LOAD "=%s", adapters)
                      : asprintf(&made, SEARCH_PATH "=%s%s'%s'", searched ? searched : "",
                                 searched && *searched ? "," : "", build.library_folder);
  if (size < 0 || !(entry = keep_text(made)))
    refuse("out of memory.");
  free(made);
  char *users_search = adapters ? NULL : swap_variable(SEARCH_PATH, entry);
  char *injection = swap_variable(FORCE_LOAD, users_search ? "URTRACE_HIDDEN=" : entry);
  char *layers = swap_variable("UR_ENABLE_LAYERS", "URTRACE_HIDDEN_LAYERS="); /* they run already */

  void *loader = open_library(build.private_loader);
  initialise(loader);

  swap_variable("URTRACE_HIDDEN_LAYERS", layers);
  swap_variable(adapters ? FORCE_LOAD : users_search ? "URTRACE_HIDDEN" : SEARCH_PATH, injection);
  swap_variable(SEARCH_PATH, users_search);
  return loader;
}

static void open_downstream(void) {
  const char *adapters = named_adapters();
  if (log_ready())
    played_prepare();
  is_private_loader = !adapters || strchr(adapters, ',');
  if (is_private_loader)
    downstream = open_private_loader(adapters);
  else if (!dlsym(downstream = open_library(adapters), "urGetPlatformProcAddrTable"))
    refuse("%s is not a Unified Runtime adapter. Name a libur_adapter_*.so file.", adapters);
  if (!log_ready())
    return;
  protection_start();
  if (kernel_checks() &&
      !settings.sample) /* a binary from SYCL's cache would hide the specialization constants */
    swap_variable("SYCL_CACHE_PERSISTENT", "SYCL_CACHE_PERSISTENT=0");
}

/* A loader that is torn down unloads its adapters, and CUDA's cannot start again without that.
   The shim stays loaded, and learns of it when it is next asked for its tables. */
static void reload_downstream(void) {
  int (*tear_down)(void);
  if (!is_private_loader)
    dlclose(downstream);
  else if ((tear_down = function_of(downstream, "urLoaderTearDown")))
    tear_down();
  open_downstream();
}

/* The adapter fills the caller's own table, which may be longer than the header says. Then each
   function that it has is swapped for its wrapper. */
int downstream_fill(const char *getter, const struct slot *known, size_t count, uint32_t version,
                    void **slots, const void *caller) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  runtime_verify(version, caller);
  pthread_once(&once, open_downstream);
  if (adapters_have_gone())
    reload_downstream();
  int (*fill)(uint32_t, void **) = function_of(downstream, getter);
  for (const struct slot *slot = known; slots && slot < known + count; slot++)
    slots[slot->position] = NULL;
  int result = fill ? fill(version, slots) : 0;
  for (const struct slot *slot = known; slots && result == 0 && slot < known + count; slot++)
    if (slots[slot->position]) {
      real_functions[slot->function] = slots[slot->position];
      slots[slot->position] = slot->wrapper;
    }
  dlerror();
  return result;
}
