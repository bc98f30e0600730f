#include "pipeline/storage/journal.h"

namespace lagline {
namespace {

constexpr uint64_t kSmallestWorthRewriting = 4 << 20;

void write_change(ByteWriter& out, std::string_view key, const std::string* value) {
  out.text(key);
  out.fixed<uint8_t>(value != nullptr ? 1 : 0);
  if (value != nullptr) out.text(*value);
}

Frame frame_of(const Entries& entries, const Changes& changes) {
  Frame frame;
  frame.payload().varint(entries.size() + changes.size());
  for (const auto& [key, value] : entries) write_change(frame.payload(), key, changes.contains(key) ? nullptr : &value);
  for (const auto& [key, value] : changes) write_change(frame.payload(), key, value ? &*value : nullptr);
  frame.seal(1);
  return frame;
}

Changes changes_in(std::string_view payload) {
  Changes changes;
  ByteReader in(payload);
  for (size_t left = in.count(); left > 0; --left) {
    std::optional<std::string>& value = changes[std::string(in.text())];
    value = in.fixed<uint8_t>() != 0 ? std::optional<std::string>(in.text()) : std::nullopt;
  }
  return changes;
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

Journal::Replay Journal::replay() const {
  Replay replay;
  std::unique_ptr<File> file = disk_.open_to_read(path_);
  if (!file) return replay;
  check_preamble(*file, path_);
  const uint64_t size = file->size();
  FrameScanner scanner(std::move(file), path_);

  Arena arena;
  std::vector<Damage> skipped;
  bool any_commit = false;
  uint64_t offset = kPreambleSize;
  for (; const auto frame = scanner.next(offset, size, &arena, skipped); arena.clear()) {
    apply_changes(changes_in(frame->payload), replay.entries);
    replay.damage = skipped;
    any_commit = true;
  }
  if (!any_commit) replay.damage = {{path_, 0, size, "no commit is intact"}};
  return replay;
}

std::string Journal::set_aside(Instant now) {
  std::string kept = fmt::format("{}.damaged-{}", path_, epoch_millis(now));
  const std::unique_ptr<File> damaged = disk_.open_to_read(path_);
  std::string bytes(damaged->size(), '\0');
  damaged->read(0, bytes);
  disk_.open_to_write(kept)->write(0, bytes);
  return kept;
}

void Journal::commit(const Entries& entries, const Changes& changes, Instant now) {
  if (!file_ || size_ > kSmallestWorthRewriting + 4 * rewritten_size_) return rewrite(entries, changes, now);
  Frame frame = frame_of({}, changes);
  std::unique_ptr<File> file = std::move(file_);
  file->write(size_, frame.stamp(0, now));
  file->sync();
  size_ += frame.size();
  file_ = std::move(file);
}

void Journal::rewrite(const Entries& entries, const Changes& changes, Instant now) {
  file_.reset();
  const std::string draft = path_ + ".new";
  Frame frame = frame_of(entries, changes);
  std::unique_ptr<File> file = disk_.open_to_write(draft);
  file->truncate(0);
  write_preamble(*file);
  file->write(kPreambleSize, frame.stamp(0, now));
  file->sync();
  disk_.rename(draft, path_);
  disk_.sync_folder(folder_);
  size_ = rewritten_size_ = kPreambleSize + frame.size();
  file_ = disk_.open_to_write(path_);
}

}  // namespace lagline
