/* The objects that a Python program's modules still lead to, found as the garbage collector would.
   An object whose reference was leaked is not among them. Only CPython's stable interface is used,
   but for the start of the structs below, which has not changed in any version. */
#include "python_objects.h"

#include "base/address_set.h"

#include <dlfcn.h>

enum { TRAVERSE_SLOT = 71, BASE_SLOT = 48, TAKES_NO_ARGUMENTS = 4, IS_INTEGER = 1 << 24 };

struct object {
  intptr_t references;
  struct type_object *type;
};
struct type_object {
  struct object head;
  intptr_t length;
  const char *name;
  size_t object_size;
};
struct ctypes_object {
  struct object head;
  char *data;
  int owns_data;
  void *base;
  size_t size;
};

static struct {
  int (*Py_IsInitialized)(void), (*PyGILState_Check)(void), (*PyObject_IS_GC)(void *);
  int (*Py_AddPendingCall)(int (*)(void *), void *), (*PyErr_ExceptionMatches)(void *);
  void *(*PyImport_GetModuleDict)(void), *(*PyImport_ImportModule)(const char *);
  void *(*PyCFunction_NewEx)(void *, void *, void *), *(*Py_BuildValue)(const char *, ...);
  void *(*PyObject_CallMethod)(void *, const char *, const char *, ...);
  void *(*PyType_GetSlot)(void *, int), **PyExc_ImportError, *PyLong_Type;
  unsigned long (*PyType_GetFlags)(void *), (*PyLong_AsUnsignedLongMask)(void *);
  void (*Py_DecRef)(void *), (*PyErr_Clear)(void);
} python;
static void (*at_exit)(void);

static void *call_at_exit(void *self, void *unused) {
  (void)self, (void)unused;
  at_exit();
  return python.Py_BuildValue("");
}

/* The interpreter calls this on its main thread, between two instructions. Any exception other than
   a failed import comes from one of the program's signal handlers, and so is passed on. */
static int register_at_exit(void *unused) {
  static struct {
    const char *name;
    void *function;
    int flags;
    const char *documentation;
  } method = {"urtrace_find_owned", call_at_exit, TAKES_NO_ARGUMENTS, NULL};
  (void)unused;
  void *module = python.PyImport_ImportModule("atexit");
  void *result = module ? python.PyObject_CallMethod(module, "register", "N",
                                                     python.PyCFunction_NewEx(&method, NULL, NULL))
                        : NULL;
  python.Py_DecRef(module), python.Py_DecRef(result);
  if (!result && !python.PyErr_ExceptionMatches(*python.PyExc_ImportError))
    return -1;
  python.PyErr_Clear();
  return 0;
}

#define FIND(name) (python.name = dlsym(RTLD_DEFAULT, #name))

void python_call_at_exit(void (*function)(void)) {
  if (python_is_known() && FIND(Py_IsInitialized) && FIND(PyGILState_Check) &&
      FIND(PyObject_IS_GC) && FIND(Py_AddPendingCall) && FIND(PyErr_ExceptionMatches) &&
      FIND(PyImport_GetModuleDict) && FIND(PyImport_ImportModule) && FIND(PyCFunction_NewEx) &&
      FIND(Py_BuildValue) && FIND(PyObject_CallMethod) && FIND(PyType_GetSlot) &&
      FIND(PyExc_ImportError) && FIND(PyLong_Type) && FIND(PyType_GetFlags) &&
      FIND(PyLong_AsUnsignedLongMask) && FIND(Py_DecRef) && FIND(PyErr_Clear))
    at_exit = function;
  dlerror();
  if (at_exit && python.Py_IsInitialized())
    python.Py_AddPendingCall(register_at_exit, NULL);
}

bool python_is_at_hand(void) {
  return at_exit && python.Py_IsInitialized() && python.PyGILState_Check();
}

struct traversal {
  struct python_visitor visitor;
  struct span interpreter;
  struct address_set seen;
  struct object **waiting;
  size_t count, room;
  bool has_failed;
};

static bool is_of_ctypes(struct type_object *type) {
  while (type && strcmp(type->name, "_ctypes._CData") != 0)
    type = python.PyType_GetSlot(type, BASE_SLOT);
  return type;
}

static int note(struct object *object, struct traversal *traversal) {
  if (python.PyType_GetFlags(object->type) & IS_INTEGER)
    traversal->visitor.number(traversal->visitor.argument,
                              python.PyLong_AsUnsignedLongMask(object));
  else if (!address_set_add(&traversal->seen, (uintptr_t)object))
    traversal->has_failed |= traversal->seen.has_failed;
  else if (make_room(&traversal->waiting, traversal->count, &traversal->room, sizeof object))
    traversal->waiting[traversal->count++] = object;
  else
    traversal->has_failed = true;
  return traversal->has_failed;
}

/* The interpreter's own kinds of object hold nothing but other objects. */
static void visit(struct object *object, struct traversal *traversal) {
  struct python_visitor visitor = traversal->visitor;
  struct type_object *type = object->type;
  const struct ctypes_object *value = (const void *)object;
  int (*traverse)(void *, void *, void *) = python.PyType_GetSlot(type, TRAVERSE_SLOT);
  if (traverse && python.PyObject_IS_GC(object))
    traverse(object, note, traversal);
  if (traversal->interpreter.start <= (uintptr_t)type &&
      (uintptr_t)type < traversal->interpreter.end)
    return;
  if (is_of_ctypes(type))
    visitor.bytes(visitor.argument, (uintptr_t)value->data, value->size);
  else
    visitor.bytes(visitor.argument, (uintptr_t)(object + 1), type->object_size - sizeof *object);
}

bool python_visit_objects(struct python_visitor visitor) {
  struct traversal traversal = {visitor,
                                .interpreter = modules_span_at((uintptr_t)python.PyLong_Type)};
  note(python.PyImport_GetModuleDict(), &traversal);
  while (traversal.count && !traversal.has_failed)
    visit(traversal.waiting[--traversal.count], &traversal);
  address_set_free(&traversal.seen);
  if (traversal.waiting)
    munmap(traversal.waiting, traversal.room * sizeof *traversal.waiting);
  return !traversal.has_failed;
}
