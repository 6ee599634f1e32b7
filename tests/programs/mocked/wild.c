/* Calls every function, as EVERY_CALL lists them, with seeded nonsense. The adapter looks at
   none of it, so the program survives. Prints how many calls it made. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ur_api.h>

enum { PAGE = 4096, ROUNDS = 40 };

void *receiver;
int slot_reached;
static int result, calls;
static uintptr_t words[16];

static int ignore(void) { return result; }

static uintptr_t wild(void) { return words[rand() % (sizeof words / sizeof *words)]; }

/* Structs that are passed by value come from the stack as well, so there are words to spare. */
#define FOUR wild(), wild(), wild(), wild()
#define CALL(name) calls++, ((int (*)())name)(FOUR, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR)

/* A readable page between two that are not. */
static char *island(void) {
  char *pages = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
  return pages + PAGE;
}

int main(void) {
  static struct {
    uint32_t stype;
    void *next;
    uintptr_t rest[32];
  } known = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &known}, unknown = {0x7ead, &unknown};
  char *text = memset(island(), 'x', PAGE);
  uintptr_t *nested = (uintptr_t *)island();
  uintptr_t chosen[] = {
      0, 1, 2, 3, 8, UINT32_MAX, UINTPTR_MAX, UINTPTR_MAX / 2,
      (uintptr_t)text, (uintptr_t)text + PAGE - 3, (uintptr_t)text + PAGE,
      (uintptr_t)&known, (uintptr_t)&unknown, (uintptr_t)nested, (uintptr_t)nested + 8, 0,
  };
  memcpy(words, chosen, sizeof words);
  receiver = ignore;
  urLoaderInit(0, NULL);
  for (int round = 0; round < ROUNDS; round++) {
    result = round % 4 == 3 ? UR_RESULT_ERROR_INVALID_VALUE : UR_RESULT_SUCCESS;
    for (size_t i = 0; i < PAGE / sizeof *nested; i++)
      nested[i] = wild();
    EVERY_CALL
  }
  printf("%d\n", calls);
}
