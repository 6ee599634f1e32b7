/* The settings that the checker has worked out from flags, variables and urtrace.yaml. It leaves
   them in its folder, as NAME=VALUE entries that each end in a null. */
#include "shim.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char entries[4096];

void settings_load(const char *folder) {
  char path[PATH_MAX + 16];
  snprintf(path, sizeof path, "%s/settings", folder);
  unsigned naps = 0;
  while (access(path, F_OK) != 0 && checker_await(&naps)) {
  }
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = file < 0 ? 0 : read(file, entries, sizeof entries - 2);
  memset(entries + (size > 0 ? size : 0), 0, 2);
  if (file >= 0)
    close(file);
}

const char *setting(const char *name) {
  size_t length = strlen(name);
  for (const char *entry = entries; *entry; entry += strlen(entry) + 1)
    if (strncmp(entry, name, length) == 0 && entry[length] == '=')
      return entry + length + 1;
  return NULL;
}
