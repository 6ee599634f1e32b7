/* The settings that the checker has worked out from flags, variables and urtrace.yaml. It leaves
   them in its folder, as NAME=VALUE entries that each end in a null. */
#include "record.h"

#include <envz.h>
#include <limits.h>
#include <stdio.h>

struct settings settings;
static char entries[4096];
static size_t size;

static const char *text(const char *name) { return envz_get(entries, size, name) ?: ""; }
static size_t number(const char *name) { return strtoul(text(name), NULL, 10); }

void settings_load(const char *folder) {
  char path[PATH_MAX + 16];
  snprintf(path, sizeof path, "%s/settings", folder);
  unsigned naps = 0;
  while (access(path, F_OK) != 0 && checker_await(&naps)) {
  }
  size = read_file(entries, sizeof entries, "%s", path);
  settings = SETTINGS_FROM(number, text);
}
