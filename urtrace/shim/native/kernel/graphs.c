/* Command buffers. A launch that is recorded in one is only a pattern. Each time that the buffer
   runs, the first work-group to start makes an ordinary launch of that pattern. */
#include "probes.h"

struct graph {
  struct row row;
  long references;
  void *context, *device;
  struct recording *recording;
  bool is_updatable;
};

static struct table graphs;

void recording_drop(struct recording *recording) {
  if (!recording || --recording->holders)
    return;
  for (struct recorded *each = recording->first, *next; each; each = next) {
    next = each->next;
    updates_forget(each);
    launch_free_patterns(each->pattern);
    free(each);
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
  context = context ?: api_ask_handle(api, QUEUE_CONTEXT, queue);
  device = device ?: api_ask_handle(api, QUEUE_DEVICE, queue);
  struct recording *recording = calloc(1, sizeof *recording);
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = recording ? table_get(&graphs, handle, sizeof *graph) : NULL;
  if (!graph)
    return free(recording);
  *graph = (struct graph){graph->row, .references = 1, context, device, recording, false};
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

void graphs_record(const struct launching *given, const void *command) {
  if (!given->final.launch)
    return;
  LOG(instrumented_in_graph, .thread = given->call->thread, .entered = given->call->started);
  struct recorded *recorded = allocate_or_exit(1, sizeof *recorded);
  *recorded = (struct recorded){given->final.launch, given->api, given->original, command, NULL};
  given->final.launch->is_pattern = true;
  updates_expect(recorded);
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = table_find(&graphs, given->graph);
  if (!graph) /* another thread has released it */
    return;
  given->final.launch->recording = graph->recording, recorded->next = graph->recording->first;
  graph->recording->first = recorded, graph->recording->count++;
  graph->is_updatable |= command != NULL;
}

bool graphs_expect_updates(const void *handle) {
  LOCKED(GRAPHS_LOCK);
  struct graph *graph = table_find(&graphs, handle);
  return graph && graph->is_updatable;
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
