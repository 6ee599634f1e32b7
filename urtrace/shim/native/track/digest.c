/* The digest of an upload's source, by which the checker finds repeated uploads. The hash's key
   never leaves the process, so that a trace tells nothing of the bytes. */
#include "track.h"

#include <sys/random.h>

enum { LANES = 4 };

static uint64_t mix(uint64_t a, uint64_t b) {
  __uint128_t product = (__uint128_t)a * b;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t keys[LANES + 1];

static void make_keys(void) {
  if (getrandom(keys, sizeof keys, GRND_NONBLOCK) != sizeof keys)
    keys[LANES] = 0;
}

static uint64_t digest_of(const char *bytes, size_t size) {
  uint64_t lanes[LANES], digest = size;
  memcpy(lanes, keys, sizeof lanes);
  for (size_t at = 0; at < size; at += 2 * sizeof lanes) {
    uint64_t words[2 * LANES] = {0};
    copy_unchecked(words, bytes + at, smaller(size - at, sizeof words));
    for (size_t i = 0; i < LANES; i++)
      lanes[i] = mix(words[i] ^ lanes[i], words[LANES + i] ^ keys[LANES]);
  }
  for (size_t i = 0; i < LANES; i++)
    digest = mix(digest ^ lanes[i], keys[LANES]);
  return digest;
}

void digest_source(const struct call *call, const void *source, size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!settings.measure || !log_is_checked() || !size || allocations_is_device(source))
    return;
  uint64_t began = clock_now();
  pthread_once(&once, make_keys);
  if (!keys[LANES] || !readable(source, size))
    return;
  uint64_t digest = digest_of(source, size);
  this_thread.overhead += clock_now() - began;
  LOG(digested, .thread = call->thread, .digest = digest);
}
