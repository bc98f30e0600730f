#pragma once

#include "plugins/shared/joining.h"

namespace lagline {

/// Joins what the `container` parser reads: pieces into lines, and lines into stack traces.
///
/// Whether a line continues a trace shows only at its last piece. So pieces always enter the open group, and a group
/// may become more than one record.
class ContainerLineJoiner final : public HoldingFilter {
 public:
  /// The parser gives a piece this field, with the value P.
  static constexpr std::string_view kPieceKey = "logtag";
  static constexpr std::string_view kStreamKey = "stream";

  struct Settings {
    std::string text_key;
    TraceDetector detector;
    Duration trace_timeout;
    Duration piece_timeout;
  };

  explicit ContainerLineJoiner(Settings settings) : settings_(std::move(settings)) {}

  void append_group_key(const Record& record, std::string& key) const override;
  [[nodiscard]] Place place_of(const Record& record, std::span<const Record> group, std::string& state) const override;
  void join(std::span<const Record> group, Batch& batch) const override;
  [[nodiscard]] Duration timeout(std::span<const Record> group) const override;

 private:
  const Settings settings_;
};

}  // namespace lagline
