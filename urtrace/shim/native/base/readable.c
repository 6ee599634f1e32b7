/* Whether the shim may follow one of the program's pointers. */
#include "base.h"

/* Another thread may unprotect a page meanwhile, so Linux is asked about it twice. */
bool readable(const void *address, size_t size) {
  if (size == 0 || on_stack(address, size))
    return true;
  uintptr_t start = (uintptr_t)address, end = start + size;
  for (uintptr_t page = page_start(start); page < end; page += SMALLEST_PAGE)
    if (!page_readable(page) && !ASK_ANY(page_is_protected, page) && !page_readable(page))
      return false;
  return start < end;
}

bool readable_text(const char *text) {
  for (size_t rest; readable(text, rest = SMALLEST_PAGE - (uintptr_t)text % SMALLEST_PAGE);
       text += rest)
    if (memchr(text, 0, rest))
      return true;
  return false;
}
