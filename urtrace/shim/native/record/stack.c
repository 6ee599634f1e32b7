/* Call stacks, each logged once and known by its number from then on.

   Unwinding costs microseconds, so known stacks are kept as a tree of return addresses. A node
   also knows how far up the stack its caller's return address was. Following those steps
   recognises a known stack with one load a frame; anything unexpected falls back to unwinding. */
#include "record.h"

#include <unwind.h>

/* A stack keeps `depth()` frames for the program, plus some for the runtime that it has called. */
enum { USUAL_DEPTH = 16, RUNTIME_FRAMES = 32 };
enum { MAX_FRAMES = MAX_STACK_DEPTH + RUNTIME_FRAMES };
enum { NODES = 1 << 20, BUCKETS = 2 * NODES, ROOT = 0 };
enum { STEPS = 4 };      /* a frame's size may vary, as with alloca */
#define STALE UINT32_MAX /* a step that is out of date, and matches no stack */

struct node {
  uint64_t key; /* a return address or a Python frame's identity; stored last, and never 0 */
  uint32_t parent;
  uint32_t stack;        /* the number of the stack that ends here, if one does */
  uint32_t steps[STEPS]; /* bytes up to the next return address; 0 for none */
};

/* A node's first child is usually the next node, so a walk stays in the cache. */
struct tree {
  struct node nodes[NODES + 1];
  uint32_t others[BUCKETS]; /* a hash table of the other children */
};

struct native_stack {
  uintptr_t slot; /* of the latest return address. It starts at the frame of stack_current. */
  size_t count;
  uintptr_t addresses[MAX_FRAMES];
  uint32_t steps[MAX_FRAMES];
};

static struct tree *tree;
static uint32_t node_count;
static _Atomic uint32_t stack_count;

static size_t depth(void) {
  size_t wanted = settings.stack_depth;
  return wanted > USUAL_DEPTH && wanted <= MAX_STACK_DEPTH ? wanted : USUAL_DEPTH;
}

INLINE bool is_child(uint32_t node, uint32_t parent, uint64_t key) {
  return LOAD(tree->nodes[node].key) == key && tree->nodes[node].parent == parent;
}

/* Where the table has this child, or else would have it. */
static uint32_t *bucket_of(uint32_t parent, uint64_t key) {
  uint32_t bucket = (uint32_t)(((key + parent) * UINT64_C(0x9e3779b97f4a7c15)) >> 32) % BUCKETS;
  for (uint32_t node; (node = LOAD(tree->others[bucket])) && !is_child(node, parent, key);)
    bucket = (bucket + 1) % BUCKETS;
  return &tree->others[bucket];
}

/* It is 0 if there is no such child. */
INLINE uint32_t child_of(uint32_t parent, uint64_t key) {
  if (key && is_child(parent + 1, parent, key))
    return parent + 1;
  uint32_t found = LOAD(*bucket_of(parent, key));
  return found && is_child(found, parent, key) ? found : 0;
}

/* The node of this frame's caller, or 0. It moves `at` up to the caller's return address. */
INLINE uint32_t caller_of(uint32_t node, const char **at, const char *top) {
  for (uint32_t *step = tree->nodes[node].steps, *end = step + STEPS; step < end; step++) {
    size_t size = LOAD(*step);
    if (!size || size + sizeof(uintptr_t) > (size_t)(top - *at))
      continue;
    uint32_t caller = child_of(node, word_unchecked(*at + size));
    if (caller)
      return *at += size, caller;
  }
  return 0;
}

static uint32_t recognise(const char *at, uintptr_t first, const struct python_stack *python) {
  const char *top = at + stack_room(at);
  uint32_t node = child_of(ROOT, first);
  while (node && LOAD(tree->nodes[node].steps[0]))
    node = caller_of(node, &at, top);
  for (size_t i = 0; node && i < python->count; i++)
    node = child_of(node, python->frames[i].identity);
  return node ? LOAD(tree->nodes[node].stack) : 0;
}

static _Unwind_Reason_Code collect_frame(struct _Unwind_Context *context, void *argument) {
  struct native_stack *stack = argument;
  uintptr_t address = _Unwind_GetIP(context), above_slot = _Unwind_GetCFA(context);
  if (!address || stack->count == depth() + RUNTIME_FRAMES)
    return _URC_END_OF_STACK;
  if (stack->count == 0 && address != stack->addresses[0])
    return _URC_NO_REASON; /* still below the anchor */
  /* x86-64 keeps a return address there. Elsewhere the slot does not match, which is safe. */
  if (stack->count) {
    stack->steps[stack->count - 1] = (uint32_t)(above_slot - sizeof address - stack->slot);
    stack->slot = above_slot - sizeof address;
  }
  stack->addresses[stack->count++] = address;
  return _URC_NO_REASON;
}

