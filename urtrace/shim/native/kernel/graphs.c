/* Command buffers. A launch that is recorded in one is only a pattern. Each time that the buffer
   runs, the first work-group to start makes an ordinary launch of that pattern. */
#include "probes.h"

/* A command buffer's launches. They may still run after it is released. */
struct recording {
  _Atomic long holders; /* the command buffer, and each run of a launch that is yet to end */
  long count;
  struct launch *first;
};

struct graph {
  struct row row;
  long references;
  void *context, *device;
  struct recording *recording;
};

static struct table graphs;

void recording_drop(struct recording *recording) {
  if (!recording || --recording->holders)
    return;
  for (struct launch *each = recording->first, *next; each; each = next) {
    next = each->next;
    launch_free(each);
  }
  free(recording);
}

/* Returns the recording, if that was the last reference. */
static struct recording *count(const void *handle, int change) {
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = table_find(&graphs, handle);
  if (!graph || (graph->references += change))
    return NULL;
  struct recording *recording = graph->recording;
  table_delete(&graph->row);
  return recording;
}

void graphs_add(const struct api *api, const void *handle, void *queue, void *context,
                void *device) {
  if (!kernel_checks())
    return;
  if (queue)
    context = api_ask_handle(api, QUEUE_CONTEXT, queue),
    device = api_ask_handle(api, QUEUE_DEVICE, queue);
  struct recording *recording = calloc(1, sizeof *recording);
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = recording ? table_get(&graphs, handle, sizeof *graph) : NULL;
  if (!graph)
    return free(recording);
  *graph = (struct graph){graph->row, .references = 1, context, device, recording};
  recording->holders = 1;
}

void graphs_count(const void *handle, int change) {
  if (kernel_checks())
    recording_drop(count(handle, change));
}

void graphs_find_device(struct launching *given) {
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = table_find(&graphs, given->graph);
  if (graph)
    given->context = graph->context, given->device = graph->device;
}

void graphs_record(const struct launching *given) {
  if (!given->launch)
    return;
  LOG(instrumented_in_graph, .thread = given->call->thread, .entered = given->call->started);
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = table_find(&graphs, given->graph);
  struct launch *launch = given->launch;
  launch->is_pattern = true;
  if (!graph) /* another thread has released it */
    return;
  launch->recording = graph->recording, launch->next = graph->recording->first;
  graph->recording->first = launch, graph->recording->count++;
}

void graphs_expect_runs(const void *handle, long runs) {
  if (!settings.deep)
    return;
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = table_find(&graphs, handle);
  if (graph)
    graph->recording->holders += runs * graph->recording->count;
}

struct launch *graphs_run_of(struct launch *pattern, uint64_t items) {
  LOCKED_OWN(ONE_LAUNCH_LOCK, &pattern->lock);
  struct launch *run = pattern->run = pattern->run ?: launch_copy(pattern);
  /* Two runs that the program has not ordered may mix their groups, and so overshoot. */
  if ((pattern->items_begun += items) >= pattern->items) {
    run->items = pattern->items_begun;
    pattern->run = NULL, pattern->items_begun = 0;
  }
  return run;
}

IN_CHILD() { graphs = (struct table){0}; }
