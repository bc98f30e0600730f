#pragma once

#include <optional>
#include <string>

#include "pipeline/engine/topology.h"
#include "pipeline/storage/log_reader.h"

namespace lagline {

class EmbeddedStream;

/// `lagline stream cat`: prints a stream's records as JSON lines. Each member is a flag's text. It throws Error.
struct CatCommand {
  std::optional<std::string> shard;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> sequence;
  bool follows = false;
  bool with_metadata = false;

  /// Returns what could not be read.
  [[nodiscard]] LogReader::Losses run_on_embedded(const EmbeddedStream& stream, const Topology& topology) const;
  void run_on_kafka(Stream& stream, const Host& host) const;
};

}  // namespace lagline
