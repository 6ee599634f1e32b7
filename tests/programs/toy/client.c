/* Usage: client race|drain|closed|echo. Uses UR and the toy API side by side. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <toy.h>
#include <ur_api.h>

static struct {
  __typeof__(&toyOpen) open;
  __typeof__(&toyClose) close;
  __typeof__(&toyCopy) copy;
  __typeof__(&toyDrain) drain;
  __typeof__(&toyEcho) echo;
} toy;
static ur_queue_handle_t queue;
static toy_queue other;
static char text[8 << 20] = "hello";

static void *use_both(void *unused) {
  urQueueFlush(queue);
  toy.drain(other);
  return unused;
}

int main(int argc, char **argv) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  pthread_t thread;
  static char target[64], source[64];
  void *shim = dlopen(getenv("UR_ADAPTERS_FORCE_LOAD"), RTLD_NOW);
  ((void (*)(void *))dlsym(shim, "urtraceToyFunctions"))(&toy);
  toy.open(&other);
  urLoaderInit(0, NULL);
  urAdapterGet(1, &adapter, NULL);
  urPlatformGet(adapter, 1, &platform, NULL);
  urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL);
  urContextCreate(1, &device, NULL, &context);
  urQueueCreate(context, device, NULL, &queue);
  pthread_create(&thread, NULL, use_both, NULL);
  pthread_join(thread, NULL);

  toy.copy(other, target, source, sizeof target, NULL);
  if (strcmp(argv[1], "race") != 0)
    toy.drain(other);
  urEnqueueUSMMemcpy(queue, true, target, source, sizeof target, 0, NULL, NULL);
  if (strcmp(argv[1], "echo") == 0) {
    puts("ready"), fflush(stdout), getchar();
    toy.echo(text, sizeof text);
    printf("%zu %.60s\n", strlen(text), text);
  }

  urQueueRelease(queue);
  urContextRelease(context);
  urAdapterRelease(adapter);
  toy.close(other); /* which has outlived UR's objects */
  if (strcmp(argv[1], "closed") == 0)
    printf("%d\n", toy.drain(other));
}
