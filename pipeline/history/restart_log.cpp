#include "pipeline/history/restart_log.h"

namespace lagline {
namespace {

constexpr std::string_view kRestartsEntry = "restarts";

}  // namespace

void RestartLog::open(const Store& store, Restart latest) {
  attempt([&] {
    const std::string bytes = store.get(kRestartsEntry).value_or("");
    for (ByteReader in(bytes); !in.at_end();) restarts_.push_back({in.clock_reading(), in.clock_reading()});
  });
  // These lie ahead if the clock has been set back.
  std::erase_if(restarts_, [&](const Restart& each) { return each.started > latest.started; });
  restarts_.push_back({std::min(latest.stopped, latest.started), latest.started});
  if (restarts_.size() > kMaxRestarts) restarts_.erase(restarts_.begin());
  is_saved_ = false;
}

void RestartLog::save(Transaction& transaction) {
  if (std::exchange(is_saved_, true)) return;
  ByteWriter out;
  for (const auto& [stopped, started] : restarts_) {
    for (const Instant time : {stopped, started}) out.signed_varint(epoch_nanos(time));
  }
  transaction.put(std::string(kRestartsEntry), out.str());
}

}  // namespace lagline
