#include "plugins/input/tail/checkpoint_store.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/storage/store.h"
#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {
namespace {

// Format version 2 adds fields at the end of version 1's checkpoint and history.

constexpr std::string_view kKeyPrefix = "tail/";
constexpr std::string_view kCheckpointInfix = "#file/";
constexpr std::string_view kDatesSuffix = "#dates";

void encode_flag(ByteWriter& out, bool flag) { out.varint(flag ? 1 : 0); }
bool decode_flag(ByteReader& in) { return in.varint() != 0; }
Instant decode_time(ByteReader& in) {
  return std::clamp(instant_from_nanos(in.fixed<int64_t>()), Instant{}, kLatestClockReading);
}

void encode(ByteWriter& out, const PathPatterns& patterns) {
  for (const auto* globs : {&patterns.included, &patterns.excluded}) {
    out.varint(globs->size());
    for (const std::string& glob : *globs) out.text(glob);
  }
}

PathPatterns decode_patterns(ByteReader& in) {
  PathPatterns patterns;
  for (auto* globs : {&patterns.included, &patterns.excluded}) {
    globs->resize(in.count());
    for (std::string& glob : *globs) glob = in.text();
  }
  return patterns;
}

std::string encode(const Checkpoint& checkpoint) {
  ByteWriter out;
  out.reserve(128 + checkpoint.path.size() + checkpoint.real_path.size());
  out.varint(checkpoint.id.device);
  out.varint(checkpoint.id.inode);
  out.text(checkpoint.path);
  out.text(checkpoint.real_path);
  checkpoint.position.encode(out);
  out.fixed(epoch_nanos(checkpoint.modified));
  encode_flag(out, checkpoint.rotated);
  encode_flag(out, checkpoint.retired);

  out.text(checkpoint.origin == checkpoint.real_path ? std::string_view() : checkpoint.origin);
  out.fixed(epoch_nanos(checkpoint.birth_time.value_or(Instant())));
  out.varint(checkpoint.generation);
  out.varint(checkpoint.finished_size);
  for (const bool flag : {checkpoint.compressed, checkpoint.ignored, checkpoint.is_copy}) encode_flag(out, flag);
  if (checkpoint.position.offset() == 0) checkpoint.start.encode(out);
  return out.str();
}

std::string origin_in_version_1(const Checkpoint& checkpoint) {
  const std::vector<RotatedName> names = rotated_names(checkpoint.real_path);
  if (names.empty()) return checkpoint.real_path;
  const RotatedName& name = names.front();
  const bool was_renamed = checkpoint.rotated && name_of(checkpoint.path) != name_of(checkpoint.real_path);
  const bool is_counted = name.likelihood == RotatedName::Likelihood::Certain && !name.is_dated;
  return was_renamed || is_counted ? name.origin : checkpoint.real_path;
}

Checkpoint decode_checkpoint(std::string_view bytes) {
  ByteReader in(bytes);
  Checkpoint checkpoint;
  checkpoint.id.device = in.varint();
  checkpoint.id.inode = in.varint();
  checkpoint.path = in.text();
  checkpoint.real_path = in.text();
  checkpoint.position = Position::decode(in);
  checkpoint.modified = decode_time(in);
  checkpoint.rotated = decode_flag(in);
  checkpoint.retired = decode_flag(in);
  if (in.at_end()) {
    checkpoint.origin = origin_in_version_1(checkpoint);
    return checkpoint;
  }
  checkpoint.origin = in.text();
  if (checkpoint.origin.empty()) checkpoint.origin = checkpoint.real_path;
  if (const Instant birth_time = decode_time(in); birth_time != Instant()) checkpoint.birth_time = birth_time;
  checkpoint.generation = in.varint();
  checkpoint.finished_size = in.varint();
  for (bool* flag : {&checkpoint.compressed, &checkpoint.ignored, &checkpoint.is_copy}) *flag = decode_flag(in);
  if (checkpoint.position.offset() == 0) checkpoint.start = Position::decode(in);
  return checkpoint;
}

std::string encode(const SourceHistory& history) {
  ByteWriter out;
  encode(out, history.patterns);
  encode_flag(out, history.wrote_pos_file);

  encode_flag(out, history.knows_all_rotations);
  out.text(history.tag);
  out.text(history.pos_file);
  out.varint(history.run);
  out.varint(history.index);
  out.varint(history.followed.size());
  for (const Coverage& coverage : history.followed) {
    encode(out, coverage.matcher.patterns());
    out.varint(coverage.handed_over.size());
    for (const PathMatcher& matcher : coverage.handed_over) encode(out, matcher.patterns());
  }
  return out.str();
}

SourceHistory decode_history(std::string_view bytes) {
  ByteReader in(bytes);
  SourceHistory history;
  history.patterns = decode_patterns(in);
  history.wrote_pos_file = decode_flag(in);
  if (in.at_end()) {
    history.followed.push_back({PathMatcher(history.patterns), {}});
    history.knows_all_rotations = false;
    return history;
  }
  history.knows_all_rotations = decode_flag(in);
  history.tag = in.text();
  history.pos_file = in.text();
  history.run = in.varint();
  history.index = in.varint();
  for (size_t coverages = in.count(); coverages > 0; --coverages) {
    Coverage coverage{PathMatcher(decode_patterns(in)), {}};
    for (size_t reaches = in.count(); reaches > 0; --reaches) coverage.handed_over.emplace_back(decode_patterns(in));
    history.followed.push_back(std::move(coverage));
  }
  return history;
}

}  // namespace

