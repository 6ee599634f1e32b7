/* The table of contexts. */
#include "track.h"

static struct table contexts;

struct context contexts_find(const void *handle) {
  LOCKED(CONTEXTS_LOCK);
  const struct context *context = table_find(&contexts, handle);
  return context ? *context : (struct context){0};
}

void contexts_add(const void *handle, bool is_created) {
  LOCKED(CONTEXTS_LOCK);
  struct context *context = table_get(&contexts, handle, sizeof *context);
  if (context)
    context->references++, context->is_created |= is_created;
}

void contexts_retain(const void *handle) {
  LOCKED(CONTEXTS_LOCK);
  struct context *context = table_find(&contexts, handle);
  if (context)
    context->references++;
}

bool contexts_release(const void *handle) {
  LOCKED(CONTEXTS_LOCK);
  struct context *context = table_find(&contexts, handle);
  if (context && --context->references)
    return false;
  if (context)
    table_delete(&context->row);
  return true;
}

/* True the first time. */
static bool mark_shared(const void *handle, const void *native) {
  LOCKED(CONTEXTS_LOCK);
  struct context *context = table_find(&contexts, handle);
  bool is_news = context && !context->is_shared;
  if (context)
    context->is_shared = true, context->is_native |= handle == native;
  return is_news;
}

void contexts_share(const void *handle, const void *native) {
  if (mark_shared(handle, native))
    ANNOUNCE(context_shared, handle);
}

IN_CHILD() { contexts = (struct table){0}; }
