#pragma once

// The messages of fluentd's forward protocol. Each is one MessagePack array, whose second item tells its mode:
//
//   Message                  [tag, time, record, options]
//   Forward                  [tag, [entry, ...], options]
//   PackedForward            [tag, bytes of entries in a row, options]
//   CompressedPackedForward  the same, gzipped, with the option "compressed": "gzip"
//
//   entry = [time, record], or from Fluent Bit [[time, metadata], record]
//
// The options may be left out. With the option "chunk": ID, the receiver replies {"ack": ID}.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/msgpack.h"

namespace lagline::forward {

constexpr std::string_view kHeartbeat{"\0", 1};  // over UDP, both ways
constexpr std::string_view kKeepAlive = "\xC0";

struct Entry {
  Instant time;
  std::string_view record;  // a map that MsgpackReader is sure to read
};

struct Message {
  std::string_view tag;
  std::vector<Entry> entries;
  size_t invalid_entries = 0;  // left out for their time or their record
  std::string_view first_fault;
  std::optional<std::string_view> chunk_id;
};

/// Checks a whole message before any of it is taken, and reuses its memory for the next.
class MessageReader {
 public:
  /// The result views `bytes` and this reader. Entries with no time get `now`.
  Result<const Message*> read(std::string_view bytes, size_t unpacked_limit, Instant now);
  /// Ends the last result, and frees what it took if that was much.
  void release();

 private:
  using Fault = std::optional<Failure>;

  Fault read_parts(std::string_view bytes, size_t unpacked_limit);
  Fault read_options(MsgpackReader& in);
  Fault read_packed(std::string_view packed, size_t unpacked_limit);
  Fault read_entry(MsgpackReader& in, bool zero_is_now);
  Fault read_time_and_record(MsgpackReader& in, bool zero_is_now);
  Result<Instant> time_of(std::string_view bytes, bool zero_is_now);
  void note_invalid(std::string_view fault);

  Message message_;
  Instant now_;
  bool gzipped_ = false;
  std::string unpacked_;
  Arena arena_;
};

/// Whether a message failed for a limit, and not for its form.
bool is_too_large(Failure failure);

void append_entry(std::string& out, Instant time, const Value& record, bool whole_seconds);

struct PackedOptions {
  size_t entry_count = 0;
  bool gzipped = false;
  std::optional<std::string_view> chunk_id;
};
std::string encode_packed(std::string_view tag, std::string_view entries, const PackedOptions& options);

std::string encode_ack(std::string_view chunk_id, bool as_json);
bool is_ack_of(std::string_view reply, std::string_view chunk_id);

}  // namespace lagline::forward
