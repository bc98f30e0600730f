#pragma once

#include <functional>
#include <optional>

#include "formats/error.h"
#include "formats/record.h"

namespace lagline::otlp {

/// A request that may be valid, but is past a limit.
class TooLarge : public Error {
 public:
  using Error::Error;
};

/// Turns an ExportLogsServiceRequest in protobuf into records; docs/opentelemetry.md has their fields.
class RequestReader {
 public:
  /// What the records of one ScopeLogs have in common.
  struct Shared {
    Value fields;      // an object, with the resource and the scope
    size_t wire_size;  // of those
  };
  struct LogRecord {
    const Shared& shared;
    bool is_first;  // with this `shared`
    std::string_view bytes;
  };
  struct Times {
    std::optional<Instant> event;
    std::optional<Instant> observed;
  };

  /// Checks all of `request`, which must outlive it. Each record gets a copy of its resource and scope, and those
  /// copies may take `copy_limit` bytes. Throws TooLarge or Error.
  RequestReader(std::string_view request, uint64_t copy_limit);

  /// The `shared` fields last only during the call.
  void for_each(const std::function<void(const LogRecord&)>& take) const;
  /// Appends a log record's own fields, which point only into the record's arena.
  static Times read(const LogRecord& from, Record& record);

 private:
  std::string_view request_;
};

}  // namespace lagline::otlp
