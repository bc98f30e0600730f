#pragma once

#include <cstdint>
#include <string>

namespace lagline::kinesis {

/// Several records in one Kinesis record, as the Kinesis Producer Library writes them: four magic bytes, a Protocol
/// Buffers message with the partition key and the records, and the message's MD5.
class Aggregate {
 public:
  explicit Aggregate(std::string partition_key);

  void add(std::string_view data);

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] uint64_t records() const { return records_; }
  /// At least what it would count towards Kinesis's limit, key included, with one more record.
  [[nodiscard]] size_t size_with(std::string_view data) const;
  [[nodiscard]] std::string bytes() const;

 private:
  std::string key_;
  std::string message_;
  uint64_t records_ = 0;
};

}  // namespace lagline::kinesis
