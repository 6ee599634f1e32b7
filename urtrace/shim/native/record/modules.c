/* The libraries that the process has loaded, each logged once. Stacks are resolved by them, and
   some do the device's work where urtrace cannot see it. */
#include "shim.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_MODULES = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module {
  uintptr_t start, end;    /* the end is 0 once it is unloaded */
  uint64_t name;           /* a hash of its path */
  unsigned long long seen; /* the number of loads and unloads when it was last found */
  enum actor actor;
  enum tier tier;
  uintptr_t base;
  const ElfW(Phdr) * segments;
  size_t segment_count;
  enum { NOT_SEARCHED, LACKS_ONEMKL, HAS_ONEMKL } contents;
} modules[MAX_MODULES];
static _Atomic size_t count;
static _Atomic bool has_mpi, has_adapter;
static unsigned long long changes_logged;

static bool is_among(const char *path, const char *const *prefixes) {
  const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
  while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
    prefixes++;
  return *prefixes;
}
#define IS_AMONG(path, ...) is_among(path, (const char *const[]){__VA_ARGS__, NULL})

/* PoCL loads each kernel from a file such as fill/64-1-1/fill.so. */
static bool is_kernel_of_pocl(const char *path) {
  const char *file = strrchr(path, '/');
  const char *sizes = file ? memrchr(path, '/', (size_t)(file - path)) : NULL;
  const char *kernel = sizes ? memrchr(path, '/', (size_t)(sizes - path)) : NULL;
  return kernel && sizes[1] >= '0' && sizes[1] <= '9' &&
         strncmp(kernel, file, (size_t)(sizes - kernel)) == 0 &&
         strcmp(file + (sizes - kernel), ".so") == 0;
}

static enum tier tier_of(const char *path) {
  return IS_AMONG(path, "liburtrace", "libOpenCL") ? FORWARDS
         : IS_AMONG(path, "libur_")                ? ADAPTS
                                                   : OTHER_TIER;
}

static enum actor actor_of(const char *path) {
  if (IS_AMONG(path, "libc.so", "libm.so", "libpthread.so", "libstdc++.so", "libc++.so", "libgcc_s",
               "ld-linux", "linux-vdso", "libtbb", "libiomp", "libintlc", "libirc.", "libimf.",
               "libsvml.", "libasan.", "libtsan.", "libclang_rt."))
    return SYSTEM;
  if (IS_AMONG(path, "liburtrace", "libur_", "libumf.", "libOpenCL", "libintelocl", "libocl_svml",
               "libcpu_device", "libtask_executor", "libOclCpuBackEnd", "libpocl", "libze_",
               "libigc", "libigdrcl", "libcuda.", "libnvidia-") ||
      is_kernel_of_pocl(path))
    return DEVICE;
  if (IS_AMONG(path, "libmkl_", "libonemkl", "libonemath", "libdnnl", "libonedal", "libccl."))
    return LIBRARY;
  return IS_AMONG(path, "libsycl.", "libsycl-preview.") ? RUNTIME : PROGRAM;
}

static struct module *module_at(uintptr_t code) {
  for (size_t i = count; i--;)
    if (modules[i].start <= code && code < modules[i].end)
      return &modules[i];
  return NULL;
}

struct span modules_span_at(uintptr_t address) {
  const struct module *module = module_at(address);
  return module ? (struct span){module->start, module->end - module->start} : (struct span){0};
}

enum actor modules_actor_at(uintptr_t code) {
  const struct module *module = module_at(code);
  return module ? module->actor : NO_MODULE;
}

/* Symbols may be stripped, so oneMKL is known by the name of a variable that its core reads. */
static bool has_onemkl(const struct module *module) {
  static const char mark[] = "MKL_FAST_MEMORY_LIMIT";
  for (size_t i = 0; i < module->segment_count; i++) {
    const ElfW(Phdr) *segment = &module->segments[i];
    if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
        memmem((void *)(module->base + segment->p_vaddr), segment->p_filesz, mark, sizeof mark))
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

enum tier modules_tier_at(uintptr_t code) {
  const struct module *module = module_at(code);
  return module ? module->tier : OTHER_TIER;
}

bool modules_have_adapter(void) { return has_adapter; }

bool modules_have_sycl(void) {
  for (size_t i = count; i--;)
    if (modules[i].end && modules[i].actor == RUNTIME)
      return true;
  return false;
}

bool modules_have_mpi(void) { return has_mpi; }

static struct module extent_of(const struct dl_phdr_info *info) {
  struct module module = {.start = UINTPTR_MAX,
                          .actor = actor_of(info->dlpi_name),
                          .tier = tier_of(info->dlpi_name),
                          .base = info->dlpi_addr,
                          .segments = info->dlpi_phdr,
                          .segment_count = info->dlpi_phnum};
  module.name = hash_with_text(0, info->dlpi_name);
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
  char resolved[PATH_MAX], *path = realpath(name, resolved);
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
}

static void add(const struct dl_phdr_info *info, struct module module) {
  size_t at = 0;
  while (at < count && modules[at].end)
    at++;
  if (at < MAX_MODULES) { /* the end comes last, since readers take no lock */
    struct module unfinished = module;
    unfinished.end = 0, modules[at] = unfinished;
    __atomic_store_n(&modules[at].end, module.end, __ATOMIC_RELEASE);
    count += at == count;
  }
  has_adapter |= module.tier == ADAPTS;
  has_mpi |= IS_AMONG(info->dlpi_name, "libmpi.", "libmpi_", "libmpich");
  publish(info, module);
}

static int log_if_new(struct dl_phdr_info *info, size_t size, void *changes) {
  (void)size;
  struct module module = extent_of(info), *known = module_at(module.start);
  module.seen = *(unsigned long long *)changes;
  if (known && known->start == module.start && known->end == module.end &&
      known->name == module.name)
    known->seen = module.seen;
  else
    add(info, module);
  return 0;
}

static void log_changes(void *changes) {
  dl_iterate_phdr(log_if_new, changes);
  bool has_lost_one = false;
  for (struct module *each = modules; each < modules + count; each++)
    if (each->end && each->seen != *(unsigned long long *)changes)
      each->end = 0, has_lost_one = true;
  if (has_lost_one)
    stack_forget_all();
}

/* The loader's lock is held around this, so nothing is loaded or unloaded meanwhile. */
static int log_if_changed(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)size, (void)unused;
  unsigned long long changes = info->dlpi_adds + info->dlpi_subs;
  if (changes != changes_logged)
    aside_run_if_short(log_changes, &changes);
  changes_logged = changes;
  return 1;
}

void modules_log(void) {
  lock_take(&lock);
  dl_iterate_phdr(log_if_changed, NULL);
  lock_leave(&lock);
}

/* A child that is forked while the shim holds the loader's lock could never load a library. */
static void before_fork(void) { lock_take(&lock); }
static void after_fork(void) { lock_leave(&lock); }

/* The child has a log of its own. */
static void forget_in_child(void) {
  count = changes_logged = 0;
  after_fork();
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, after_fork, forget_in_child);
}
