/* The settings that the checker has worked out from flags, variables and urtrace.yaml. It leaves
   them in its folder, as NAME=VALUE entries that each end in a null. */
#include "record.h"

#include <limits.h>
#include <stdio.h>

struct settings settings;
static char entries[4096];

static const char *text(const char *name) {
  size_t length = strlen(name);
  for (const char *entry = entries; *entry; entry += strlen(entry) + 1)
    if (strncmp(entry, name, length) == 0 && entry[length] == '=')
      return entry + length + 1;
  return "";
}

static size_t number(const char *name) { return strtoul(text(name), NULL, 10); }

void settings_load(const char *folder) {
  char path[PATH_MAX + 16];
  snprintf(path, sizeof path, "%s/settings", folder);
  unsigned naps = 0;
  while (access(path, F_OK) != 0 && checker_await(&naps)) {
  }
  entries[read_file(entries, sizeof entries - 1, "%s", path) + 1] = 0;
  settings = SETTINGS_FROM(number, text);
}
