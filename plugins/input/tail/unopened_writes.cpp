#include "plugins/input/tail/unopened_writes.h"

#include <utility>

namespace lagline::tail {

std::optional<std::string> UnopenedWrites::hear(const Watcher::Change& change) {
  using enum Watcher::Change::Kind;
  std::optional<File> destroyed;
  switch (change.kind) {
    case Content:
      if (const auto file = files_.find(change.path); file != files_.end()) file->second.written = true;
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
