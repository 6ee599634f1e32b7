/* Usage: endless COUNTER THREADS. Calls until it is signalled, and counts in that file the calls
   that have returned. SIGTERM makes it exit from the handler, as many programs do. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <ur_api.h>

static uint64_t *counter;

static void call(void) {
  urPlatformGet(1, &(ur_platform_handle_t){0}, NULL);
  __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

static void *call_for_ever(void *unused) {
  for (;;)
    call();
  return unused;
}

static void leave(int number) { exit(number); }

int main(int argc, char **argv) {
  counter = mmap(NULL, sizeof *counter, PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  counter[1] = (uint64_t)getpid();
  urInit(0);
  ++*counter;
  atexit(call);
  signal(SIGTERM, leave);
  for (int i = 1; i < atoi(argv[2]); i++)
    pthread_create(&(pthread_t){0}, NULL, call_for_ever, NULL);
  call_for_ever(NULL);
}
