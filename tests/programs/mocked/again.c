/* Starts and stops the runtime three times, and prints how often its adapter was loaded. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <stdio.h>
#include <ur_api.h>

void *receiver;
int slot_reached, loads;

static int succeed(void) { return UR_RESULT_SUCCESS; }

int main(void) {
  receiver = succeed;
  for (int i = 0; i < 3; i++) {
    ur_adapter_handle_t adapter = (ur_adapter_handle_t)0x1000;
    urLoaderInit(0, NULL);
    urAdapterGet(1, &adapter, NULL);
    urAdapterRelease(adapter);
    urLoaderTearDown();
  }
  printf("%d\n", loads);
}
