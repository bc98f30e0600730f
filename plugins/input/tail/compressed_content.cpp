#include "plugins/input/tail/compressed_content.h"

#include <algorithm>

namespace lagline::tail {
namespace {

constexpr size_t kHeadSize = 1024;
constexpr size_t kStepSize = 64 * 1024;
/// Enough for one turn's chunk, one step after it, and the start of a record before it.
constexpr size_t kKeptBehind = 512 * 1024;
constexpr size_t kMaxCursors = 2;

}  // namespace

std::string_view CompressedContent::read(uint64_t offset, std::span<char> into) {
  if (offset + into.size() <= head_.size()) return {into.data(), head_.copy(into.data(), into.size(), offset)};
  Cursor& cursor = cursor_for(offset);
  size_t filled = 0;
  while (filled < into.size()) {
    if (offset + filled < cursor.end()) {
      filled += cursor.recent.copy(into.data() + filled, into.size() - filled, offset + filled - cursor.start);
    } else if (!advance(cursor)) {
      break;
    }
  }
  return {into.data(), filled};
}

ContentSize CompressedContent::extent(uint64_t stored_size) const {
  return stored_size <= stored_size_at_end_ || !extent_.damage.empty() ? extent_ : ContentSize();
}

uint64_t CompressedContent::stored_offset(uint64_t offset) const {
  if (offset >= reached_) return offset == 0 ? 0 : stored_reached_;
  const double share = static_cast<double>(offset) / static_cast<double>(reached_);
  return static_cast<uint64_t>(share * static_cast<double>(stored_reached_));
}

CompressedContent::Cursor& CompressedContent::cursor_for(uint64_t offset) {
  cursors_.sort([](const Cursor& a, const Cursor& b) { return a.end() > b.end(); });
  const auto nearest = std::ranges::find_if(cursors_, [&](const Cursor& each) { return each.start <= offset; });
  if (nearest != cursors_.end()) return *nearest;
  if (cursors_.size() == kMaxCursors) cursors_.pop_back();
  Cursor& fresh = cursors_.emplace_back();
  fresh.decompressor = Decompressor::make(format_);
  return fresh;
}

/// Returns false at the current end of the file.
bool CompressedContent::advance(Cursor& cursor) {
  std::string& recent = cursor.recent;
  if (recent.size() >= 2 * kKeptBehind) {
    cursor.start += recent.size() - kKeptBehind;
    recent.erase(0, recent.size() - kKeptBehind);
  }
  const size_t before = recent.size();
  recent.resize(before + kStepSize);
  const size_t made = decompress(cursor, std::span(recent).subspan(before));
  recent.resize(before + made);

  if (cursor.start == 0 && head_.size() < kHeadSize) head_ = recent.substr(0, kHeadSize);
  if (cursor.end() >= reached_) {
    reached_ = cursor.end();
    stored_reached_ = cursor.stored_end - cursor.unused_input.size();
  }
  if (made > 0) return true;
  extent_ = {cursor.end(), cursor.damage.empty() && cursor.decompressor->is_complete(), cursor.damage};
  stored_size_at_end_ = cursor.stored_end;
  return false;
}

size_t CompressedContent::decompress(Cursor& cursor, std::span<char> out) {
  cursor.input.resize(kStepSize);
  while (cursor.damage.empty()) {
    if (cursor.unused_input.empty()) {
      cursor.unused_input = read_stored_(cursor.stored_end, cursor.input);
      cursor.stored_end += cursor.unused_input.size();
    }
    const bool had_input = !cursor.unused_input.empty();
    const Decompressor::Step step = cursor.decompressor->run(cursor.unused_input, out);
    cursor.damage = step.fault;
    if (step.made > 0 || !had_input) return step.made;
  }
  return 0;
}

}  // namespace lagline::tail
