/* A vector instruction with a mask hits a watchpoint even on bytes that its mask leaves out.
   The signal comes after the instruction, so each possible start of that is decoded. */
#include "protection.h"

enum { EVEX = 0x62, VEX = 0xc4, LONGEST = 12 };

/* The length of an operand in memory, from its ModRM byte on. It is 0 for a register. */
static size_t operand_length(const uint8_t *code) {
  unsigned mode = code[0] >> 6, has_index = (code[0] & 7) == 4, base = code[has_index] & 7;
  size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
  return mode == 3 ? 0 : 1 + has_index + displacement;
}

/* AVX-512 names a mask in its prefix, and may end in a constant of one byte. */
static bool is_masked_evex(const uint8_t *code, size_t length) {
  size_t operand = operand_length(code + 5);
  return code[0] == EVEX && code[3] & 7 && operand &&
         (length == 5 + operand || length == 6 + operand);
}

/* AVX has vmaskmov and vpmaskmov. */
static bool is_masked_vex(const uint8_t *code, size_t length) {
  bool is_masked_move = (code[3] & ~3) == 0x2c || (code[3] & ~2) == 0x8c;
  return code[0] == VEX && (code[1] & 31) == 2 && is_masked_move &&
         length == 4 + operand_length(code + 4);
}

bool instruction_may_be_masked(uintptr_t end) {
  uint8_t code[2 * LONGEST] = {0};
  if (!copy_quietly(code, (const void *)(end - LONGEST), LONGEST))
    return true;
  for (size_t length = 1; length <= LONGEST; length++)
    if (is_masked_evex(code + LONGEST - length, length) ||
        is_masked_vex(code + LONGEST - length, length))
      return true;
  return false;
}
