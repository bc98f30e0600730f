#pragma once

// The messages of fluentd's forward protocol. Each is one MessagePack array, whose second item tells its mode:
//
//   Message                  [tag, time, record, options]
//   Forward                  [tag, [entry, ...], options]
//   PackedForward            [tag, bytes of entries in a row, options]
//   CompressedPackedForward  the same, compressed, with the option "compressed": "gzip" or "zstd"
//
//   entry = [time, record], or from Fluent Bit [[time, metadata], record]
//
// The options may be left out. With the option "chunk": ID, the receiver replies {"ack": ID}.
//
// Between laglines, the option "lagline" holds a sender's report, and the ack of such a message has the receiver's
// clock under the same key, in nanoseconds since 1970. A heartbeat is a message with a report and no entries. Other
// receivers would warn of its tag, so it follows a hello, which they take for keep-alives and which lagline answers
// with its clock.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/inflating_reader.h"
#include "formats/msgpack.h"
#include "formats/record.h"

namespace lagline::forward {

constexpr std::string_view kHeartbeat{"\0", 1};  // over UDP, both ways
constexpr size_t kLargestRecord = 16 << 20;      // that lagline takes
constexpr std::string_view kKeepAlive = "\xC0";
constexpr std::string_view kHello = "\xC0\xC0\xC0\xC0\xC0\xC0\xC0";

struct Entry {
  Instant time;
  std::string_view record;    // a map that MsgpackReader reads, unless it has too many values
  std::string_view metadata;  // likewise; empty if it has none
};

struct Message {
  std::string_view tag;
  size_t invalid_entries = 0;  // left out for their time or their record
  std::string_view first_fault;
  std::optional<std::string_view> chunk_id;
  std::optional<std::string_view> report;
  bool is_one_record = false;  // it is in the Message mode
  bool lacks_times = false;    // some entry has none
};

/// Validates a whole message before returning any entry. A large message is read twice, in parts, so that memory use
/// does not grow with its size.
class MessageReader {
 public:
  /// The result views `bytes` and this reader. Entries with no time get `now`.
  Result<Message> read(std::string_view bytes, size_t decompressed_limit, Instant now);
  /// The next entries of the message that was read, valid until the next call. Empty only at the message's end.
  std::span<const Entry> next_entries();

 private:
  using Fault = std::optional<Failure>;
  /// Where a message's entries are, and in which form.
  struct Body {
    std::string_view bytes;
    std::optional<size_t> count;  // none in PackedForward mode
    std::optional<Compression> compression;
  };

  Fault read_parts(std::string_view bytes);
  Fault read_options(MsgpackReader in);
  Fault check_entries();
  void rewind();
  [[nodiscard]] bool has_entries_left() const;
  Fault read_stretch();
  Fault read_entry(MsgpackReader& in);
  Fault read_time_and_record(MsgpackReader& in, size_t extras);
  Result<Instant> time_of(std::string_view bytes);
  void note_invalid(std::string_view fault);

  Message message_;
  Instant now_;
  size_t decompressed_limit_ = 0;
  Body body_;
  InflatingReader inflating_;
  std::optional<size_t> entries_left_;
  std::vector<Entry> entries_;  // read, and not yet handed out
  std::vector<Entry> handed_out_;
  Arena arena_;
};

/// The values of the option "compressed".
constexpr std::array<std::pair<std::string_view, std::optional<Compression>>, 3> kCompressions{
    {{"text", std::nullopt}, {"gzip", Compression::Gzip}, {"zstd", Compression::Zstd}}};

/// Whether a message failed because it was too large, and not because it was malformed.
bool is_too_large(Failure failure);

struct EntryOptions {
  bool whole_seconds = false;
  bool with_metadata = false;  // which fluentd does not understand
};
void append_entry(std::string& out, const Record& record, EntryOptions options);

struct PackedOptions {
  size_t entry_count = 0;
  std::optional<Compression> compression;
  std::optional<std::string_view> chunk_id;
  std::string_view report;  // empty for none
};
std::string encode_packed(std::string_view tag, std::string entries, const PackedOptions& options);
/// The same in two parts, for sending it with different options.
std::string encode_packed_start(std::string_view tag, std::string entries);
std::string encode_options(const PackedOptions& options);

std::string encode_ack(std::string_view chunk_id, bool as_json, std::optional<Instant> clock = std::nullopt);
std::string encode_hello_reply(Instant clock);
/// The clock in either of these.
std::optional<Instant> clock_in(std::string_view reply);
bool is_ack_of(std::string_view reply, std::string_view chunk_id);

}  // namespace lagline::forward
