/* Puts the interceptors in place. The shim is loaded too late to come before the C library. So it
   patches each function's symbol, for later lookups, and each relocation made so far. */
#include "protection.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

extern struct interceptor __start_interceptors[], __stop_interceptors[];
extern const char __start_interceptor_code[], __stop_interceptor_code[], __ehdr_start[], etext[];

static bool is_interceptor(uintptr_t code) {
  return (uintptr_t)__start_interceptor_code <= code && code < (uintptr_t)__stop_interceptor_code;
}
ON(code_is_interceptor, is_interceptor);

bool is_shim_code(const void *code) {
  return __ehdr_start <= (const char *)code && (const char *)code < etext;
}

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *module, Elf64_Word type,
                                    const void *at) {
  for (const Elf64_Phdr *each = module->dlpi_phdr; each < module->dlpi_phdr + module->dlpi_phnum;
       each++)
    if (each->p_type == type &&
        (!at || (uintptr_t)at - module->dlpi_addr - each->p_vaddr < each->p_memsz))
      return each;
  return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *module, Elf64_Sxword tag) {
  const Elf64_Phdr *segment = segment_at(module, PT_DYNAMIC, NULL);
  const Elf64_Dyn *each = segment ? (const void *)(module->dlpi_addr + segment->p_vaddr) : NULL;
  for (; each && each->d_tag != DT_NULL; each++)
    if (each->d_tag == tag)
      return each->d_un.d_val;
  return 0;
}

/* The loader adds the module's address only where the section is writable. */
static void *dynamic_table(const struct dl_phdr_info *module, Elf64_Sxword tag) {
  uintptr_t address = dynamic_value(module, tag);
  return (void *)(address && address < module->dlpi_addr ? module->dlpi_addr + address : address);
}

static void overwrite(const struct dl_phdr_info *module, uintptr_t *word, uintptr_t value) {
  const Elf64_Phdr *segment = segment_at(module, PT_LOAD, word);
  void *page = (void *)page_start((uintptr_t)word);
  int access = PROT_READ | (segment && segment->p_flags & PF_X ? PROT_EXEC : 0);
  bool is_writable = page_writable(word);
  if (is_writable || mprotect(page, SMALLEST_PAGE, access | PROT_WRITE) == 0)
    STORE(*word, value);
  if (!is_writable)
    mprotect(page, SMALLEST_PAGE, access);
}

static uint32_t hash_of(const char *name) {
  uint32_t hash = 5381;
  while (*name)
    hash = hash * 33 + (uint8_t)*name++;
  return hash;
}

/* The first module that defines a function is the one that everybody links to. */
static void redirect_symbol(const struct dl_phdr_info *module, struct interceptor *interceptor) {
  const uint32_t *table = dynamic_table(module, DT_GNU_HASH);
  const char *names = dynamic_table(module, DT_STRTAB);
  Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
  if (!table || *interceptor->real)
    return;
  uint32_t bucket_count = table[0], first = table[1], filter_words = table[2];
  const uint32_t *buckets = table + 4 + 2 * filter_words, *chain = buckets + bucket_count - first;
  for (uint32_t at = buckets[hash_of(interceptor->name) % bucket_count]; at;
       at = chain[at] & 1 ? 0 : at + 1) {
    Elf64_Sym *symbol = &symbols[at];
    void *function = (void *)(module->dlpi_addr + symbol->st_value);
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
        strcmp(names + symbol->st_name, interceptor->name) ||
        (*interceptor->real && *interceptor->real != function))
      continue;
    *interceptor->real = function;
    overwrite(module, &symbol->st_value, (uintptr_t)interceptor->function - module->dlpi_addr);
  }
}

static int redirect_symbols(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  if (module->dlpi_addr != getauxval(AT_SYSINFO_EHDR))
    for (struct interceptor *each = __start_interceptors; each < __stop_interceptors; each++)
      redirect_symbol(module, each);
  return 0;
}

static void redirect_relocations_in(const struct dl_phdr_info *module, int table, int table_size) {
  const Elf64_Rela *relocations = dynamic_table(module, table);
  const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
  const char *names = dynamic_table(module, DT_STRTAB);
  for (size_t i = 0, count = dynamic_value(module, table_size) / sizeof *relocations; i < count;
       i++) {
    uintptr_t *word = (uintptr_t *)(module->dlpi_addr + relocations[i].r_offset);
    size_t symbol = ELF64_R_SYM(relocations[i].r_info);
    if (!symbol || ELF64_ST_TYPE(symbols[symbol].st_info) != STT_FUNC ||
        (uintptr_t)word % sizeof *word)
      continue;
    for (struct interceptor *each = __start_interceptors; each < __stop_interceptors; each++)
      if (*word && *word == (uintptr_t)*each->real &&
          !strcmp(names + symbols[symbol].st_name, each->name))
        overwrite(module, word, (uintptr_t)each->function);
  }
}

static int redirect_relocations(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  if (!segment_at(module, PT_LOAD, __ehdr_start)) {
    redirect_relocations_in(module, DT_JMPREL, DT_PLTRELSZ);
    redirect_relocations_in(module, DT_RELA, DT_RELASZ);
  }
  return 0;
}

void interceptors_install(void) {
  dl_iterate_phdr(redirect_symbols, NULL);
  dl_iterate_phdr(redirect_relocations, NULL);
}
