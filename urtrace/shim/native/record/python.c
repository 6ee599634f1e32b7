/* The calling thread's Python stack, when the host is CPython.

   A thread's frames do not change while it is inside a C call, so they can be read without the
   GIL. The C API would need it, and could run the garbage collector in the middle of the call.
   So this reads the structs themselves, in the versions whose layout it knows. */
#include "record.h"

#include <dlfcn.h>

enum { MAX_TEXT = 4096, NO = -1 };

struct layout {
  int state_frame, through_cframe;
  int frame_code, frame_previous, frame_instruction, frame_owner;
  int code_file, code_name, code_instructions;
  int ascii_data;
};
enum { TEXT_LENGTH = 16, TEXT_STATE = 32, STATE_COMPACT = 0x20, STATE_ASCII = 0x40 };
enum { FIRST_FOREIGN_OWNER = 3, OLDEST = 10, FIRST_THAT_PUBLISHES = 13, NEWEST = 15 };

/* Offsets from the headers of CPython 3.10 to 3.12, for 64-bit builds. */
static const struct layout offsets[] = {
    {24, NO, 32, 24, 96, NO, 104, 112, NO, 48},
    {56, 8, 32, 48, 56, NO, 112, 120, 184, 48},
    {56, 0, 0, 8, 56, 70, 112, 120, 192, 40},
};
/* A later one publishes its offsets, in a table of words at the start of `_PyRuntime`. Each minor
   version adds to that table, so these say which word has which offset. */
static const struct layout published_words[] = {
    {23, NO, 30, 29, 31, 33, 35, 36, 43, 70},
    {26, NO, 33, 32, 34, 36, 40, 41, 48, 80},
    {26, NO, 41, 40, 42, 44, 48, 49, 56, 92},
};
enum { FREE_THREADED_WORD = 2 };

static struct layout found;
static const struct layout *layout;
static int minor;
static int (*is_initialized)(void), (*is_finalizing)(void), (*line_of)(void *code, int offset);
static void *(*thread_state)(void);

static void *lookup(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static const struct layout *published_layout(void) {
  const uint64_t *table = lookup("_PyRuntime");
  if (!table || memcmp(table, "xdebugpy", sizeof *table) != 0 || table[FREE_THREADED_WORD])
    return NULL;
  found = published_words[minor - FIRST_THAT_PUBLISHES];
  for (int *each = (int *)&found; each < (int *)(&found + 1); each++)
    *each = *each == NO ? NO : (int)table[*each];
  return &found;
}

void python_find(void) {
  const char *(*version)(void) = lookup("Py_GetVersion");
  is_initialized = lookup("Py_IsInitialized");
  is_finalizing = lookup("Py_IsFinalizing") ?: lookup("_Py_IsFinalizing");
  thread_state = lookup("PyGILState_GetThisThreadState");
  line_of = lookup("PyCode_Addr2Line");
  minor = version && strncmp(version(), "3.", 2) == 0 ? atoi(version() + 2) : 0;
  if (is_initialized && is_finalizing && thread_state && line_of && minor >= OLDEST &&
      minor <= NEWEST)
    /* Before 3.13, a build that traces references has larger objects. */
    layout = minor >= FIRST_THAT_PUBLISHES   ? published_layout()
             : lookup("_Py_ForgetReference") ? NULL
                                             : &offsets[minor - OLDEST];
  dlerror();
  if (version && !layout)
    log_skipped(UNCHECKED_PROCESSES_WITHOUT_PYTHON_LINES);
}

bool python_is_known(void) { return layout; }

bool python_is_loaded(void) { return is_initialized; }

bool python_is_running(void) { return is_initialized && is_initialized(); }

static char *pointer_at(const char *object, int at) { return *(char *const *)(object + at); }

void python_read(struct python_stack *stack, size_t depth) {
  /* A finalizing interpreter frees the frames of other threads. */
  char *state = layout && is_initialized() && !is_finalizing() ? thread_state() : NULL;
  char *frame = state ? pointer_at(state, layout->state_frame) : NULL;
  if (frame && layout->through_cframe != NO)
    frame = pointer_at(frame, layout->through_cframe);

  size_t count = 0;
  for (; frame && count < depth; frame = pointer_at(frame, layout->frame_previous)) {
    if (layout->frame_owner != NO && frame[layout->frame_owner] >= FIRST_FOREIGN_OWNER)
      continue; /* the interpreter's own entry frame, which has no source */
    /* The low bits may be a reference tag. */
    char *code = (char *)((uintptr_t)pointer_at(frame, layout->frame_code) & ~(uintptr_t)7);
    int instruction = layout->code_instructions == NO
                          ? *(int *)(frame + layout->frame_instruction) * 2
                          : (int)(pointer_at(frame, layout->frame_instruction) - code -
                                  layout->code_instructions);
    /* The names go in too, since a code object's address is reused. */
    uint64_t identity = (uintptr_t)code;
    identity = identity * 1000003 + (uintptr_t)pointer_at(code, layout->code_file);
    identity = identity * 1000003 + (uintptr_t)pointer_at(code, layout->code_name);
    identity = identity * 1000003 + (uint32_t)instruction;
    stack->frames[count++] = (struct python_frame){code, instruction, identity | UINT64_C(1) << 63};
  }
  stack->count = count;
}

static unsigned character_width(const char *text) { return (uint8_t)text[TEXT_STATE] >> 2 & 7; }

static struct bytes characters(const char *text) {
  unsigned state = (uint8_t)text[TEXT_STATE];
  size_t length = state & STATE_COMPACT ? *(const size_t *)(text + TEXT_LENGTH) : 0;
  /* Text that is not ASCII also caches its UTF-8, and before 3.12 its wide characters. */
  size_t caches = state & STATE_ASCII ? 0 : (minor < 12 ? 3 : 2) * sizeof(size_t);
  return (struct bytes){text + layout->ascii_data + caches,
                        character_width(text) * smaller(length, MAX_TEXT)};
}

void python_put(struct record *record, const void *given) {
  const struct python_stack *stack = given;
  put_array(record, stack->count);
  for (const struct python_frame *frame = stack->frames; frame < stack->frames + stack->count;
       frame++) {
    const char *file = pointer_at(frame->code, layout->code_file);
    const char *name = pointer_at(frame->code, layout->code_name);
    struct python_frame_fields fields = {character_width(file), characters(file),
                                         character_width(name), characters(name),
                                         line_of(frame->code, frame->instruction)};
    put_python_frame(record, fields);
  }
}
