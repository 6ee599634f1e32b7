/* Updates of recorded launches, as UR describes them. kernel/updates.c explains the rest. */
#include "ur.h"

#ifdef HAS_urEnqueueCommandBufferExp
typedef ur_exp_command_buffer_update_value_arg_desc_t new_value;

static bool has_lists(const launch_update *each) {
  return readable_list(each->pNewMemObjArgList, each->numNewMemObjArgs) &&
         readable_list(each->pNewPointerArgList, each->numNewPointerArgs) &&
         readable_list(each->pNewValueArgList, each->numNewValueArgs);
}

static void note_arguments(const struct update *update, const launch_update *given) {
  for (uint32_t i = 0; i < given->numNewMemObjArgs; i++)
    update_argument(
        update, given->pNewMemObjArgList[i].argIndex,
        (struct argument){MEMORY_ARGUMENT, .value = given->pNewMemObjArgList[i].hNewMemObjArg});
  for (uint32_t i = 0; i < given->numNewPointerArgs; i++)
    update_argument(update, given->pNewPointerArgList[i].argIndex,
                    (struct argument){.kind = POINTER_ARGUMENT});
  for (uint32_t i = 0; i < given->numNewValueArgs; i++) {
    const new_value *each = &given->pNewValueArgList[i];
    update_argument(update, each->argIndex,
                    (struct argument){each->pNewValueArg ? VALUE_ARGUMENT : LOCAL_ARGUMENT,
                                      .size = each->argSize});
  }
}

const launch_update *ur_updates(struct updating *call, uint32_t count, const launch_update *given) {
  size_t value_count = count;
  if (!settings.deep || !readable_list(given, count))
    return given;
  for (uint32_t i = 0; i < count; i++) {
    if (!has_lists(&given[i]))
      return given;
    value_count += given[i].numNewValueArgs;
  }
  launch_update *longer =
      updating_begin(call, count, count * sizeof *given + value_count * sizeof(new_value));
  new_value *values = (new_value *)(longer + count);
  for (uint32_t i = 0; i < count; i++) {
    launch_update *each = memcpy(&longer[i], &given[i], sizeof *each);
    struct update *update = &call->updates[i];
    *update = update_begin(each->hCommand, each->pNewGlobalWorkSize, each->pNewGlobalWorkOffset);
    if (!update->pattern)
      continue;
    note_arguments(update, each);
    if (each->hNewKernel == updates_own_kernel(each->hCommand))
      each->hNewKernel = NULL;
    each->pNewValueArgList =
        memcpy(values, each->pNewValueArgList ?: values, each->numNewValueArgs * sizeof *values);
    values[each->numNewValueArgs++] = (new_value){
        UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC, .argIndex = update->index,
        .argSize = sizeof update->pattern, .pNewValueArg = &update->pattern};
    values += each->numNewValueArgs;
  }
  return longer;
}
#endif
