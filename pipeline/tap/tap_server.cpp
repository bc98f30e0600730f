#include "pipeline/tap/tap_server.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/tap/tap_queue.h"
#include "pipeline/text_table.h"

namespace lagline {
namespace {

constexpr int kMaxTaps = 8;
// With the queue's size, this also bounds the work that a quick reader causes.
constexpr Duration kSendInterval = std::chrono::milliseconds(100);

bool can_be_tapped(const Reporter& plugin) { return plugin.category() != "stream"; }

/// As the config calls it.
std::string_view kind_of(const Reporter& plugin) {
  return plugin.category() == "input" ? "source" : std::string_view(plugin.category());
}

/// Collects a plugin's records for as long as it exists.
class Tap {
 public:
  Tap(TapPoint& point, std::atomic<int>& taps) : point_(point), taps_(taps) {
    ++taps_;
    point_.attach(queue_);
  }
  Tap(const Tap&) = delete;
  ~Tap() {
    point_.detach(queue_);
    --taps_;
  }

  void serve(Caller& caller) {
    while (caller.wait(kSendInterval) && send_lines(caller)) {
    }
    if (send_lines(caller)) caller.send(fmt::format("{}\n", TapServer::kEnd));
  }

 private:
  bool send_lines(Caller& caller) {
    const std::vector<std::string> parts = queue_->take_lines();
    const bool are_sent = std::ranges::all_of(parts, [&](const std::string& lines) { return caller.send(lines); });
    queue_->release(parts);
    return are_sent;
  }

  TapPoint& point_;
  std::atomic<int>& taps_;
  const std::shared_ptr<TapQueue> queue_ = std::make_shared<TapQueue>();
};

}  // namespace

std::variant<std::string, StatusSocket::Session> TapServer::answer(std::string_view id) {
  const auto plugin = std::ranges::find(components_.plugins, id, &Reporter::id);
  if (plugin == components_.plugins.end() || !can_be_tapped(*plugin)) return refuse(id);
  if (taps_ >= kMaxTaps) return fmt::format("{}the daemon serves {} taps at most; end one of them\n", kError, kMaxTaps);
  const std::string greeting = fmt::format("{}{}, the {} {} at {}\n", kTapping, printable(id),
                                           printable(plugin->type()), kind_of(*plugin), place_of(*plugin));
  return [tap = std::make_shared<Tap>(plugin->tap_point(), taps_), greeting](Caller& caller) {
    if (caller.send(greeting)) tap->serve(caller);
  };
}

std::string TapServer::refuse(std::string_view id) const {
  std::vector<std::string_view> ids;
  for (const Reporter& plugin : components_.plugins) {
    if (plugin.id() == id) {
      return fmt::format("{}{} is a stream; lagline stream cat --follow prints what enters it\n", kError,
                         printable(id));
    }
    if (can_be_tapped(plugin)) ids.emplace_back(plugin.id());
  }
  std::string text;
  if (!id.empty()) {
    const std::optional<std::string_view> meant = nearest_word(id, ids);
    text = fmt::format("{}the running daemon has no plugin {}{}\n", kError, printable(id),
                       meant ? fmt::format("; did you mean {}?", printable(*meant)) : "");
  }
  std::vector<TableRow> rows{{"ID", "KIND", "TYPE", "PLACE"}};
  for (const char* kind : {"source", "filter", "output"}) {
    for (const Reporter& plugin : components_.plugins) {
      if (kind_of(plugin) == kind) rows.push_back({printable(plugin.id()), kind, plugin.type(), place_of(plugin)});
    }
  }
  std::string table;
  append_table(table, rows, "llll");
  for (const std::string_view row : split(trim(table), '\n')) text += fmt::format("{}{}\n", kPlugin, row);
  return text;
}

std::string TapServer::place_of(const Reporter& plugin) const {
  const auto section = components_.sections.find(&plugin);
  if (section == components_.sections.end()) return "the daemon's own log";
  return fmt::format("{}:{}", printable(section->second.at.file), section->second.at.line);
}

}  // namespace lagline
