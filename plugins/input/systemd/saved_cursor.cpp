#include "plugins/input/systemd/saved_cursor.h"

#include "formats/bytes.h"
#include "pipeline/storage/store.h"

namespace lagline::systemd {
namespace {

std::string key_for(std::string_view name) { return fmt::format("systemd/{}", name); }

}  // namespace

std::optional<std::string> SavedCursor::load(const Store& store,
                                             const std::function<bool(const std::string&)>& is_configured,
                                             Transaction& changes) const {
  std::optional<std::string> inherited;
  std::string predecessor;
  int best_similarity = 0;
  for (const auto& [owner, bytes] : store.get_all(key_for(""))) {
    ByteReader in(bytes);
    const bool has_same_path = in.text() == path;
    int similarity = in.text() == tag ? 1 : 0;
    similarity += in.text() == matches ? 2 : 0;
    const std::string_view cursor = in.text();
    if (owner == name) return std::string(cursor);
    if (!has_same_path || similarity <= best_similarity || is_configured(owner)) continue;
    best_similarity = similarity;
    predecessor = owner;
    inherited = cursor;
  }
  if (inherited) changes.erase(key_for(predecessor));
  return inherited;
}

void SavedCursor::save(const std::string& cursor, Transaction& changes) const {
  ByteWriter out;
  for (const std::string* text : {&path, &tag, &matches, &cursor}) out.text(*text);
  changes.put(key_for(name), out.str());
}

}  // namespace lagline::systemd
