#include "pipeline/buffer/record_id.h"

#include <fmt/core.h>

#include <random>

namespace lagline {

std::string RecordId::to_string() const { return fmt::format("{:016x}{:016x}", origin, serial); }

RecordIdSequence::RecordIdSequence() {
  std::random_device device;
  origin_ = std::uniform_int_distribution<uint64_t>()(device);
}

std::vector<RecordId> RecordIdSequence::next(size_t count) {
  std::vector<RecordId> ids(count);
  uint64_t serial = next_serial_.fetch_add(count);
  for (RecordId& id : ids) id = {origin_, serial++};
  return ids;
}

}  // namespace lagline
