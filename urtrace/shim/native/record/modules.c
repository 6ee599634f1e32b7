/* The libraries that the process has loaded, each logged once. Stacks are resolved by them, and
   some do the device's work where urtrace cannot see it. */
#include "shim.h"

#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_MODULES = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module {
  uintptr_t start, end;
} modules[MAX_MODULES];
static size_t count;
static unsigned long long loads_logged;

static struct module extent_of(const struct dl_phdr_info *info) {
  struct module module = {UINTPTR_MAX, 0};
  for (size_t i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    if (segment->p_type == PT_LOAD) {
      module.start = start < module.start ? start : module.start;
      module.end = end > module.end ? end : module.end;
    }
  }
  return module;
}

static void publish(const struct dl_phdr_info *info, struct module module) {
  const char *name = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";
  char *path = realpath(name, NULL);
  struct stat file = {0};
  stat(name, &file);
  struct record record;
  record_begin(&record, R_MODULE, 6);
  put_text(&record, path ? path : name);
  put_unsigned(&record, info->dlpi_addr);
  put_unsigned(&record, module.start);
  put_unsigned(&record, module.end);
  put_signed(&record, file.st_size);
  put_signed(&record, file.st_mtime);
  log_publish(&record);
  free(path);
}

static int log_if_new(struct dl_phdr_info *info, size_t size, void *loads) {
  (void)size;
  *(unsigned long long *)loads = info->dlpi_adds;
  if (info->dlpi_adds == __atomic_load_n(&loads_logged, __ATOMIC_ACQUIRE))
    return 1;
  struct module module = extent_of(info);
  lock_take(&lock);
  bool known = false;
  for (size_t i = 0; i < count && !known; i++)
    known = modules[i].start == module.start && modules[i].end == module.end;
  if (!known) {
    modules[count < MAX_MODULES ? count++ : 0] = module;
    publish(info, module);
  }
  lock_leave(&lock);
  return 0;
}

void modules_log(void) {
  unsigned long long loads = 0;
  signals_defer();
  dl_iterate_phdr(log_if_new, &loads);
  __atomic_store_n(&loads_logged, loads, __ATOMIC_RELEASE);
  signals_resume();
}

/* The child has a log of its own. */
static void forget_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  count = loads_logged = 0;
}
IN_CHILD(forget_in_child)
