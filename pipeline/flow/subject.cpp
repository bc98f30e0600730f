#include "pipeline/flow/subject.h"

#include <array>

#include "formats/record.h"

namespace lagline {

uint64_t Subject::id_of(Kind kind, std::string_view name, std::string_view report) {
  const std::hash<std::string_view> hash;
  return (hash(name) + 3 * hash(report)) << 3 | (static_cast<uint64_t>(kind) + 1);
}

std::string_view Subject::parameter_of(Kind kind) {
  constexpr std::array<std::string_view, 5> kParameters{"source", "sender", "output", "report", "group"};
  return kParameters[static_cast<size_t>(kind)];
}

Value Subject::address(Arena& arena) const {
  Record fields(arena, {});
  if (kind == Kind::Report || kind == Kind::Group) fields.set_text(parameter_of(Kind::Report), report);
  if (kind != Kind::Report) fields.set_text(parameter_of(kind), name);
  return fields.object();
}

}  // namespace lagline
