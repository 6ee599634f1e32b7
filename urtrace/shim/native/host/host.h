/* The checks of the host's own accesses, as the wrappers see them. All do nothing unless those
   checks are on. protection.h says how they work. */
#pragma once

#include "track/track.h"

/* Call it once the log is open, before the runtime starts any thread. */
void protection_start(void);

/* ---- ranges.c ---- */

/* The program may have learnt that commands have ended, so this asks what to unprotect. */
void ranges_update(void);
void ranges_update_if(bool has_learnt);

/* ---- usm.c ---- */

/* SVM that the host may touch only through a mapping gains or loses one. */
void usm_count_mapping(const void *address, int change);
/* A buffer may take this memory for its own, and the host may then use it through that buffer. */
void usm_lend(bool is_lent, const void *address);

/* ---- synchronize.c ---- */

struct synchronization {
  bool is_begun, is_sampled;
  uint64_t patience; /* 0 if the command is not to be waited for */
  void *own_event;   /* where the program wants none */
};

/* Returns where the command's event is to go, which is `event` unless that is null. */
void *synchronize_begin(const struct call *, struct synchronization *, const struct submission *,
                        void *event);
void synchronize_end(const struct call *, const struct synchronization *, const struct submission *,
                     void *event);

/* ---- slow_device.c ---- */

/* Stops (+1) or restarts (-1) the slow device's clock, around a submission or a build. */
void slow_device_pause(int change);
void slow_device_import(const void *event);
void slow_device_add_marker(const struct call *, const struct submission *, void *output);
void slow_device_before_wait(const struct call *, size_t count, const void *handles);
/* These may change the answer to "running". True if the program learns of a completion. */
bool slow_device_poll_event(const struct call *, bool is_over, const void *event, int *status);
bool slow_device_poll_queue(const struct call *, bool is_over, const void *queue, bool *is_empty);
