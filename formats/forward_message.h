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
#include "formats/unpacker.h"

namespace lagline::forward {

constexpr std::string_view kHeartbeat{"\0", 1};  // over UDP, both ways
constexpr std::string_view kKeepAlive = "\xC0";

struct Entry {
  Instant time;
  std::string_view record;  // a map that MsgpackReader is sure to read
};

struct Message {
  std::string_view tag;
  size_t invalid_entries = 0;  // left out for their time or their record
  std::string_view first_fault;
  std::optional<std::string_view> chunk_id;
};

/// Checks a whole message before any of it is taken. A large one is gone through twice, a stretch at a time, so that
/// the memory that this takes does not grow with it.
class MessageReader {
 public:
  /// The result views `bytes` and this reader. Entries with no time get `now`.
  Result<Message> read(std::string_view bytes, size_t unpacked_limit, Instant now);
  /// The next entries of the message that was read, valid until the next call. There are none only at its end.
  std::span<const Entry> next_entries();

 private:
  using Fault = std::optional<Failure>;
  /// Where a message's entries are, and in which form.
  struct Body {
    std::string_view bytes;
    std::optional<size_t> count;  // none if they are packed
    bool gzipped = false;
  };

  Fault read_parts(std::string_view bytes);
  Fault read_options(MsgpackReader in);
  Fault check_entries();
  void rewind();
  [[nodiscard]] bool has_entries_left() const;
  Fault read_stretch();
  Fault read_entry(MsgpackReader& in);
  Fault read_time_and_record(MsgpackReader& in, size_t extras);
  [[nodiscard]] Result<Instant> time_of(std::string_view bytes) const;
  void note_invalid(std::string_view fault);

  Message message_;
  Instant now_;
  size_t unpacked_limit_ = 0;
  Body body_;
  Unpacker unpacker_;
  std::optional<size_t> entries_left_;
  std::vector<Entry> entries_;  // read, and not yet handed out
  std::vector<Entry> handed_out_;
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
std::string encode_packed(std::string_view tag, std::string entries, const PackedOptions& options);

std::string encode_ack(std::string_view chunk_id, bool as_json);
bool is_ack_of(std::string_view reply, std::string_view chunk_id);

}  // namespace lagline::forward
