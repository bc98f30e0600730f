#include "pipeline/ruby/runtime/step_budget.h"

#include "formats/error.h"

namespace lagline::ruby {
namespace {

constexpr size_t kBytesForMember = 4;
// Room to wrap whatever a record holds.
constexpr int kDeepestValue = 2 * kMaxNesting;

void add_size(const Value& value, int depth, size_t& bytes) {
  bytes += kBytesForMember + (value.is_text() ? value.as_text().size() : 0);
  if (bytes > kMaxBytes) fail("the array or hash would hold more than {} MiB", kMaxBytes >> 20);
  if (!value.is_array() && !value.is_object()) return;
  if (depth == kDeepestValue) fail("arrays and hashes would nest more than {} deep", kDeepestValue);
  if (value.is_array()) {
    StepBudget::spend(value.items().size());
    for (const Value& item : value.items()) add_size(item, depth + 1, bytes);
    return;
  }
  StepBudget::spend(value.fields().size());
  for (const Field& field : value.fields()) add_size(field.value, depth + 1, bytes += field.key.size());
}

}  // namespace

void StepBudget::give_up() { fail("the code takes too many steps for one record"); }

void check_string_size(size_t bytes) {
  if (bytes > kMaxBytes) fail("the string would be longer than {} MiB", kMaxBytes >> 20);
  StepBudget::check_room_for(bytes);
}

void check_container(const Value& container) {
  size_t bytes = 0;
  add_size(container, 0, bytes);
}

}  // namespace lagline::ruby
