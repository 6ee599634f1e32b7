/* The calling thread's Python stack, when the host is CPython.

   A thread's frames stand still while it is inside a C call, so they can be read without the
   GIL. The C API would need it, and could run the garbage collector in the middle of the call.
   So this reads the structs themselves, in the versions whose layout it knows. */
#include "shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT = 4096, NO = -1 };

/* Offsets from CPython's headers, for 64-bit builds with the GIL. */
static const struct layout {
  int minor;
  int state_frame, through_cframe;
  int frame_code, frame_previous, frame_instruction, frame_owner, first_foreign_owner;
  int code_file, code_name, code_instructions;
  int ascii_data, compact_data;
} layouts[] = {
    {10, 24, NO, 32, 24, 96, NO, NO, 104, 112, NO, 48, 72},
    {11, 56, 8, 32, 48, 56, NO, NO, 112, 120, 184, 48, 72},
    {12, 56, 0, 0, 8, 56, 70, 3, 112, 120, 192, 40, 56},
    {13, 72, NO, 0, 8, 56, 70, 3, 112, 120, 200, 40, 56},
    {14, 72, NO, 0, 8, 56, 74, 3, 112, 120, 208, 40, 56},
};
enum { TEXT_LENGTH = 16, TEXT_STATE = 32, STATE_COMPACT = 0x20, STATE_ASCII = 0x40 };

static const struct layout *layout;
static int (*is_initialized)(void), (*is_finalizing)(void), (*line_of)(void *code, int offset);
static void *(*thread_state)(void);

static void *lookup(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static void find_interpreter(void) {
  const char *(*version)(void) = lookup("Py_GetVersion");
  is_initialized = lookup("Py_IsInitialized");
  is_finalizing = lookup("Py_IsFinalizing") ?: lookup("_Py_IsFinalizing");
  thread_state = lookup("PyGILState_GetThisThreadState");
  line_of = lookup("PyCode_Addr2Line");
  int minor = version && strncmp(version(), "3.", 2) == 0 ? atoi(version() + 2) : 0;
  bool is_free_threaded = lookup("_Py_MergeZeroLocalRefcount");
  /* Until 3.13, a build that traces references has larger objects. Every 3.14 has this symbol. */
  bool traces_references = minor < 13 && lookup("_Py_ForgetReference");
  dlerror();
  if (!is_initialized || !is_finalizing || !thread_state || !line_of || is_free_threaded ||
      traces_references)
    return;
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
    if (layouts[i].minor == minor)
      layout = &layouts[i];
}

static char *pointer_at(const char *object, int at) { return *(char *const *)(object + at); }

size_t python_frames(struct python_frame *frames, size_t capacity) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_interpreter);
  /* A finalizing interpreter frees the frames of other threads. */
  char *state = layout && is_initialized() && !is_finalizing() ? thread_state() : NULL;
  char *frame = state ? pointer_at(state, layout->state_frame) : NULL;
  if (frame && layout->through_cframe != NO)
    frame = pointer_at(frame, layout->through_cframe);

  size_t count = 0;
  for (; frame && count < capacity; frame = pointer_at(frame, layout->frame_previous)) {
    if (layout->frame_owner != NO && frame[layout->frame_owner] >= layout->first_foreign_owner)
      continue; /* the interpreter's own entry frame, which has no source */
    /* The low bits may be a reference tag. */
    char *code = (char *)((uintptr_t)pointer_at(frame, layout->frame_code) & ~(uintptr_t)7);
    int instruction =
        layout->code_instructions == NO
            ? *(int *)(frame + layout->frame_instruction) * 2
            : (int)(pointer_at(frame, layout->frame_instruction) - code -
                    layout->code_instructions);
    /* The names go in too, since a code object's address is reused. */
    uint64_t identity = (uintptr_t)code;
    identity = identity * 1000003 + (uintptr_t)pointer_at(code, layout->code_file);
    identity = identity * 1000003 + (uintptr_t)pointer_at(code, layout->code_name);
    identity = identity * 1000003 + (uint32_t)instruction;
    frames[count++] = (struct python_frame){code, instruction, identity | UINT64_C(1) << 63};
  }
  return count;
}

/* The width of a character, then the characters. */
static void put_python_text(struct record *record, const char *text) {
  unsigned state = (unsigned char)text[TEXT_STATE], width = state >> 2 & 7;
  size_t length = state & STATE_COMPACT ? *(const size_t *)(text + TEXT_LENGTH) : 0;
  put_unsigned(record, width);
  put_bytes(record, text + (state & STATE_ASCII ? layout->ascii_data : layout->compact_data),
            width * (length < MAX_TEXT ? length : MAX_TEXT));
}

void python_describe(struct record *record, const struct python_frame *frame) {
  put_array(record, 5);
  put_python_text(record, pointer_at(frame->code, layout->code_file));
  put_python_text(record, pointer_at(frame->code, layout->code_name));
  put_signed(record, line_of(frame->code, frame->instruction));
}
