// Native binaries. Those of Intel's compiler hold their SPIR-V, and that is what runs here.
#pragma once

#include <elf.h>

#include <cstring>
#include <string>
#include <vector>

constexpr uint32_t SPIRV_MAGIC = 0x07230203, SPIRV_SECTION = 0xff000009;

template <class T> T read_at(const std::string &bytes, size_t at) {
  T value{};
  return bytes.copy(reinterpret_cast<char *>(&value), sizeof value, at), value;
}

template <class T> std::string bytes_of(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

// The SPIR-V in an ELF file, or in the last one of an archive. It is empty if there is none.
inline std::string spirv_in(const std::string &binary) {
  size_t start = binary[0] == ELFMAG0 ? 0 : binary.rfind(ELFMAG "\2\1");
  if (start == std::string::npos)
    return "";
  auto header = read_at<Elf64_Ehdr>(binary, start);
  for (size_t i = 0; i < header.e_shnum; i++) {
    auto section = read_at<Elf64_Shdr>(binary, start + header.e_shoff + i * header.e_shentsize);
    if (section.sh_type == SPIRV_SECTION)
      return binary.substr(start + section.sh_offset, section.sh_size);
  }
  return "";
}

inline std::string zebin_of(const std::string &spirv) {
  enum { INTEL_GRAPHICS = 205 };
  const char names[] = "\0.spv\0.strtab";
  Elf64_Ehdr header{{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    ET_REL,
                    INTEL_GRAPHICS,
                    EV_CURRENT};
  header.e_shoff = header.e_ehsize = sizeof header;
  header.e_shentsize = sizeof(Elf64_Shdr), header.e_shnum = 3, header.e_shstrndx = 2;
  size_t end = sizeof header + 3 * sizeof(Elf64_Shdr);
  Elf64_Shdr sections[3] = {{},
                            {1, SPIRV_SECTION, 0, 0, end, spirv.size()},
                            {6, SHT_STRTAB, 0, 0, end + spirv.size(), sizeof names}};
  return bytes_of(header) + bytes_of(sections) + spirv + bytes_of(names);
}

inline std::vector<std::string> entry_points_of(const std::string &spirv) {
  enum { FIRST_INSTRUCTION = 20, ENTRY_POINT = 15, NAME = 12 };
  std::vector<std::string> names;
  for (size_t at = FIRST_INSTRUCTION; at < spirv.size(); at += 4 * read_at<uint16_t>(spirv, at + 2))
    if (read_at<uint16_t>(spirv, at) == ENTRY_POINT)
      names.push_back(&spirv[at + NAME]);
  return names;
}
