#include "formats/record.h"

#include <algorithm>

#include "formats/trail.h"

namespace lagline {

void Record::set(std::string_view key, Value value) {
  for (Field& field : fields()) {
    if (field.has_key(key)) {
      field.value = value;
      return;
    }
  }
  append(key, value);
}

void Record::remove(std::string_view key) {
  const Field* end = std::remove_if(fields_, fields_ + size_, [&](const Field& field) { return field.has_key(key); });
  size_ = static_cast<uint32_t>(end - fields_);
}

Record Record::clone(Arena& arena) const {
  Record copy(arena, time, object().clone(arena));
  if (metadata != nullptr) copy.set_metadata(metadata->clone(arena));
  if (trail != nullptr) copy.trail = trail->copy_to(arena);
  copy.time_is_estimated = time_is_estimated;
  return copy;
}

void Record::move_to_new_room(std::span<const Field> fields) {
  size_ = static_cast<uint32_t>(fields.size());
  capacity_ = size_ + std::max(size_ / 4, size_ == 0 ? 8U : 2U);
  fields_ = arena_->allocate<Field>(capacity_);
  std::uninitialized_copy(fields.begin(), fields.end(), fields_);
}

}  // namespace lagline
