/* The budget of the default profile's costly checks. Each place in the program gets them at first,
   and then ever more rarely. Only calls are counted, so that each run checks the same ones. */
#include "track.h"

enum { PLACES = 1 << 16, MAX_COLLISIONS = 16 };
enum { SUITE_SAMPLES = 1 << 17 }; /* after so many, a new test no longer starts afresh */

/* The table takes no lock. Threads that call from one place at once may each get a sample. */
static struct place {
  _Atomic uint64_t key, calls, last_sample, test;
  _Atomic bool is_costly;
} places[PLACES];
static _Atomic uint64_t test, samples;

static void begin_test(void) { test += samples < SUITE_SAMPLES; }
ON(test_changed, begin_test);

/* In a full table, a new place shares the budget of an old one. */
static struct place *find(const struct call *call, const char *subject) {
  uint64_t key = hash_with_text(call->stack + 1ull, subject);
  struct place *place = NULL;
  for (uint64_t at = key * 0x9e3779b97f4a7c15 >> 32, end = at + MAX_COLLISIONS; at < end; at++) {
    uint64_t found = (place = &places[at % PLACES])->key;
    if (found == key || (!found && atomic_compare_exchange_strong(&place->key, &found, key)))
      break;
  }
  return place;
}

uint64_t budget_take(const struct call *call, const char *subject, uint64_t at_first,
                     uint64_t spacing) {
  if (!settings.sample)
    return 1;
  struct place *place = find(call, subject);
  if (place->is_costly)
    at_first = 1, spacing = COSTLY_SPACING;
  if (place->test != test) {
    place->test = test;
    place->calls = 0;
  }
  uint64_t number = ++place->calls;
  if (number > at_first && number < place->last_sample * spacing)
    return 0;
  samples++;
  return place->last_sample = number;
}

void budget_note_costly(const struct call *call) { find(call, "")->is_costly = true; }
