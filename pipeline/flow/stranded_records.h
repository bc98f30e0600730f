#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace lagline {

/// A sentence for each buffer or stream whose records nothing in the config will send or read. Any thread may use it.
class StrandedRecords {
 public:
  /// `buffer` is the name of its folder, or empty for a stream.
  void add(std::string sentence, std::string buffer = {}) {
    const std::lock_guard lock(mutex_);
    sentences_.emplace_back(std::move(buffer), std::move(sentence));
  }
  void remove_buffer(const std::string& buffer) {
    const std::lock_guard lock(mutex_);
    std::erase_if(sentences_, [&](const auto& each) { return each.first == buffer; });
  }

  [[nodiscard]] std::vector<std::string> sentences() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> all;
    for (const auto& each : sentences_) all.push_back(each.second);
    return all;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::pair<std::string, std::string>> sentences_;
};

}  // namespace lagline
