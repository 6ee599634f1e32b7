/* Programs of the played device: their source, their SPIR-V and the options of their builds. */
#include "opencl.h"

#include <stdio.h>

/* ---- Source, which must not see the macros of what the GPU lacks ---- */

static const char line_one[] = "#line 1\n", byte_order_mark[] = "\xef\xbb\xbf";

/* A byte order mark is allowed only at the very start, so it is left out. */
static cl_program from_source(cl_context context, cl_uint count, const char **strings,
                              const size_t *lengths, cl_int *error) {
  enum { ADDED = 2, MARK = sizeof byte_order_mark - 1 };
  playing_device();
  if (!count || !strings || !strings[0] || !played->prelude.size)
    return below_played.clCreateProgramWithSource(context, count, strings, lengths, error);
  const char **all = calloc(ADDED + (size_t)count, sizeof *all);
  size_t *sizes = calloc(ADDED + (size_t)count, sizeof *sizes);
  cl_program program = NULL;
  give_code(error, CL_OUT_OF_HOST_MEMORY);
  if (all && sizes) {
    all[0] = played_at(played->prelude), all[1] = line_one;
    memcpy(all + ADDED, strings, count * sizeof *all);
    if (lengths)
      memcpy(sizes + ADDED, lengths, count * sizeof *sizes);
    if ((!sizes[ADDED] || sizes[ADDED] > MARK) && strncmp(strings[0], byte_order_mark, MARK) == 0)
      all[ADDED] += MARK, sizes[ADDED] -= sizes[ADDED] ? MARK : 0;
    program = below_played.clCreateProgramWithSource(context, ADDED + count, all, sizes, error);
  }
  free(all), free(sizes);
  return program;
}

static size_t source_size(cl_program program) {
  size_t size = 0;
  below_played.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
  return size;
}

/* The program gets back its own source, without the prelude. */
static cl_int program_info(cl_program program, cl_program_info query, size_t room, void *answer,
                           size_t *size_answer) {
  size_t size = query == CL_PROGRAM_SOURCE && played ? source_size(program) : 0;
  size_t added = size ? played->prelude.size + strlen(line_one) : 0;
  char *text = size > added && played->prelude.size ? malloc(size) : NULL;
  bool has_prelude = text && !below_played.clGetProgramInfo(program, query, size, text, NULL) &&
                     memcmp(text, played_at(played->prelude), played->prelude.size) == 0;
  cl_int error =
      has_prelude
          ? give_answer((struct bytes){text + added, size - added}, room, answer, size_answer)
          : below_played.clGetProgramInfo(program, query, room, answer, size_answer);
  free(text);
  return error;
}

/* ---- SPIR-V, whose kernels get the played size of sub-group ---- */

enum { ALWAYS_SAFE_SIZE = 16 }; /* urtrace/kernels/source/sub_groups.py says why */
enum { MAGIC = 0x07230203, VERSION_1_1 = 0x10100, HEADER_WORDS = 5 };
enum { OP_ENTRY_POINT = 15, OP_EXECUTION_MODE = 16, OP_CAPABILITY = 17, OP_DECORATE = 71 };
enum { MODE_SUBGROUP_SIZE = 35, MODE_NAMED_SUBGROUP_SIZE = 6446, SUBGROUP_DISPATCH = 58 };

static uint32_t opcode_of(const uint32_t *instruction) { return *instruction & 0xffff; }
static uint32_t length_of(const uint32_t *instruction) { return *instruction >> 16; }

/* Passes over the instructions that have this opcode, or else over those that do not. */
static const uint32_t *skip(const uint32_t *at, const uint32_t *end, uint32_t opcode, bool is_it) {
  while (at < end && length_of(at) && length_of(at) <= end - at &&
         (opcode_of(at) == opcode) == is_it)
    at += length_of(at);
  return at;
}

static bool requires_size(const uint32_t *modes, const uint32_t *end, uint32_t kernel) {
  for (const uint32_t *at = modes; at < end; at += length_of(at))
    if (length_of(at) >= 3 && at[1] == kernel &&
        (at[2] == MODE_SUBGROUP_SIZE || at[2] == MODE_NAMED_SUBGROUP_SIZE))
      return true;
  return false;
}

/* Whether it has a group function, a sub-group's id or size, or a function of another module that
   is not one of SYCL's own. */
static bool may_use_sub_groups(const uint32_t *at, const uint32_t *end) {
  enum { GROUPS = 18, NON_UNIFORM = 61, LAST_NON_UNIFORM = 68, SHUFFLES = 5568, BLOCKS = 5570 };
  enum { BUILT_IN = 11, SUBGROUP_SIZE = 36, LANE_ID = 41, LINKAGE = 41, IMPORT = 1 };
  for (uint32_t length; at < end && (length = length_of(at)) && length <= end - at; at += length) {
    uint32_t last = at[length - 1],
             decoration = opcode_of(at) == OP_DECORATE && length > 3 ? at[2] : 0;
    if (opcode_of(at) == OP_CAPABILITY && (last == GROUPS || (last >= SHUFFLES && last <= BLOCKS) ||
                                           (last >= NON_UNIFORM && last <= LAST_NON_UNIFORM)))
      return true;
    if (decoration == BUILT_IN && last >= SUBGROUP_SIZE && last <= LANE_ID)
      return true;
    if (decoration == LINKAGE && last == IMPORT &&
        !memmem(at + 3, (length - 4) * sizeof *at, "__", 2))
      return true;
  }
  return false;
}

