#include "pipeline/storage/frame_run.h"

#include <lz4.h>

#include <array>

#include "formats/error.h"

namespace lagline {
namespace {

constexpr char kContinuationMark = '\xF8';
// These bound what a reader decodes to reach one frame, and what damage costs.
constexpr size_t kLargestRun = 48 << 10;
constexpr Duration kLongestRun = std::chrono::minutes(1);
constexpr size_t kLargestCompressed = LZ4_COMPRESSBOUND(kLargestPayloadInRun);

}  // namespace

struct FrameRunWriter::Run {
  [[nodiscard]] bool takes(std::string_view payload, uint64_t offset, Instant time) const {
    const bool has_room = history.size() + payload.size() <= kLargestRun && offset - start <= kLargestRun;
    return has_room && time >= latest && time - started <= kLongestRun;
  }

  uint64_t start = 0;
  Instant started;
  Instant latest;
  ByteWriter history;  // the payloads so far; LZ4 points into it
  std::unique_ptr<LZ4_stream_t, decltype(&LZ4_freeStream)> stream{nullptr, LZ4_freeStream};
  ByteWriter encoded;
};

FrameRunWriter::FrameRunWriter() = default;
FrameRunWriter::~FrameRunWriter() = default;

void FrameRunWriter::end_run() { run_.reset(); }

std::string_view FrameRunWriter::encode(Frame& frame, uint64_t offset, uint64_t first_index, Instant time) {
  const std::string_view payload = frame.payload();
  if (payload.size() > kLargestPayloadInRun) {
    end_run();
    return frame.stamp(first_index, time);
  }
  if (!run_ || !run_->takes(payload, offset, time)) {
    run_ = std::make_unique<Run>(Run{offset, time, time});
    run_->history.raw(payload);
    return frame.stamp(first_index, time);
  }

  Run& run = *run_;
  if (!run.stream) {
    run.history.reserve(kLargestRun);
    run.stream.reset(LZ4_createStream());
    LZ4_loadDict(run.stream.get(), run.history.view().data(), static_cast<int>(run.history.size()));
  }
  run.history.raw(payload);
  std::array<char, kLargestCompressed> compressed;
  const int size =
      LZ4_compress_fast_continue(run.stream.get(), run.history.view().end() - payload.size(), compressed.data(),
                                 static_cast<int>(payload.size()), kLargestCompressed, 1);
  ByteWriter& out = run.encoded;
  out.clear();
  out.fixed(kContinuationMark);
  out.varint(offset - run.start);
  out.varint(frame.count());
  out.varint((time - std::exchange(run.latest, time)).count());
  out.text({compressed.data(), static_cast<size_t>(size)});
  out.fixed(short_checksum(out.view()));
  return out.view();
}

std::optional<Continuation> Continuation::decode(std::string_view bytes) try {
  if (!bytes.starts_with(kContinuationMark)) return std::nullopt;
  ByteReader in(bytes.substr(1));
  const auto number_up_to = [&](uint64_t most) {
    const uint64_t number = in.varint();
    if (number > most) ByteReader::malformed();
    return number;
  };
  Continuation found{number_up_to(kLargestRun), static_cast<uint32_t>(number_up_to(UINT32_MAX)),
                     Duration(number_up_to(kLongestRun.count()))};
  const uint64_t compressed_size = number_up_to(kLargestCompressed);
  found.header_size = bytes.size() - in.rest().size();
  found.size = found.header_size + compressed_size + sizeof(uint32_t);
  return found;
} catch (const Error&) {
  return std::nullopt;
}

uint64_t FrameRunReader::resume(uint64_t run_start, uint64_t offset) {
  if (start_ != run_start || end_ > offset) start_ = end_ = run_start;
  return end_;
}

bool FrameRunReader::decode(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = end_ == start_ ? decode_first(bytes) : decode_next(bytes);
    if (size == 0) return false;
    end_ += size;
    bytes.remove_prefix(size);
  }
  return true;
}

/// Returns the frame's size, or 0 if it is damaged.
size_t FrameRunReader::decode_first(std::string_view bytes) {
  const std::optional<FrameHeader> header = FrameHeader::decode(bytes);
  if (!header || header->payload_size > kLargestPayloadInRun || header->time > kLatestClockReading) return 0;
  const std::string_view payload = bytes.substr(kFrameHeaderSize, header->payload_size);
  if (payload.size() < header->payload_size || checksum(payload) != header->payload_checksum) return 0;
  header_ = *header;
  history_.clear();
  history_.raw(payload);
  return kFrameHeaderSize + payload.size();
}

size_t FrameRunReader::decode_next(std::string_view bytes) {
  const std::optional<Continuation> next = Continuation::decode(bytes);
  if (!next || next->size > bytes.size() || next->back != end_ - start_ || history_.size() > kLargestRun) return 0;
  const std::string_view checked = bytes.substr(0, next->size - sizeof(uint32_t));
  if (ByteReader(bytes.substr(checked.size())).fixed<uint32_t>() != short_checksum(checked)) return 0;

  const std::string_view compressed = checked.substr(next->header_size);
  char* const room = history_.room(kLargestPayloadInRun);
  const int size =
      LZ4_decompress_safe_usingDict(compressed.data(), room, static_cast<int>(compressed.size()), kLargestPayloadInRun,
                                    history_.view().data(), static_cast<int>(history_.size()));
  if (size < 0) return 0;
  history_.keep_until(room + size);
  header_ = {header_.layout, static_cast<uint32_t>(size), header_.first_index + header_.count, next->count,
             header_.time + next->elapsed};
  return next->size;
}

}  // namespace lagline
