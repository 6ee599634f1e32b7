/* The libraries that the process has loaded, each logged once. The checker needs them to resolve
   stacks, and the shim to tell whose code is at an address. */
#include "record.h"

#include <limits.h>
#include <link.h>
#include <sys/stat.h>

enum { MAX_MODULES = 4096 };

static struct module {
  uintptr_t start, end; /* the end is 0 once it is unloaded */
  uint64_t name;        /* a hash of its path */
  uint64_t seen;        /* `changes`, when it was last found */
  enum actor actor;
  enum caller_kind caller;
  uintptr_t base;
  const Elf64_Phdr *segments;
  size_t segment_count;
  enum { NOT_SEARCHED, LACKS_ONEMKL, HAS_ONEMKL } contents;
} modules[MAX_MODULES];
static _Atomic size_t count;
static _Atomic bool has_mpi, has_adapter;
static uint64_t changes; /* how many loads and unloads there have been */

#define IS_AMONG(path, ...) STARTS_WITH_ANY(basename(path), __VA_ARGS__)

/* PoCL loads each kernel from a file such as fill/64-1-1/fill.so. */
static bool is_kernel_of_pocl(const char *path) {
  const char *file = strrchr(path, '/');
  const char *sizes = file ? memrchr(path, '/', (size_t)(file - path)) : NULL;
  const char *kernel = sizes ? memrchr(path, '/', (size_t)(sizes - path)) : NULL;
  return kernel && sizes[1] >= '0' && sizes[1] <= '9' &&
         strncmp(kernel, file, (size_t)(sizes - kernel)) == 0 &&
         strcmp(file + (sizes - kernel), ".so") == 0;
}

static enum caller_kind caller_of(const char *path) {
  bool forwards = IS_AMONG(path, API_LIBRARIES) || IS_AMONG(path, {"liburtrace"});
  return IS_AMONG(path, ADAPTER_LIBRARIES) ? CALLER_ADAPTER
         : forwards                        ? CALLER_FORWARDS
                                           : CALLER_OTHER;
}

static enum actor actor_of(const char *path) {
  return IS_AMONG(path, SYSTEM_LIBRARIES)                              ? ACTOR_SYSTEM
         : IS_AMONG(path, DEVICE_LIBRARIES) || is_kernel_of_pocl(path) ? ACTOR_DEVICE
         : IS_AMONG(path, LIBRARY_LIBRARIES)                           ? ACTOR_LIBRARY
         : IS_AMONG(path, RUNTIME_LIBRARIES)                           ? ACTOR_RUNTIME
                                                                       : ACTOR_PROGRAM;
}

static struct module *module_at(uintptr_t code) {
  for (size_t i = count; i--;)
    if (modules[i].start <= code && code < modules[i].end)
      return &modules[i];
  return NULL;
}

struct span modules_span_at(uintptr_t address) {
  const struct module *module = module_at(address);
  return module ? (struct span){module->start, module->end} : (struct span){0};
}

/* The only common code that is in no module is a kernel that the driver has compiled. */
enum actor modules_actor_at(uintptr_t code) {
  const struct module *module = module_at(code);
  return module ? module->actor : ACTOR_DEVICE;
}

/* AddressSanitizer would stop the program if memmem read the gaps between its constants. */
__attribute__((no_sanitize("address"))) static bool contains(const volatile char *bytes,
                                                             size_t size, const char *text) {
  for (size_t at = 0; at < size; at++)
    for (size_t i = 0; at + i < size && bytes[at + i] == text[i]; i++)
      if (!text[i])
        return true;
  return false;
}

/* Symbols may be stripped, so oneMKL is known by the name of a variable that its core reads. */
static bool has_onemkl(const struct module *module) {
  for (size_t i = 0; i < module->segment_count; i++) {
    const Elf64_Phdr *segment = &module->segments[i];
    if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
        contains((char *)(module->base + segment->p_vaddr), segment->p_filesz,
                 "MKL_FAST_MEMORY_LIMIT"))
      return true;
  }
  return false;
}

