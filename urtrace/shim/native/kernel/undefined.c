/* Operations whose result is not defined for some operands. Such a result is tainted as an
   unwritten value is, and the taint has the details that a finding needs. */
#include "probes.h"

enum { TO_NEAREST_EVEN, TOWARD_ZERO, UPWARD, DOWNWARD }; /* as in SPIR-V */
enum { FACTOR_BITS = 24 };

/* Whether the value rounds to an integer from `low`, which is even, to `high`, which is odd. A long
   double holds each of the bounds exactly. */
static bool fits(long double value, long double low, long double high, uint64_t rounding) {
  switch (rounding) {
  case TO_NEAREST_EVEN:
    return value - low >= -0.5L && value - high < 0.5L;
  case UPWARD:
    return value > low - 1 && value <= high;
  case DOWNWARD:
    return value >= low && value < high + 1;
  default:
    return value > low - 1 && value < high + 1;
  }
}

/* The details are the upper half of the value as a double, the integer's size and its sign. */
uint64_t probe_convert(struct item *item, uint64_t site, uint64_t bits, uint64_t size,
                       uint64_t is_signed, uint64_t rounding) {
  (void)item;
  union {
    uint64_t bits;
    float narrow;
    double wide;
  } value = {bits};
  if (size_of(site) < sizeof value.wide)
    value.wide = value.narrow;
  uint64_t high = UINT64_MAX >> (64 - 8 * size + is_signed);
  if (fits(value.wide, is_signed ? -1.0L - high : 0, high, rounding))
    return 0;
  uint64_t details = value.bits >> 32 << 4 | (size - 1) << 1 | is_signed;
  return TAINT_RESULT | details << TAINT_DETAILS_SHIFT |
         TAINT_CAUSE_CONVERSION << TAINT_CAUSE_SHIFT | line_of(site);
}

void probe_factor(struct item *item, uint64_t site, uint64_t bits, uint64_t is_signed,
                  uint64_t taint) {
  bool is_wide = (uint32_t)(bits + (is_signed << (FACTOR_BITS - 1))) >> FACTOR_BITS;
  if (is_wide && !is_taint(taint) && item->group->checks & DEEP_CHECK_UNWRITTEN)
    fault_report_with(item->group, FAULT_WIDE_FACTOR, NULL, (struct access){item->number, site, 0},
                      NULL, DETAILS(bits, is_signed));
}

static void report(struct item *item, uint64_t site, uint64_t taint, enum fault_kind fault,
                   struct numbers details) {
  fault_report_with(item->group, fault, NULL, (struct access){item->number, line_of(taint), 0},
                    &(struct access){item->number, site, 0}, details);
}

void undefined_use(struct item *item, uint64_t site, uint64_t taint) {
  uint64_t details = (taint - TAINT_RESULT) >> TAINT_DETAILS_SHIFT; /* 0 if it has been in memory */
  const struct numbers none = {0};
  uint64_t sign = 1 << (LANE_BITS - 1), lane = (details % (2 * sign) ^ sign) - sign;
  switch (cause_of(taint)) {
  case TAINT_CAUSE_CONVERSION:
    return report(item, site, taint, FAULT_CONVERSION,
                  details ? DETAILS(details >> 4 << 32, (details >> 1 & 7) + 1, details & 1)
                          : none);
  case TAINT_CAUSE_LANE:
    /* In a search for a maximum each lane compares what it has got, and only some results count. */
    if (!(site & SITE_CHOOSES))
      report(item, site, taint, FAULT_MISSING_LANE,
             details ? DETAILS(lane, details >> LANE_BITS) : none);
    return;
  default:
    return report(item, site, taint, FAULT_DIVISION_BY_ZERO, none);
  }
}
