#include "plugins/input/tail/unopened_writes.h"

#include <utility>

#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {

void UnopenedWrites::expect(const std::string& real_path, std::string path) {
  // A compressed file holds another file's lines.
  if (!has_compression_ending(real_path)) files_.try_emplace(real_path, File{std::move(path)});
}

std::optional<std::string> UnopenedWrites::on_change(const Watcher::Change& change) {
  using enum Watcher::Change::Kind;
  std::optional<File> destroyed;
  switch (change.kind) {
    case Content:
      if (const auto file = files_.find(change.path); file != files_.end()) file->second.written = true;
      break;
    case Created:
      // Its lines are still in its compressed copy.
      if (const std::string plain(without_compression_ending(change.path)); plain != change.path) {
        if (std::optional<File> file = take(plain)) files_.emplace(change.path, std::move(*file));
      }
      break;
    case MovedFrom: moving_ = take(change.path); break;
    case MovedTo:
      destroyed = take(change.path);
      if (moving_) files_.emplace(change.path, *std::exchange(moving_, std::nullopt));
      break;
    case Deleted: destroyed = take(change.path); break;
    case Unknown: files_.clear(); break;
    default: break;
  }
  return destroyed && destroyed->written ? std::optional(destroyed->path) : std::nullopt;
}

void UnopenedWrites::forget_if(const std::function<bool(const std::string& real_path)>& is_accounted_for) {
  std::erase_if(files_, [&](const auto& each) { return is_accounted_for(each.first); });
  moving_.reset();
}

std::optional<UnopenedWrites::File> UnopenedWrites::take(const std::string& real_path) {
  auto node = files_.extract(real_path);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

}  // namespace lagline::tail
