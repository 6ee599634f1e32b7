/* Crashes that leave a lock held, and libraries that are loaded and unloaded. */
#define _GNU_SOURCE
#include "../opencl/harness.h"

#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static void *corrupt_the_heap(void *unused) {
  char *volatile block = malloc(5000), *volatile next = malloc(5000);
  memset(block, 0, 5016);
  free(block);
  return next;
}

CASE(aborts_inside_malloc_on_a_new_thread) {
  pthread_t thread;
  pthread_create(&thread, NULL, corrupt_the_heap, NULL);
  pthread_join(thread, NULL);
}

static void leave(int number) {
  _exit(7);
}

/* This runs before the shim is loaded. */
__attribute__((constructor)) static void prepare(int count, char **words) {
  if (count > 1 && strncmp(words[1], "handles", 7) == 0)
    signal(SIGBUS, leave);
}

static sem_t is_locked;

static int stay(struct dl_phdr_info *library, size_t size, void *unused) {
  sem_post(&is_locked);
  return pause();
}

static void *hold_the_loaders_lock(void *unused) {
  return dl_iterate_phdr(stay, NULL), NULL;
}

CASE(handles_a_crash_while_the_loader_is_locked) {
  pthread_t thread;
  pthread_create(&thread, NULL, hold_the_loaders_lock, NULL);
  sem_wait(&is_locked);
  raise(SIGBUS);
}

/* Both plugins are built from the same source, so the second gets the first's addresses. */
CASE(loads_two_plugins_in_turn) {
  for (const char **name = (const char *[]){"./one.so", "./two.so", NULL}; *name; name++) {
    void *plugin = dlopen(*name, RTLD_NOW);
    ((void (*)(cl_context))dlsym(plugin, "leak"))(context);
    dlclose(plugin);
  }
}
