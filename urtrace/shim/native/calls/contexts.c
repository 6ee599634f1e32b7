/* The contexts that the program holds. The shim may use one only while the program does. */
#include "calls.h"

#include <search.h>
#include <stdlib.h>

struct context {
  const void *handle;
  long references;
  bool is_shared; /* with native code */
  bool is_native; /* the handle is the native object, whose count native code changes unseen */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *contexts;

static int compare(const void *left, const void *right) {
  const struct context *a = left, *b = right;
  return compare_addresses(a->handle, b->handle);
}

static struct context *find(const void *handle) {
  struct context **found = tfind(&(struct context){.handle = handle}, &contexts, compare);
  return found ? *found : NULL;
}

long contexts_count(const void *handle, int change) {
  lock_take(&lock);
  struct context *context = find(handle);
  if (!context && change > 0 && (context = calloc(1, sizeof *context))) {
    context->handle = handle;
    tsearch(context, &contexts, compare);
  }
  long left = context ? context->references += change : 0;
  if (context && !left) {
    tdelete(context, &contexts, compare);
    free(context);
  }
  lock_leave(&lock);
  return left;
}

void contexts_shared(const void *handle, const void *native) {
  lock_take(&lock);
  struct context *context = find(handle);
  bool is_news = context && !context->is_shared;
  if (context)
    context->is_shared = true, context->is_native |= handle == native;
  lock_leave(&lock);
  if (is_news)
    quarantine_unprotect(handle, false);
}

bool contexts_is_shared(const void *handle) {
  lock_take(&lock);
  struct context *context = find(handle);
  bool is_shared = context && context->is_shared;
  lock_leave(&lock);
  return is_shared;
}

bool contexts_is_native(const void *handle) {
  lock_take(&lock);
  struct context *context = find(handle);
  bool is_native = context && context->is_native;
  lock_leave(&lock);
  return is_native;
}

static void forget_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  contexts = NULL;
}
IN_CHILD(forget_in_child)
