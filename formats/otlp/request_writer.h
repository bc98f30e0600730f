#pragma once

#include <vector>

#include "formats/otlp/json_mapping.h"
#include "formats/record.h"

namespace lagline::otlp {

/// Records as OTLP, from which a request for any run of them can be cut. It undoes RequestReader, and
/// docs/opentelemetry.md says what it makes of other records.
class RequestWriter {
 public:
  /// `resource` is an object, with the attributes for records that have no resource. It must outlive the writer.
  RequestWriter(Format format, Value resource) : format_(format), resource_(resource) {}

  /// It uses the record's arena.
  void add(const Record& record);

  /// Divides the records into runs whose requests take at most `limit` bytes. A larger record is a run by itself.
  [[nodiscard]] std::vector<uint64_t> counts_within(size_t limit) const;
  /// An ExportLogsServiceRequest.
  [[nodiscard]] std::string request(uint64_t first, uint64_t count) const;
  /// How many bytes of text were not UTF-8, which protobuf's strings must be.
  [[nodiscard]] size_t replaced_bytes() const { return replaced_; }

 private:
  struct Piece {
    size_t start = 0;
    size_t size = 0;

    bool operator==(const Piece&) const = default;
  };
  /// The resource and the scope are a ResourceLogs and a ScopeLogs without their children. Neighbours share them.
  struct Entry {
    Piece resource;
    Piece scope;
    Piece record;
  };

  Piece keep(Message message, std::string_view protobuf);
  [[nodiscard]] std::string_view text_of(Piece piece) const {
    return std::string_view(text_).substr(piece.start, piece.size);
  }
  /// Appends what a Request, a ResourceLogs or a ScopeLogs holds of `entries`.
  void append_children(std::string& out, Message parent, std::span<const Entry> entries) const;

  Format format_;
  Value resource_;
  std::string text_;
  std::vector<Entry> entries_;
  std::string last_resource_;  // as protobuf
  std::string last_scope_;
  std::string room_;
  size_t replaced_ = 0;
};

}  // namespace lagline::otlp
