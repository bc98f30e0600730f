#include "pipeline/file_output/standard_output.h"

#include "formats/text.h"
#include "pipeline/log.h"
#include "pipeline/storage/store.h"

namespace lagline {
namespace {

constexpr const char* kUnprintedPrefix = "unprinted/";
constexpr Duration kWaitForReader = std::chrono::seconds(3);

}  // namespace

void StandardOutput::open(Store& store, const std::atomic<bool>& stopping) {
  store_ = &store;
  stopping_ = &stopping;
  saved_ = store.get_all(kUnprintedPrefix);
  has_saved_ = !saved_.empty();
}

void StandardOutput::print(std::string text, Transaction& transaction) {
  const size_t size = text.size();
  transaction.need_room(*this, size);
  transaction.before_commit([this, text = std::move(text)] { write(text); }, size);
}

void StandardOutput::print_saved() {
  const std::lock_guard lock(mutex_);
  write_saved();
}

void StandardOutput::write(std::string_view text) {
  const std::lock_guard lock(mutex_);
  write_saved();
  if (saved_.empty()) text.remove_prefix(host_.write_output(text, [this] { return is_out_of_time(); }));
  if (text.empty()) return;
  if (saved_.empty()) log(LogLevel::Warn, "standard output is blocked; the next run will print what is left");
  const int64_t last = saved_.empty() ? 0 : parse_integer(saved_.rbegin()->first).value_or(0);
  save(fmt::format("{:010}", last + 1), text);
}

void StandardOutput::write_saved() {
  while (!saved_.empty() && !*stopping_) {
    const auto first = *saved_.begin();
    const size_t written = host_.write_output(first.second, [this] { return stopping_->load(); });
    if (written > 0) save(first.first, std::string_view(first.second).substr(written));
  }
}

/// It is submitted before the transaction that the text belongs to, and so is durable no later.
void StandardOutput::save(std::string number, std::string_view text) {
  Transaction transaction;
  if (text.empty()) {
    transaction.erase(kUnprintedPrefix + number);
    saved_.erase(number);
  } else {
    transaction.put(kUnprintedPrefix + number, std::string(text));
    saved_[std::move(number)] = text;
  }
  has_saved_ = !saved_.empty();
  store_->submit(std::move(transaction));
}

bool StandardOutput::is_out_of_time() {
  if (!*stopping_) return false;
  const auto now = std::chrono::steady_clock::now();
  if (!deadline_) deadline_ = now + kWaitForReader;
  return now >= *deadline_;
}

}  // namespace lagline
