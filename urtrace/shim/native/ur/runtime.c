/* Refuses a process in which the shim would be bypassed or would misread the tables. */
#include "ur.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static bool same_content(const char *one, const char *other) {
  FILE *a = fopen(one, "re"), *b = fopen(other, "re");
  bool same = a && b;
  for (int byte = 0; same && byte != EOF;)
    same = (byte = getc_unlocked(a)) == getc_unlocked(b);
  if (a)
    fclose(a);
  if (b)
    fclose(b);
  return same;
}

/* Version numbers cannot tell releases apart, so the loader file beside the caller must be the
   one that the shim was built for, or a copy of it. The caller is that loader, or a library that
   embeds it. */
static void verify_loader(uint32_t version, const void *caller) {
  Dl_info library;
  char path[PATH_MAX] = ".", loader[PATH_MAX + 32];
  if (dladdr(caller, &library) && !realpath(library.dli_fname, path))
    strcpy(path, ".");
  const char *folder = dirname(path);
  snprintf(loader, sizeof loader, "%s/libur_loader.so.0", folder);

  struct stat probed, found;
  if (stat(build.loader, &probed) != 0 || probed.st_size != build.loader_size ||
      probed.st_mtime != build.loader_mtime)
    refuse("this shim was built for another runtime: %s has changed since. "
           "Get a new shim from `urtrace shim`.",
           build.loader);
  if (stat(loader, &found) != 0)
    refuse("the program uses the runtime in %s, which has no libur_loader.so.0. This shim was "
           "built for the one in %s, which may be of another release.",
           folder, build.library_folder);
  bool differs = !(found.st_dev == probed.st_dev && found.st_ino == probed.st_ino) &&
                 !same_content(loader, build.loader);
  if (differs || version != build.api_version)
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

void runtime_verify(uint32_t version, const void *caller) {
  static _Atomic bool verified;
  if (atomic_exchange(&verified, true))
    return;
  verify_environment();
  verify_loader(version, caller);
}
