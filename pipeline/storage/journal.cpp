#include "pipeline/storage/journal.h"

#include <array>

#include "formats/error.h"

namespace lagline {
namespace {

constexpr uint64_t kSmallestWorthRewriting = 4 << 20;
constexpr const char* kWitnessName = "/committed";

void write_change(ByteWriter& out, std::string_view key, const std::string* value) {
  out.text(key);
  out.fixed<uint8_t>(value != nullptr ? 1 : 0);
  if (value != nullptr) out.raw(*value);
}

Frame frame_of(const Entries& entries, const Changes& changes) {
  Frame frame;
  for (const auto& [key, value] : entries) {
    if (!changes.contains(key)) write_change(frame.add_record(), key, &value);
  }
  for (const auto& [key, value] : changes) write_change(frame.add_record(), key, value ? &*value : nullptr);
  frame.seal();
  return frame;
}

Changes changes_in(std::string_view payload) {
  Changes changes;
  Parts parts(payload);
  for (parts.next(); !parts.at_end();) {
    ByteReader in = parts.next();
    std::optional<std::string>& value = changes[std::string(in.text())];
    value = in.fixed<uint8_t>() != 0 ? std::optional<std::string>(in.rest()) : std::nullopt;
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

Journal::Replay Journal::replay() {
  // First, since a running daemon may commit meanwhile.
  const uint64_t witnessed = last_commit_ = read_witness();
  Replay replay;
  std::unique_ptr<File> file = disk_.open_to_read(path_);
  if (!file) {
    if (witnessed > 0) replay.damage.push_back({path_, 0, 0, "the file is missing"});
    return replay;
  }
  check_preamble(*file, path_);
  const uint64_t size = file->size();
  FrameScanner scanner(std::move(file), path_);

  Arena arena;
  std::vector<Damage> met;
  uint64_t last_read = 0;
  uint64_t offset = kPreambleSize;
  for (; const auto frame = scanner.next(offset, UINT64_MAX, &arena, met); arena.clear()) {
    const uint64_t number = frame->header.first_index;
    const bool is_torn = frame->lost > 0 && offset >= size && number > witnessed && last_read > 0;
    if (is_torn) break;
    apply_changes(changes_in(frame->payload), replay.entries);
    replay.damage = met;
    last_read = number;
    if (offset >= size) break;
  }
  if (last_read == 0 || last_read < witnessed) {
    const uint64_t from = met.size() > replay.damage.size() ? met[replay.damage.size()].offset : offset;
    replay.damage.push_back({path_, std::min(from, size), size - std::min(from, size),
                             last_read == 0 ? "no commit is intact" : "the last commits are gone"});
  }
  last_commit_ = std::max(last_read, witnessed);
  return replay;
}

void Journal::commit(const Entries& entries, const Changes& changes, Instant now) {
  if (file_ && size_ <= kSmallestWorthRewriting + 4 * rewritten_size_) {
    append(changes, now);
  } else {
    rewrite(entries, changes, now);
  }
  may_hold_a_failed_commit_ = false;
  ++last_commit_;
  write_witness();
}

void Journal::append(const Changes& changes, Instant now) {
  Frame frame = frame_of({}, changes);
  std::unique_ptr<File> file = std::move(file_);
  may_hold_a_failed_commit_ = true;
  try {
    file->write(size_, frame.stamp(last_commit_ + 1, now));
    file->sync();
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
  disk_.rename(draft, path_);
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

uint64_t Journal::read_witness() const {
  std::array<char, 2 * sizeof(uint64_t)> bytes{};
  if (const std::unique_ptr<File> file = disk_.open_to_read(folder_ + kWitnessName)) {
    check_preamble(*file, folder_ + kWitnessName);
    file->read(kPreambleSize, bytes);
  }
  ByteReader in({bytes.data(), bytes.size()});
  const std::string_view number = in.raw(sizeof(uint64_t));
  return in.fixed<uint64_t>() == checksum(number) ? ByteReader(number).fixed<uint64_t>() : 0;
}

void Journal::write_witness() {
  ByteWriter out;
  out.raw(preamble());
  out.fixed(last_commit_);
  out.fixed(checksum(out.view().substr(kPreambleSize)));
  // The commit stands without it.
  attempt([&] {
    if (!witness_) witness_ = disk_.open_to_write(folder_ + kWitnessName);
    witness_->write(0, out.view());
  });
}

}  // namespace lagline
