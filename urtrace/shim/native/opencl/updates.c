/* Updates of recorded launches, as cl_khr_command_buffer_mutable_dispatch describes them from
   version 0.9.2 on. Older headers have other structs. kernel/updates.c explains the rest. */
#include "opencl.h"

enum { DISPATCH_CONFIG = 0, QUERY_KERNEL = 0x12a3 };

struct new_argument {
  cl_uint index;
  size_t size;
  const void *value;
};

struct config {
  void *command;
  cl_uint argument_count, svm_count, info_count, dimensions;
  const struct new_argument *arguments, *svm;
  const void *infos;
  const size_t *offsets, *sizes, *group;
};

static bool is_readable(cl_uint type, const struct config *each) {
  return type == DISPATCH_CONFIG && readable(each, sizeof *each) &&
         readable_list(each->arguments, each->argument_count) &&
         readable_list(each->svm, each->svm_count);
}

static void note_arguments(const struct update *update, const struct config *given) {
  for (cl_uint i = 0; i < given->argument_count; i++) {
    struct new_argument each = given->arguments[i];
    update_argument(update, each.index,
                    (struct argument){UNTYPED_ARGUMENT, each.size, .value = (void *)each.value});
  }
  for (cl_uint i = 0; i < given->svm_count; i++)
    update_argument(update, given->svm[i].index, (struct argument){.kind = POINTER_ARGUMENT});
}

void *opencl_updates(struct updating *call, const void *commands, cl_uint count,
                     const cl_uint *types, void *list) {
  const struct config **given = list;
  size_t argument_count = count;
  if (!graphs_expect_updates(commands) || !readable_list(types, count) ||
      !readable_list(given, count))
    return list;
  for (cl_uint i = 0; i < count; i++) {
    if (!is_readable(types[i], given[i]))
      return list;
    argument_count += given[i]->argument_count;
  }
  size_t room =
      count * (sizeof *given + sizeof **given) + argument_count * sizeof(struct new_argument);
  struct config **longer = updating_begin(call, count, room),
                *configs = (struct config *)(longer + count);
  struct new_argument *arguments = (struct new_argument *)(configs + count);
  for (cl_uint i = 0; i < count; i++) {
    struct config *each = longer[i] = memcpy(&configs[i], given[i], sizeof *each);
    struct update *update = &call->updates[i];
    if (!(*update = update_begin(each->command, each->sizes, each->offsets)).pattern)
      continue;
    note_arguments(update, each);
    each->arguments =
        memcpy(arguments, each->arguments ?: arguments, each->argument_count * sizeof *arguments);
    arguments[each->argument_count++] =
        (struct new_argument){update->index, sizeof update->pattern, &update->pattern};
    arguments += each->argument_count;
  }
  return longer;
}

void opencl_tell_own_kernel(const void *command, cl_uint query, void *answer) {
  void *kernel = query == QUERY_KERNEL && answer ? updates_own_kernel(command) : NULL;
  if (kernel)
    memcpy(answer, &kernel, sizeof kernel);
}