/* Once a node has all its steps, a new one replaces the last. */
static void add_step(struct node *node, uint32_t step) {
  size_t i = 0;
  while (i + 1 < STEPS && node->steps[i] && node->steps[i] != step && node->steps[i] != STALE)
    i++;
  if (step || node->steps[i] == STALE)
    STORE(node->steps[i], step);
}

/* False once the tree is full: such stacks are logged every time. */
static bool grow(uint32_t *node, uint64_t key, uint32_t step) {
  uint32_t parent = *node;
  if ((*node = child_of(parent, key)))
    return add_step(&tree->nodes[*node], step), true;
  if (node_count + 1 == NODES)
    return false;
  *node = ++node_count;
  tree->nodes[*node].parent = parent;
  tree->nodes[*node].steps[0] = step;
  STORE(tree->nodes[*node].key, key);
  if (*node != parent + 1)
    STORE(*bucket_of(parent, key), *node);
  return true;
}

/* Where this stack's number is kept, or null if it cannot be. */
static uint32_t *number_of(const struct native_stack *native, const struct python_stack *python) {
  uint32_t node = ROOT;
  LOCKED(STACKS_LOCK);
  if (!tree)
    STORE(tree, map_pages(sizeof *tree));
  bool kept = tree && native->count;
  for (size_t i = 0; kept && i < native->count; i++)
    kept = grow(&node, native->addresses[i], native->steps[i]);
  for (size_t i = 0; kept && i < python->count; i++)
    kept = grow(&node, python->frames[i].identity, 0);
  return kept ? &tree->nodes[node].stack : NULL;
}

static uint32_t publish(const struct native_stack *native, const struct python_stack *python) {
  modules_log();
  uint32_t number = ++stack_count;
  ANNOUNCE(stack_logged, number, native->addresses, native->count);
  LOG(stack, .number = number, .addresses = {native->addresses, native->count},
      .python = {python_put, python});
  return number;
}

/* An unloaded library's addresses may soon be another's. */
static void forget_stacks(void) {
  LOCKED(STACKS_LOCK);
  for (uint32_t node = 1; node <= node_count; node++) {
    STORE(tree->nodes[node].stack, 0);
    for (size_t i = 0; i < STEPS; i++)
      STORE(tree->nodes[node].steps[i], i ? 0 : STALE);
  }
}
ON(library_unloaded, forget_stacks);

static uint32_t number_for(struct native_stack *native, const struct python_stack *python) {
  uint32_t *kept = number_of(native, python), number;
  if (!kept || !(number = LOAD(*kept)))
    number = publish(native, python);
  if (kept)
    STORE(*kept, number);
  return number;
}

static void unwind(void *native) { _Unwind_Backtrace(collect_frame, native); }

/* The checker subtracts 1 from each address, as it must from a return address. */
uint32_t stack_of(ucontext_t *context, bool is_after_instruction) {
  struct python_stack python;
  python_read(&python, depth() + LIBRARY_PYTHON_FRAMES);
  struct native_stack native = {.addresses = {(uintptr_t)PC_OF(context)}};
  run_until_fault(unwind, &native);
  native.count = native.count ?: 1;
  native.addresses[0] += !is_after_instruction;
  return number_for(&native, &python);
}

__attribute__((noinline)) uint32_t stack_current(void) {
  const char *anchor = __builtin_frame_address(0);
  uintptr_t first = (uintptr_t)__builtin_return_address(0);
  struct python_stack python;
  python_read(&python, depth() + LIBRARY_PYTHON_FRAMES);
  uint32_t number = LOAD(tree) ? recognise(anchor, first, &python) : 0;
  if (number)
    return number;

  struct native_stack native = {.slot = (uintptr_t)anchor, .addresses = {first}};
  signals_defer(); /* the unwinder takes locks of its own */
  unwind(&native);
  number = number_for(&native, &python);
  signals_resume();
  return number;
}

static _Unwind_Reason_Code find_owner(struct _Unwind_Context *context, void *argument) {
  uintptr_t *sought = argument, *slot = (uintptr_t *)_Unwind_GetCFA(context) - 1;
  if ((uintptr_t)slot <= sought[0])
    return _URC_NO_REASON;
  if (on_stack(slot, sizeof *slot) && *slot == _Unwind_GetIP(context))
    sought[1] = (uintptr_t)slot;
  return _URC_END_OF_STACK;
}

const void *stack_return_slot(const void *address) {
  uintptr_t sought[2] = {(uintptr_t)address, 0};
  signals_defer();
  _Unwind_Backtrace(find_owner, sought);
  signals_resume();
  return (const void *)sought[1];
}

/* The child has a log of its own, which knows none of these stacks. */
IN_CHILD() {
  tree = NULL;
  node_count = stack_count = 0;
}
