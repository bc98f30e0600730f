#include "plugins/input/tail/ledger.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/storage/store.h"

namespace lagline::tail {
namespace {

void encode(ByteWriter& out, const std::vector<std::string>& texts) {
  out.varint(texts.size());
  for (const std::string& text : texts) out.text(text);
}

std::vector<std::string> decode_texts(ByteReader& in) {
  std::vector<std::string> texts(in.count());
  for (std::string& text : texts) text = in.text();
  return texts;
}

std::string encode(const Bookmark& bookmark) {
  ByteWriter out;
  out.reserve(80 + bookmark.path.size() + bookmark.real_path.size());
  out.varint(bookmark.id.device);
  out.varint(bookmark.id.inode);
  out.text(bookmark.path);
  out.text(bookmark.real_path);
  bookmark.position.encode(out);
  out.fixed(epoch_nanos(bookmark.modified));
  out.varint(bookmark.rotated ? 1 : 0);
  out.varint(bookmark.retired ? 1 : 0);
  return out.str();
}

Bookmark decode_bookmark(std::string_view bytes) {
  ByteReader in(bytes);
  Bookmark bookmark;
  bookmark.id.device = in.varint();
  bookmark.id.inode = in.varint();
  bookmark.path = in.text();
  bookmark.real_path = in.text();
  bookmark.position = Position::decode(in);
  bookmark.modified = std::clamp(instant_from_nanos(in.fixed<int64_t>()), Instant{}, kLatestClockReading);
  bookmark.rotated = in.varint() != 0;
  bookmark.retired = in.varint() != 0;
  return bookmark;
}

}  // namespace

Ledger::Ledger(const Store& store, std::string_view state_name)
    : store_(store),
      history_key_(fmt::format("tail/{}", state_name)),
      bookmark_prefix_(history_key_ + "#file/"),
      dates_key_(history_key_ + "#dates") {}

std::map<Serial, Bookmark> Ledger::bookmarks() const {
  std::map<Serial, Bookmark> bookmarks;
  for (const auto& [key, value] : store_.get_all(bookmark_prefix_)) {
    if (const auto serial = parse_integer(key)) bookmarks.emplace(*serial, decode_bookmark(value));
  }
  return bookmarks;
}

History Ledger::history() const {
  const std::optional<std::string> stored = store_.get(history_key_);
  if (!stored) return {};
  ByteReader in(*stored);
  History history;
  history.patterns.included = decode_texts(in);
  history.patterns.excluded = decode_texts(in);
  history.wrote_pos_file = in.varint() != 0;
  return history;
}

std::optional<Instant> Ledger::dates_seen_until() const {
  const std::optional<std::string> stored = store_.get(dates_key_);
  return stored ? std::optional(instant_from_nanos(ByteReader(*stored).fixed<int64_t>())) : std::nullopt;
}

void Ledger::put(Transaction& transaction, Serial serial, const Bookmark& bookmark) {
  transaction.put(bookmark_prefix_ + std::to_string(serial), encode(bookmark));
  count_change(transaction);
}

void Ledger::erase(Transaction& transaction, Serial serial) {
  transaction.erase(bookmark_prefix_ + std::to_string(serial));
  count_change(transaction);
}

void Ledger::put(Transaction& transaction, const History& history) const {
  ByteWriter out;
  encode(out, history.patterns.included);
  encode(out, history.patterns.excluded);
  out.varint(history.wrote_pos_file ? 1 : 0);
  transaction.put(history_key_, out.str());
}

void Ledger::put_dates_seen_until(Transaction& transaction, Instant time) const {
  ByteWriter out;
  out.fixed(epoch_nanos(time));
  transaction.put(dates_key_, out.str());
}

void Ledger::count_change(Transaction& transaction) {
  ++changes_made_;
  transaction.after_commit([this] { ++changes_committed_; });
}

}  // namespace lagline::tail
