#include "pipeline/replay/set_aside_records.h"

#include <set>

#include "formats/trail.h"
#include "pipeline/buffer/set_aside_file.h"

namespace lagline {
namespace {

// Each stays open until the commit.
constexpr size_t kMaxFilesInAPart = 64;

std::string cursor_key(std::string_view name) { return fmt::format("replay/{}", name); }

std::string encode_position(const SetAsideReader::Position& position) {
  ByteWriter out;
  out.varint(position.offset);
  out.varint(position.lines);
  out.fixed(position.hash);
  return out.str();
}

}  // namespace

bool SetAsideRecords::add_folder(const std::string& name, const std::function<bool()>& may_go_on) {
  const std::string prefix = name + '/';
  Entries stale_cursors = store_.get_all(cursor_key(prefix));
  for (const std::string& file : disk_.list(path_of(name))) {
    if (file.starts_with('.') || !file.ends_with(kSetAsideSuffix)) continue;
    stale_cursors.erase(file);
    try {
      if (!add_file(prefix + file, may_go_on)) return false;
    } catch (const Error& error) {
      faults_.emplace_back(error.what());
    }
  }
  Transaction changes;
  for (const auto& each : stale_cursors) changes.erase(cursor_key(prefix + each.first));
  store_.submit(std::move(changes));
  return true;
}

bool SetAsideRecords::add_file(const std::string& name, const std::function<bool()>& may_go_on) {
  constexpr uint64_t kLinesBetweenLooks = 1000;
  const std::optional<std::string> cursor = store_.get(cursor_key(name));
  SetAsideReader reader(disk_, path_of(name), {});
  SetAsideReader::Position start;
  uint64_t records = 0;
  Arena arena;
  for (uint64_t read = 0; reader.next(arena); ++read, arena.clear()) {
    if (read % kLinesBetweenLooks == 0 && !may_go_on()) return false;
    ++records;
    if (!cursor || encode_position(reader.position()) != *cursor) continue;
    start = reader.position();
    records = 0;
  }
  files_.emplace_back().name = name;
  files_.back().taken = start;
  records_left_ += records;
  return true;
}

void SetAsideRecords::take_part(uint64_t bytes, const Taker& take, Transaction& transaction) {
  while (bytes > 0 && files_taken_ < std::min(files_.size(), kMaxFilesInAPart)) {
    StoredFile& file = files_[files_taken_];
    if (!file.reader) file.reader.emplace(disk_, path_of(file.name), file.taken);
    const uint64_t from = file.taken.offset;
    if (take_from(*file.reader, from + bytes, take, file.taken)) ++files_taken_;
    transaction.put(cursor_key(file.name), encode_position(file.taken));
    bytes -= std::min(bytes, file.taken.offset - from);
  }
}

/// Moves `taken` to the end of each record, up to the first past `end`. True if the file ends before that.
bool SetAsideRecords::take_from(SetAsideReader& reader, uint64_t end, const Taker& take,
                                SetAsideReader::Position& taken) {
  // They count as read now, so that complete_until does not go back.
  const Trail trail(clock_.now());
  Batch batch("");
  std::vector<RecordId> ids;
  const auto hand_over = [&] {
    if (!ids.empty()) take(batch, ids);
    records_left_ -= std::min<uint64_t>(records_left_, ids.size());
    batch.records.clear();
    ids.clear();
  };
  while (taken.offset < end) {
    const std::optional<SetAsideReader::Entry> entry = reader.next(batch.arena());
    if (!entry) break;
    if (!ids.empty() && (entry->tag != batch.tag || entry->id.origin != ids.front().origin)) hand_over();
    batch.tag = entry->tag;
    Record& record = batch.add(entry->time, entry->record);
    if (!entry->metadata.is_null()) record.set_metadata(entry->metadata);
    record.trail = &trail;
    ids.push_back(entry->id);
    taken = reader.position();
  }
  hand_over();
  return taken.offset < end;
}

void SetAsideRecords::delete_what_has_left() {
  Transaction changes;
  std::set<std::string> folders;
  for (; files_taken_ > 0; --files_taken_, files_.pop_front()) {
    const StoredFile& file = files_.front();
    // A file that has taken its place meanwhile stays for the next replay.
    if (!file.reader->is_in_place()) continue;
    disk_.remove(path_of(file.name));
    folders.insert(path_of(file.name.substr(0, file.name.find('/'))));
    changes.erase(cursor_key(file.name));
  }
  // A file that came back without its cursor would be sent again.
  for (const std::string& folder : folders) disk_.sync_folder(folder);
  store_.submit(std::move(changes));
}

std::string SetAsideRecords::path_of(std::string_view name) const {
  return fmt::format("{}/{}/{}", store_.root(), kSetAsideFolder, name);
}

}  // namespace lagline
