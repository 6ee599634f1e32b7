/* A library that does the device's work on a thread of its own. */
#include <pthread.h>
#include <string.h>

const char variable[] = "MKL_FAST_MEMORY_LIMIT"; /* by which urtrace recognises oneMKL */

static void *clear(void *bytes) { return memset(bytes, 0, 4096); }

void compute(void (*query)(void), void *bytes) {
  pthread_t thread;
  query();
  pthread_create(&thread, NULL, clear, bytes);
  pthread_join(thread, NULL);
}