bool modules_has_onemkl_at(uintptr_t code) {
  struct module *module = module_at(code);
  if (module && module->contents == NOT_SEARCHED)
    module->contents = has_onemkl(module) ? HAS_ONEMKL : LACKS_ONEMKL;
  return module && module->contents == HAS_ONEMKL;
}

enum caller_kind modules_caller_at(uintptr_t code) {
  const struct module *module = module_at(code);
  return module ? module->caller : CALLER_OTHER;
}

bool modules_have_adapter(void) { return has_adapter; }

bool modules_have_sycl(void) {
  for (size_t i = count; i--;)
    if (modules[i].end && modules[i].actor == ACTOR_RUNTIME)
      return true;
  return false;
}

bool modules_have_mpi(void) { return has_mpi; }

static struct module describe(const struct dl_phdr_info *info) {
  struct module module = {.start = UINTPTR_MAX,
                          .actor = actor_of(info->dlpi_name),
                          .caller = caller_of(info->dlpi_name),
                          .base = info->dlpi_addr,
                          .segments = info->dlpi_phdr,
                          .segment_count = info->dlpi_phnum};
  module.name = hash_with_text(0, info->dlpi_name);
  for (size_t i = 0; i < info->dlpi_phnum; i++) {
    const Elf64_Phdr *segment = &info->dlpi_phdr[i];
    uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    if (segment->p_type == PT_LOAD) {
      module.start = smaller(start, module.start);
      module.end = larger(end, module.end);
    }
  }
  return module;
}

static void publish(const struct dl_phdr_info *info, struct module module) {
  const char *name = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";
  char resolved[PATH_MAX], *path = realpath(name, resolved);
  struct stat file = {0};
  stat(name, &file);
  LOG(module, .path = bytes_of(path ?: name), .bias = info->dlpi_addr, .start = module.start,
      .end = module.end, .size = (uint64_t)file.st_size, .mtime = file.st_mtime);
}

static void add(const struct dl_phdr_info *info, struct module module) {
  size_t at = 0;
  while (at < count && modules[at].end)
    at++;
  if (at < MAX_MODULES) { /* the end comes last, since readers take no lock */
    struct module unfinished = module;
    unfinished.end = 0, modules[at] = unfinished;
    STORE(modules[at].end, module.end);
    count += at == count;
  }
  has_adapter |= module.caller == CALLER_ADAPTER;
  has_mpi |= IS_AMONG(info->dlpi_name, MPI_LIBRARIES);
  publish(info, module);
}

static int log_if_new(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)size, (void)unused;
  struct module module = describe(info), *known = module_at(module.start);
  module.seen = changes;
  if (known && known->start == module.start && known->end == module.end &&
      known->name == module.name)
    known->seen = module.seen;
  else
    add(info, module);
  return 0;
}

static void log_changes(void *unused) {
  dl_iterate_phdr(log_if_new, unused);
  bool has_lost_one = false;
  for (struct module *each = modules; each < modules + count; each++)
    if (each->end && each->seen != changes)
      each->end = 0, has_lost_one = true;
  if (has_lost_one)
    ANNOUNCE(library_unloaded);
}

/* The loader's lock is held around this, so nothing is loaded or unloaded meanwhile. */
static int log_if_changed(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)size, (void)unused;
  uint64_t before = changes;
  if ((changes = info->dlpi_adds + info->dlpi_subs) != before)
    alternate_stack_run_if_short(log_changes, NULL);
  return 1;
}

void modules_log(void) {
  LOCKED(MODULES_LOCK);
  dl_iterate_phdr(log_if_changed, NULL);
}

/* A child that is forked while the shim holds the loader's lock could never load a library. */
static void before_fork(void) { lock_take(MODULES_LOCK, NULL); }
static void after_fork(void) { UNLOCK(MODULES_LOCK); }

/* The child has a log of its own. */
static void forget_in_child(void) {
  count = changes = 0;
  after_fork();
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, after_fork, forget_in_child);
}