/* Writes the module with one more execution mode for each kernel, and returns its end. */
static uint32_t *with_sub_group_size(const uint32_t *words, const uint32_t *end, uint32_t *out) {
  const uint32_t *first = words + HEADER_WORDS, *kernels = skip(first, end, OP_ENTRY_POINT, false);
  const uint32_t *modes = skip(kernels, end, OP_ENTRY_POINT, true);
  const uint32_t *modes_end = skip(modes, end, OP_EXECUTION_MODE, true);
  uint32_t *header = out;
  out = mempcpy(out, words, HEADER_WORDS * sizeof *out);
  header[1] = larger(header[1], VERSION_1_1);
  *out++ = 2 << 16 | OP_CAPABILITY, *out++ = SUBGROUP_DISPATCH;
  out = mempcpy(out, first, (size_t)(modes - first) * sizeof *out);
  for (const uint32_t *at = kernels; at < modes; at += length_of(at))
    if (length_of(at) >= 4 && !requires_size(modes, modes_end, at[2])) {
      *out++ = 4 << 16 | OP_EXECUTION_MODE, *out++ = at[2];
      *out++ = MODE_SUBGROUP_SIZE, *out++ = played->sub_group_size;
    }
  return mempcpy(out, modes, (size_t)(end - modes) * sizeof *out);
}

static bool is_played_in(cl_context context) {
  cl_device_id devices[MAX_DEVICES] = {0};
  below_played.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL);
  return devices[0] == playing_device() && !devices[1];
}

static cl_program from_il(cl_context context, const void *code, size_t size, cl_int *error) {
  size_t count = size / sizeof(uint32_t);
  bool is_played = code && count > HEADER_WORDS && is_played_in(context);
  /* The code may not be aligned, so it is copied first. The new module is at most twice as long. */
  uint32_t *words = is_played ? malloc((3 * count + 2) * sizeof *words) : NULL;
  if (words && *(uint32_t *)memcpy(words, code, count * sizeof *words) == MAGIC &&
      (played->sub_group_size <= ALWAYS_SAFE_SIZE ||
       may_use_sub_groups(words + HEADER_WORDS, words + count))) {
    code = words + count;
    size = (size_t)((char *)with_sub_group_size(words, code, words + count) - (char *)code);
  }
  cl_program program = below_played.clCreateProgramWithIL(context, code, size, error);
  free(words);
  return program;
}

/* ---- Builds ---- */

/* The CPU's driver refuses the options of GPUs' compilers. They only tune the code. Returns new
   options, which the caller frees, or null to keep the given ones. */
static char *options_for(const char *given) {
  char *options = given ? strdup(given) : NULL;
  for (char *word = options; word && *(word += strspn(word, " "));) {
    size_t length = strcspn(word, " ");
    if (STARTS_WITH_ANY(word, {"-ze-", "-cl-intel-", "-cl-nv-", "-igc_opts"}))
      memset(word, ' ', length);
    word += length;
  }
  return options;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *given, void (*notify)(cl_program, void *), void *data) {
  char *options = options_for(given);
  cl_int error =
      below_played.clBuildProgram(program, count, devices, options ?: given, notify, data);
  free(options);
  return error;
}

static cl_int compile_program(cl_program program, cl_uint count, const cl_device_id *devices,
                              const char *given, cl_uint header_count, const cl_program *headers,
                              const char **names, void (*notify)(cl_program, void *), void *data) {
  char *options = options_for(given);
  cl_int error = below_played.clCompileProgram(program, count, devices, options ?: given,
                                               header_count, headers, names, notify, data);
  free(options);
  return error;
}

static cl_program link_program(cl_context context, cl_uint count, const cl_device_id *devices,
                               const char *given, cl_uint input_count, const cl_program *inputs,
                               void (*notify)(cl_program, void *), void *data, cl_int *error) {
  char *options = options_for(given);
  cl_program program = below_played.clLinkProgram(context, count, devices, options ?: given,
                                                  input_count, inputs, notify, data, error);
  free(options);
  return program;
}

void play_programs(cl_icd_dispatch *table) {
  if (table->clCreateProgramWithIL)
    table->clCreateProgramWithIL = from_il;
  if (plays_gpu()) {
    table->clCreateProgramWithSource = from_source;
    table->clGetProgramInfo = program_info;
    table->clBuildProgram = build_program;
    table->clCompileProgram = compile_program;
    table->clLinkProgram = link_program;
  }
}
