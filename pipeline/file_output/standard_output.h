#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "pipeline/context/host.h"
#include "pipeline/flow/bounded_queue.h"

namespace lagline {

class Store;

/// Prints records for all plugins. Any thread may use it.
///
/// A stop cannot wait for ever for a reader that is blocked. What is not printed after a few seconds goes into the
/// journal, and the next run prints it before anything else.
class StandardOutput final : public BoundedQueue {
 public:
  explicit StandardOutput(const Host& host) : host_(host) {}

  /// Before anything is printed.
  void open(Store& store, const std::atomic<bool>& stopping);

  /// Has `text` printed before `transaction` is committed.
  void print(std::string text, Transaction& transaction);
  /// Prints what an earlier run could not. It blocks until that is done or a stop begins. Throws Error.
  void print_saved();

  [[nodiscard]] const std::string& owner() const override { return owner_; }
  [[nodiscard]] int64_t room() const override { return has_saved_ ? -kUnlimited : kUnlimited; }
  [[nodiscard]] bool is_empty() const override { return !has_saved_; }
  void make_room(uint64_t /*bytes*/) override {}
  void wait_for_room() override { print_saved(); }

 private:
  void write(std::string_view text);
  void write_saved();
  void save(std::string number, std::string_view text);
  bool is_out_of_time();

  const Host& host_;
  const std::string owner_ = "stdout";
  Store* store_ = nullptr;
  const std::atomic<bool>* stopping_ = nullptr;
  std::atomic<bool> has_saved_ = false;

  std::recursive_mutex mutex_;  // a test may run the rest of the pipeline from within a write
  std::map<std::string, std::string, std::less<>> saved_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

}  // namespace lagline
