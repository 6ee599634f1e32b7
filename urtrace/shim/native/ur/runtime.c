/* Refuses a process in which the shim would be bypassed or would misread the tables. */
#include "ur.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static bool same_content(const char *one, const char *other) {
  struct stat x, y;
  if (stat(one, &x) != 0 || stat(other, &y) != 0 || x.st_size != y.st_size)
    return false;
  if (x.st_dev == y.st_dev && x.st_ino == y.st_ino)
    return true;
  FILE *a = fopen(one, "re"), *b = fopen(other, "re");
  bool same = a && b;
  char of_a[1024], of_b[sizeof of_a];
  for (size_t size; same && (size = fread(of_a, 1, sizeof of_a, a));)
    same = fread(of_b, 1, size, b) == size && memcmp(of_a, of_b, size) == 0;
  if (a)
    fclose(a);
  if (b)
    fclose(b);
  return same;
}

static bool has_copy(const char *folder, const char *name, const char *original) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX &&
         same_content(path, original);
}

/* Version numbers cannot tell releases apart, so files are compared. The caller is a loader, or a
   library that has one built in. It must be a file of the runtime that the shim was built for, or
   a copy of one, or else have that runtime's loader beside it. */
static bool is_of_runtime(const char *caller, const char *folder) {
  const char *name = basename(caller);
  bool is_built_in = unexported->name;
  if (is_built_in && !STARTS_WITH_ANY(name, {"libsycl"}))
    return false;
  return has_copy(build.library_folder, name, caller) ||
         has_copy(folder, is_built_in ? basename(build.loader) : "libur_loader.so.0", build.loader);
}

static void verify_loader(uint32_t version, const char *caller) {
  struct stat probed;
  if (stat(build.loader, &probed) != 0 || probed.st_size != build.loader_size ||
      probed.st_mtime != build.loader_mtime)
    refuse("this shim was built for another runtime: %s has changed since. "
           "Get a new shim from `urtrace shim`.",
           build.loader);
  char path[PATH_MAX], folder[PATH_MAX];
  if (!realpath(caller, path))
    strcpy(path, "./?");
  snprintf(folder, sizeof folder, "%.*s", (int)(basename(path) - path - 1), path);
  if (is_of_runtime(path, folder) && version == build.api_version)
    return;
  if (strcmp(folder, build.library_folder) == 0)
    refuse("the program uses %s, which is of another release than %s beside it. "
           "Reinstall the runtime.",
           path, basename(build.loader));
  refuse("this shim was built for another runtime, the one in %s, and the program uses the one "
         "in %s. Give `urtrace run` or `urtrace shim` the option --runtime %s",
         build.library_folder, folder, folder);
}

static void verify_environment(void) {
  const char *intercept = getenv("UR_ENABLE_LOADER_INTERCEPT");
  const char *forced = getenv("UR_ADAPTERS_FORCE_LOAD");
  if (intercept && *intercept && strchr("1tTyY", *intercept))
    refuse("with UR_ENABLE_LOADER_INTERCEPT set, the loader bypasses urtrace. Unset it.");
  if (forced && strchr(forced, ','))
    refuse("with several libraries in UR_ADAPTERS_FORCE_LOAD, the loader bypasses urtrace. "
           "Leave only the shim there, and list the others in URTRACE_ADAPTER.");
}

/* A process may have several loaders, and each that loads the shim is verified. */
void runtime_verify(uint32_t version, const void *caller) {
  static void *_Atomic verified;
  Dl_info library = {.dli_fname = "", .dli_fbase = (void *)caller};
  dladdr(caller, &library);
  if (atomic_exchange(&verified, library.dli_fbase) == library.dli_fbase)
    return;
  verify_environment();
  verify_loader(version, library.dli_fname);
}
