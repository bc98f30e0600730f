#include "pipeline/storage/journal.h"

#include <array>

#include "formats/error.h"
#include "pipeline/storage/parts.h"

namespace lagline {
namespace {

constexpr uint64_t kSmallestWorthRewriting = 4 << 20;
constexpr const char* kWitnessName = "/committed";

Frame frame_of(const Entries& entries, const Changes& changes) {
  const auto is_kept = [&](const auto& entry) { return !changes.contains(entry.first); };
  Frame frame(static_cast<uint32_t>(std::ranges::count_if(entries, is_kept) + changes.size()), PayloadLayout::Parts);
  ByteWriter start;
  const auto write_change = [&](std::string_view key, const std::string* value) {
    start.clear();
    start.text(key);
    start.fixed<uint8_t>(value != nullptr ? 1 : 0);
    write_part(frame.out(), start.view(), value != nullptr ? *value : std::string_view());
  };
  write_part(frame.out(), {});
  for (const auto& entry : entries) {
    if (is_kept(entry)) write_change(entry.first, &entry.second);
  }
  for (const auto& [key, value] : changes) write_change(key, value ? &*value : nullptr);
  frame.seal();
  return frame;
}

Changes changes_in(std::string_view payload) {
  Changes changes;
  for (ByteReader parts(payload); !parts.at_end();) {
    ByteReader in = read_part(parts);
    if (in.at_end()) continue;
    std::optional<std::string>& value = changes[std::string(in.text())];
    value = in.fixed<uint8_t>() != 0 ? std::optional<std::string>(in.rest()) : std::nullopt;
  }
  return changes;
}

/// The changes that are intact in a damaged frame, which ends at `end` in its file.
Changes salvage_changes(const StoredFrame& frame, const std::string& path, uint64_t end, std::vector<Damage>& damage) {
  const SalvagedParts salvaged(frame.payload);
  const uint64_t start = end - frame.header.payload_size;
  for (const std::string_view gap : salvaged.gaps) {
    damage.push_back({path, start + (gap.data() - frame.payload.data()), gap.size(), kChecksumMismatch});
  }
  if (salvaged.gaps.empty()) damage.push_back({path, start, frame.header.payload_size, kChecksumMismatch});
  return changes_in(salvaged.parts);
}

}  // namespace

void apply_changes(Changes&& changes, Entries& entries) {
  for (auto& [key, value] : changes) {
    if (value) {
      entries.insert_or_assign(key, std::move(*value));
    } else {
      entries.erase(key);
    }
  }
}

Journal::Replay Journal::replay() {
  // Read this first, because a running daemon may commit during the replay.
  const uint64_t marked_commit = last_commit_ = read_commit_marker();
  Replay replay;
  std::unique_ptr<File> file = disk_.open_to_read(path_);
  if (!file) {
    if (marked_commit > 0) replay.damage.push_back({path_, 0, 0, "the file is missing"});
    return replay;
  }
  check_preamble(*file, path_);
  latest_ = disk_.open_to_read(path_);
  const uint64_t size = size_ = file->size();
  FrameScanner scanner(std::move(file), path_, FrameScanner::BadPayloads::Returned);

  Arena arena;
  std::vector<Damage> met;
  uint64_t last_read = 0;
  uint64_t offset = kPreambleSize;
  for (; const auto frame = scanner.next(offset, UINT64_MAX, &arena, met); arena.clear()) {
    const uint64_t number = frame->header.first_index;
    const bool is_torn = !frame->is_intact && offset >= size && number > marked_commit && last_read > 0;
    if (is_torn) break;
    apply_changes(frame->is_intact ? changes_in(frame->payload) : salvage_changes(*frame, path_, offset, met),
                  replay.entries);
    replay.damage = met;
    last_read = number;
    if (offset >= size) break;
  }
  if (last_read == 0 || last_read < marked_commit) {
    const uint64_t from = met.size() > replay.damage.size() ? met[replay.damage.size()].offset : offset;
    replay.damage.push_back({path_, std::min(from, size), size - std::min(from, size),
                             last_read == 0 ? "no commit is intact" : "the last commits are gone"});
  }
  last_commit_ = std::max(last_read, marked_commit);
  return replay;
}

void Journal::commit(const Entries& entries, const Changes& changes, Instant now) {
  if (file_ && size_ - rewritten_size_ <= std::min(kSmallestWorthRewriting + 3 * rewritten_size_, most_growth_)) {
    append(changes, now);
  } else {
    rewrite(entries, changes, now);
  }
  may_hold_a_failed_commit_ = false;
  ++last_commit_;
  write_commit_marker();
}

void Journal::request_rewrite() {
  file_.reset();
  latest_.reset();
  commit_marker_.reset();
}

void Journal::append(const Changes& changes, Instant now) {
  Frame frame = frame_of({}, changes);
  std::unique_ptr<File> file = std::move(file_);
  may_hold_a_failed_commit_ = true;
  try {
    file->write(size_, frame.stamp(last_commit_ + 1, now));
    sync_in_place(*file, path_);
  } catch (const Error&) {
    attempt([&] {
      file->truncate(size_);
      file->sync();
      may_hold_a_failed_commit_ = false;
    });
    throw;
  }
  size_ += frame.size();
  file_ = std::move(file);
}

void Journal::rewrite(const Entries& entries, const Changes& changes, Instant now) {
  file_.reset();
  const std::string draft = path_ + ".new";
  Frame frame = frame_of(entries, changes);
  write_draft(draft, frame, now);
  may_hold_a_failed_commit_ = true;
  latest_.reset();
  disk_.rename(draft, path_);
  latest_ = disk_.open_to_read(path_);
  disk_.sync_folder(folder_);
  size_ = rewritten_size_ = kPreambleSize + frame.size();
  file_ = disk_.open_to_write(path_);
}

void Journal::write_draft(const std::string& path, Frame& frame, Instant now) {
  const std::unique_ptr<File> file = disk_.open_to_write(path);
  try {
    file->truncate(0);
    file->write(0, preamble());
    file->write(kPreambleSize, frame.stamp(last_commit_ + 1, now));
    file->sync();
  } catch (const Error&) {
    attempt([&] { file->truncate(0); });
    throw;
  }
}

uint64_t Journal::read_commit_marker() const {
  std::array<char, 2 * sizeof(uint64_t)> bytes{};
  if (const std::unique_ptr<File> file = disk_.open_to_read(folder_ + kWitnessName)) {
    check_preamble(*file, folder_ + kWitnessName);
    file->read(kPreambleSize, bytes);
  }
  ByteReader in({bytes.data(), bytes.size()});
  const std::string_view number = in.raw(sizeof(uint64_t));
  return in.fixed<uint64_t>() == checksum(number) ? ByteReader(number).fixed<uint64_t>() : 0;
}

void Journal::write_commit_marker() {
  ByteWriter out;
  out.raw(preamble());
  out.fixed(last_commit_);
  out.fixed(checksum(out.view().substr(kPreambleSize)));
  // The commit is valid even if this write fails.
  attempt([&] {
    if (!commit_marker_) commit_marker_ = disk_.open_to_write(folder_ + kWitnessName);
    commit_marker_->write(0, out.view());
  });
}

}  // namespace lagline
