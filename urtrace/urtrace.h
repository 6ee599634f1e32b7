/* Tells urtrace which pieces an allocator has cut from its blocks of USM or SVM.

     URTRACE_PIECE_ALLOC(pointer, bytes);   as the allocator hands a piece out
     URTRACE_PIECE_FREE(pointer);           as it takes one back

   Both do nothing without urtrace, and nothing needs to be linked but -ldl before glibc 2.34.
   They are compiled away with URTRACE_DISABLE, and on any system but Linux. Copy this file into
   your project. */
#ifndef URTRACE_H
#define URTRACE_H

#if defined(__linux__) && !defined(URTRACE_DISABLE)

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Never loads urtrace's library. That may be loaded later, so a failed search is repeated. */
static __inline__ void *urtrace_find_(const char *name, void **found) {
  static int is_absent;
  void *function = __atomic_load_n(found, __ATOMIC_RELAXED), *library;
  if (function || __atomic_load_n(&is_absent, __ATOMIC_RELAXED))
    return function;
  if (!getenv("UR_ADAPTERS_FORCE_LOAD") && !getenv("OPENCL_LAYERS"))
    __atomic_store_n(&is_absent, 1, __ATOMIC_RELAXED);
  else if ((library = dlopen("liburtrace.so", RTLD_LAZY | RTLD_NOLOAD)))
    __atomic_store_n(found, function = dlsym(library, name), __ATOMIC_RELAXED);
  return function;
}

#define URTRACE_CALL_(name, parameters, arguments)                                                 \
  do {                                                                                             \
    static void *urtrace_found_;                                                                   \
    void *urtrace_address_ = urtrace_find_(name, &urtrace_found_);                                 \
    void(*urtrace_function_) parameters;                                                           \
    memcpy(&urtrace_function_, &urtrace_address_, sizeof urtrace_address_);                        \
    if (urtrace_function_)                                                                         \
      urtrace_function_ arguments;                                                                 \
  } while (0)

#define URTRACE_PIECE_ALLOC(pointer, bytes)                                                        \
  URTRACE_CALL_("urtracePieceAlloc", (const void *, size_t), (pointer, bytes))
#define URTRACE_PIECE_FREE(pointer) URTRACE_CALL_("urtracePieceFree", (const void *), (pointer))

#else

#define URTRACE_PIECE_ALLOC(pointer, bytes) ((void)sizeof(pointer), (void)sizeof(bytes))
#define URTRACE_PIECE_FREE(pointer) ((void)sizeof(pointer))

#endif
#endif
