#pragma once

#include <string>

#include "pipeline/batch.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// The plugin in a <format> section.
class Formatter : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Formatter;
  static constexpr std::string_view kJsonLines = "application/x-ndjson";
  static constexpr std::string_view kMessagePack = "application/x-msgpack";

  /// Appends the text of every record. Any thread may call it, and several at once.
  virtual void format(const Batch& batch, std::string& out) const = 0;
  /// What HTTP calls the text.
  [[nodiscard]] virtual std::string_view media_type() const { return "text/plain"; }
};

}  // namespace lagline
