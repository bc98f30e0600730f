#include "pipeline/status/path_history.h"

namespace lagline {

std::vector<std::string> PathHistory::hops_of(Subject::Kind kind) {
  std::vector<std::string> hops{std::string(kEventToRead)};
  if (kind != Subject::Kind::Source)
    hops.emplace_back(kind == Subject::Kind::Sender ? kReadToReceived : kReadToDelivery);
  return hops;
}

void PathHistory::add(Subject::Kind kind, HistoryWindow window) {
  std::erase_if(window.points,
                [](const auto& entry) { return entry.second.count == 0 && !is_trouble(entry.second.status); });
  if (!window.points.empty()) histories_.at(static_cast<size_t>(kind)).add(window);
}

}  // namespace lagline
