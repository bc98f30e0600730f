#include "pipeline/engine/ordered_stage.h"

#include "formats/packed.h"
#include "formats/text.h"
#include "formats/trail.h"
#include "formats/units.h"

namespace lagline {
namespace {

constexpr size_t kLargestGroup = 4 << 20;
constexpr size_t kMaxHeldBytes = 32 << 20;

std::string journal_key(const std::string& key) { return std::string(OrderedStage::kKeyPrefix) + key; }

}  // namespace

void OrderedStage::restore(const std::string& key, std::string_view value, const ListFinder& find_list) {
  ByteReader names(key);
  names.text();
  const Router& list = find_list(names.text());
  const std::string_view filter_id = names.text();
  const std::string tag(names.text());
  const std::string_view file = names.text();
  ByteReader in(value);
  const Router::FilterPlace before{&list, std::max<uint64_t>(in.varint(), 1) - 1};
  const bool is_own = own_joiner_ && own_joiner_->reporter->id() == filter_id;
  const Router::FilterPlace at = is_own ? *own_joiner_ : list.find_holding_filter(tag, filter_id).value_or(before);
  Group& group = groups_.try_emplace(key, at, tag, file).first->second;
  group.state = in.text();
  const TrailReader trails(in, group.held.arena());
  while (!in.at_end()) {
    ByteReader record(group.held.arena().copy(in.text()));
    const Instant time = instant_from_nanos(record.fixed<int64_t>());
    const uint64_t reference = record.varint();
    trails.apply(reference, group.held.records.emplace_back(unpack_record(record, time, group.held.arena())));
  }
  group.copied = group.held.records.size();
  saved_bytes_ += group.saved_bytes = value.size();
  reporter_of(group).count_in(group.copied);
  set_waiting_since(group, TrailWriter(group.held.records).earliest_waiting(Instant::max()));
  start_timeout(group);
}

void OrderedStage::apply(const Router::FilterPlace& at, Batch& batch, Transaction& transaction) {
  using Place = HoldingFilter::Place;
  ByteWriter prefix;
  prefix.text(source_.id());
  prefix.text(at.list->name);
  prefix.text(at.reporter->id());
  prefix.text(batch.tag);
  prefix.text(file_);
  at.reporter->count_in(batch.records.size());
  const std::vector<Record> records = std::exchange(batch.records, {});
  batch.records.reserve(records.size());
  std::vector<Groups::iterator> changed;
  std::string key;
  Groups::iterator entry = groups_.end();
  size_t passed = 0;
  for (const Record& record : records) {
    key.clear();
    at.filter->append_group_key(record, key);
    if (entry == groups_.end() || std::string_view(entry->first).substr(prefix.size()) != key) {
      entry = groups_.try_emplace(prefix.str() + key, at, batch.tag, file_).first;
      if (!std::exchange(entry->second.is_changed, true)) changed.push_back(entry);
    }
    Group& group = entry->second;

    const Place place = at.filter->place_of(record, group.held.records, group.state);
    if (place == Place::Outside || place == Place::First) end_group(group, batch);
    (place == Place::Outside ? batch : group.held).records.push_back(record);
    if (place == Place::Outside) ++passed;
    if (place == Place::Last) end_group(group, batch);
    if (group.held.records.empty()) group.state.clear();
  }
  at.reporter->count_out(passed);
  for (const Groups::iterator each : changed) save(each, batch, transaction);
  at.reporter->tap_point().show(batch);
}

/// A group's records count as passed on, inside whatever they are joined into.
void OrderedStage::end_group(Group& group, Batch& batch) const {
  std::vector<Record>& records = group.held.records;
  if (records.empty()) return;
  for (size_t i = 0; i < group.copied; ++i) records[i] = records[i].clone(batch.arena());
  if (group.at.filter != nullptr) {
    group.at.filter->join(records, batch);
  } else {
    batch.records.insert(batch.records.end(), records.begin(), records.end());
  }
  reporter_of(group).count_out(records.size());
  records.clear();
  if (std::exchange(group.copied, 0) > 0) group.held.arena().clear();
}

void OrderedStage::save(Groups::iterator entry, Batch& batch, Transaction& transaction) {
  Group& group = entry->second;
  if (group.held.records.empty()) return forget(entry, transaction);
  ByteWriter value;
  value.varint(group.at.next);
  value.text(group.state);
  TrailWriter trails(group.held.records);
  trails.write_table(value);
  ByteWriter packed;
  for (const Record& record : group.held.records) {
    packed.clear();
    packed.fixed(epoch_nanos(record.time));
    packed.varint(trails.next_reference(record.trail, record.time_is_estimated));
    pack(packed, record);
    value.text(packed.view());
  }

  if (value.size() > kLargestGroup || saved_bytes_ - group.saved_bytes + value.size() > kMaxHeldBytes) {
    reporter_of(group).count_event("held_limit", 1, [&] {
      return fmt::format("a group with the tag {} is ended early: the limit is {} for one group and {} for a source",
                         printable(batch.tag), describe_size(kLargestGroup), describe_size(kMaxHeldBytes));
    });
    end_group(group, batch);
    return forget(entry, transaction);
  }
  for (; group.copied < group.held.records.size(); ++group.copied) {
    Record& record = group.held.records[group.copied];
    record = record.clone(group.held.arena());
  }
  saved_bytes_ += value.size() - std::exchange(group.saved_bytes, value.size());
  transaction.put(journal_key(entry->first), value.str());
  group.is_changed = false;
  set_waiting_since(group, trails.earliest_waiting(Instant::max()));
  start_timeout(group);
}

void OrderedStage::forget(Groups::iterator entry, Transaction& transaction) {
  if (entry->second.saved_bytes > 0) transaction.erase(journal_key(entry->first));
  saved_bytes_ -= entry->second.saved_bytes;
  set_waiting_since(entry->second, std::nullopt);
  groups_.erase(entry);
}

void OrderedStage::start_timeout(Group& group) {
  constexpr Duration kForever = std::chrono::years(100);
  const Duration timeout = group.at.filter != nullptr ? group.at.filter->timeout(group.held.records) : Duration::zero();
  group.deadline = now_() + std::min(timeout, kForever);
  next_deadline_ = std::min(next_deadline_, group.deadline);
}

void OrderedStage::set_waiting_since(Group& group, std::optional<Instant> since) {
  if (group.waiting_since) waiting_since_.erase(waiting_since_.find(*group.waiting_since));
  if (since) waiting_since_.insert(*since);
  group.waiting_since = since;
}

Duration OrderedStage::time_to_next_timeout() const {
  return groups_.empty() ? Duration::max() : std::max(next_deadline_ - now_(), Duration::zero());
}

std::vector<std::string> OrderedStage::timed_out(const std::function<bool(const Batch&)>& is_held_up) {
  const Duration now = now_();
  std::vector<std::string> due;
  next_deadline_ = Duration::max();
  for (auto& [key, group] : groups_) {
    if (group.deadline > now) {
      next_deadline_ = std::min(next_deadline_, group.deadline);
    } else if (group.at.filter != nullptr && is_held_up(group.held)) {
      start_timeout(group);
    } else {
      due.push_back(key);
    }
  }
  return due;
}

std::vector<std::string> OrderedStage::keys() const {
  std::vector<std::string> all;
  for (const auto& each : groups_) all.push_back(each.first);
  return all;
}

std::string OrderedStage::release(const std::string& key, Transaction& transaction) {
  // The result of another group may have ended this one meanwhile.
  const auto entry = groups_.find(key);
  if (entry == groups_.end()) return {};
  const Router::FilterPlace at = entry->second.at;
  std::string tag = entry->second.held.tag;
  Batch batch(tag);
  file_ = entry->second.file;
  end_group(entry->second, batch);
  forget(entry, transaction);
  if (at.reporter != nullptr) at.reporter->tap_point().show(batch);
  if (const Routes* routes = at.filter != nullptr ? at.filter->timeout_routes() : nullptr) {
    routes->take_uncounted(batch, transaction, source_);
  } else {
    at.list->resume(at.next, batch, transaction, source_);
  }
  return tag;
}

void OrderedStage::count_held(std::map<const Reporter*, int64_t>& held) const {
  for (const auto& [key, group] : groups_) held[&reporter_of(group)] += std::ssize(group.held.records);
}

Reporter& OrderedStage::reporter_of(const Group& group) const {
  return group.at.reporter != nullptr ? *group.at.reporter : source_;
}

}  // namespace lagline
