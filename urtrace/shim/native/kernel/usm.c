/* What the probes check of USM and SVM, beyond their bounds. */
#include "probes.h"

/* Only the checker knows what the kernel was told it may use. */
void usm_note_use(struct group *group, struct space *space, struct access access) {
  if (space->kind == SPACE_USM && !space->is_used && !atomic_exchange(&space->is_used, true))
    fault_report(group, FAULT_FIRST_USE, space, access, NULL);
}
