#include "pipeline/replay/set_aside_reader.h"

#include <bit>
#include <charconv>

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "pipeline/os/text_file.h"
#include "pipeline/storage/frame.h"

namespace lagline {
namespace {

constexpr size_t kReadSize = 64 << 10;
constexpr size_t kLongestLine = 256 << 20;

/// As RecordId::to_string() writes it.
std::optional<RecordId> parse_record_id(std::string_view digits) {
  constexpr size_t kHalf = 16;
  const auto read = [&](size_t start, uint64_t& number) {
    const char* end = digits.data() + start + kHalf;
    return std::from_chars(digits.data() + start, end, number, 16).ptr == end;
  };
  RecordId id;
  if (digits.size() == 2 * kHalf && read(0, id.origin) && read(kHalf, id.serial)) return id;
  return std::nullopt;
}

Instant time_of(const Value& text) {
  if (text.is_text()) {
    if (const Result<Moment> moment = parse_iso8601(text.as_text(), TimeZone::utc())) {
      if (const Result<Instant> time = moment->instant()) return *time;
    }
  }
  fail(R"(it needs a "time" like "2027-01-05T10:02:03Z")");
}

}  // namespace

SetAsideReader::SetAsideReader(Disk& disk, std::string path, Position from)
    : path_(std::move(path)), file_(disk.open_to_read(path_)), position_(from) {
  if (!file_) fail("{} is gone", printable(path_, 1000));
}

std::optional<SetAsideReader::Entry> SetAsideReader::next(Arena& arena) {
  while (const std::optional<std::string_view> line = next_line()) {
    if (position_.lines == 1) refuse_unless_text(*line, path_);
    const std::string_view text = trim(without_bom(*line));
    if (text.empty()) continue;
    try {
      return parse(text, arena);
    } catch (const Error& error) {
      fail("{}:{}: {}", printable(path_, 1000), position_.lines, error.cause());
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> SetAsideReader::next_line() {
  size_t end = buffer_.find('\n', consumed_);
  while (end == std::string::npos) {
    buffer_.erase(0, std::exchange(consumed_, 0));
    const size_t held = buffer_.size();
    if (held > kLongestLine) {
      fail("{}:{}: the line is longer than {}", printable(path_, 1000), position_.lines + 1,
           describe_size(kLongestLine));
    }
    buffer_.resize(held + kReadSize);
    buffer_.resize(held + file_->read(position_.offset + held, std::span(buffer_).subspan(held)));
    if (buffer_.empty()) return std::nullopt;
    end = buffer_.size() == held ? held - 1 : buffer_.find('\n', held);
  }
  const std::string_view line = std::string_view(buffer_).substr(consumed_, end + 1 - consumed_);
  consumed_ = end + 1;
  position_ = {position_.offset + line.size(), position_.lines + 1, std::rotl(position_.hash, 1) + checksum(line)};
  return line;
}

SetAsideReader::Entry SetAsideReader::parse(std::string_view line, Arena& arena) {
  const Result<Value> shown = json_.read(line, arena);
  if (!shown) fail("each line must be one JSON object: {}", shown.reason());
  const Value object = exact_copy_.restore(*shown, arena);
  const Value tag = member(object, "tag");
  const Value record = member(object, "record");
  const Value metadata = member(object, "metadata");
  const Value id = member(object, "id");
  if (!record.is_object()) fail(R"(it needs an object in "record")");
  if (!tag.is_text()) fail(R"(it needs a text in "tag")");
  if (!metadata.is_null() && !metadata.is_object()) fail(R"("metadata" must be an object)");

  // Earlier releases wrote no id. This one is the same in every replay of the file.
  std::optional<RecordId> known = RecordId{checksum(path_.substr(path_.rfind('/') + 1)), position_.lines};
  if (!id.is_null()) known = id.is_text() ? parse_record_id(id.as_text()) : std::nullopt;
  if (!known) fail(R"("id" must be 32 hex digits, or be left out)");
  return {tag.as_text(), time_of(member(object, "time")), record, metadata, *known};
}

}  // namespace lagline