CheckpointStore::CheckpointStore(const Store& store, std::string_view state_name)
    : store_(store),
      history_key_(std::string(kKeyPrefix).append(state_name)),
      checkpoint_prefix_(std::string(history_key_).append(kCheckpointInfix)),
      dates_key_(std::string(history_key_).append(kDatesSuffix)) {}

std::map<std::string, SavedState> CheckpointStore::read_all(const Store& store) {
  std::map<std::string, SavedState> states;
  for (const auto& [key, value] : store.get_all(kKeyPrefix)) {
    const size_t infix = key.rfind(kCheckpointInfix);
    const auto serial =
        infix == std::string::npos ? std::nullopt : parse_integer(key.substr(infix + kCheckpointInfix.size()));
    if (serial) {
      states[key.substr(0, infix)].checkpoints.emplace(*serial, decode_checkpoint(value));
    } else if (key.ends_with(kDatesSuffix)) {
      ByteReader in(value);
      states[key.substr(0, key.size() - kDatesSuffix.size())].dates_seen_until = decode_time(in);
    } else {
      states[key].history = decode_history(value);
    }
  }
  return states;
}

std::map<Serial, Checkpoint> CheckpointStore::checkpoints() const {
  std::map<Serial, Checkpoint> checkpoints;
  for (const auto& [key, value] : store_.get_all(checkpoint_prefix_)) {
    if (const auto serial = parse_integer(key)) checkpoints.emplace(*serial, decode_checkpoint(value));
  }
  return checkpoints;
}

void CheckpointStore::clear(Transaction& transaction) const {
  for (const auto& [serial, value] : store_.get_all(checkpoint_prefix_)) transaction.erase(checkpoint_prefix_ + serial);
  transaction.erase(history_key_);
  transaction.erase(dates_key_);
}

void CheckpointStore::put_all(Transaction& transaction, const SavedState& state) const {
  for (const auto& [serial, checkpoint] : state.checkpoints) {
    transaction.put(checkpoint_prefix_ + std::to_string(serial), encode(checkpoint));
  }
  put(transaction, state.history);
  if (state.dates_seen_until) put_dates_seen_until(transaction, *state.dates_seen_until);
}

void CheckpointStore::put(Transaction& transaction, Serial serial, const Checkpoint& checkpoint) {
  transaction.put(checkpoint_prefix_ + std::to_string(serial), encode(checkpoint));
  count_change(transaction);
}

void CheckpointStore::erase(Transaction& transaction, Serial serial) {
  transaction.erase(checkpoint_prefix_ + std::to_string(serial));
  count_change(transaction);
}

void CheckpointStore::put(Transaction& transaction, const SourceHistory& history) const {
  transaction.put(history_key_, encode(history));
}

void CheckpointStore::put_dates_seen_until(Transaction& transaction, Instant time) const {
  ByteWriter out;
  out.fixed(epoch_nanos(time));
  transaction.put(dates_key_, out.str());
}

void CheckpointStore::count_change(Transaction& transaction) {
  ++changes_made_;
  transaction.after_commit([this] { ++changes_committed_; });
}

}  // namespace lagline::tail
