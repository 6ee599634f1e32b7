/* A call fails with an adapter's own error, and the program then asks what it was. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <stdio.h>
#include <ur_api.h>

void *receiver;
int slot_reached;
static int last_error_slot;

static int succeed(void) { return UR_RESULT_SUCCESS; }

static int give_adapter(uint32_t room, ur_adapter_handle_t *adapter) {
  *adapter = (ur_adapter_handle_t)0x1000;
  return UR_RESULT_SUCCESS;
}

static int fail(void *handle, const char **text, int32_t *code) {
  if (slot_reached != last_error_slot)
    return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
  *text = "no such part", *code = -1057;
  return UR_RESULT_SUCCESS;
}

int main(void) {
  ur_adapter_handle_t adapter;
  const char *text = "";
  int32_t code = 0;
  urLoaderInit(0, NULL);
  receiver = give_adapter;
  urAdapterGet(1, &adapter, NULL);
  receiver = succeed;
  urAdapterGetLastError(adapter, &text, &code);
  last_error_slot = slot_reached;
  receiver = fail;
  urPlatformGet(adapter, 0, NULL, &(uint32_t){0});
  urAdapterGetLastError(adapter, &text, &code);
  printf("%d %s\n", code, text);
}
