/* The objects that a Python program's modules still lead to. */
#pragma once

#include "record/record.h"

/* Asks the interpreter, if there is one, to call this before it takes its modules apart. */
void python_call_at_exit(void (*)(void));
/* Whether there are objects, and this thread may look at them. */
bool python_is_at_hand(void);

struct python_visitor {
  void (*number)(void *argument, uintptr_t value);
  void (*bytes)(void *argument, uintptr_t start, size_t size); /* of an extension's object */
  void *argument;
};
/* It runs no Python code, and changes no object. False if it ran out of memory. */
bool python_visit_objects(struct python_visitor);
