// How a consumer reads an embedded stream.

#include <algorithm>

#include "pipeline/os/waker.h"
#include "pipeline/stream/embedded_stream.h"
#include "pipeline/stream/raw_records.h"

namespace lagline {
namespace {

class Reader final : public StreamReader {
 public:
  Reader(const EmbeddedStream& stream, const Clock& clock, LogPosition from, const ReadRequest& request)
      : stream_(stream),
        clock_(clock),
        reader_(stream.log(), from),
        reader_offset_(stream.log().reader_offsets().add(from.offset)),
        committed_(stream.log().consumers().add(from.offset)),
        fields_(request.fields),
        reporter_(request.reporter),
        keeps_damage_(!request.consumer.empty()),
        shown_(from) {}

  bool read(Arena& arena, std::vector<StreamRecord>& records) override {
    const size_t before = records.size();
    std::optional<Backlog> fault;
    size_t senseless = 0;
    try {
      while (records.size() == before) {
        const std::optional<StoredFrame> frame = reader_.next(arena);
        if (!frame) break;
        senseless += decode_stream_frame(*frame, fields_, arena, records);
        if (records.size() > before && records.back().data.is_text()) drop_misplaced_aggregates(records, before);
      }
    } catch (const Error& error) {
      fault = Backlog{.since = fault_ ? fault_->since : clock_.now(), .why = error.what()};
    }
    if (reporter_ != nullptr) report(reader_.take_losses(), senseless, fault);
    *reader_offset_ = reader_.position().offset;
    const std::lock_guard lock(mutex_);
    shown_ = reader_.position();
    fault_ = std::move(fault);
    return records.size() > before;
  }

  bool await_more(const Cancelled& /*cancelled*/) override {
    if (fault_) throw Error(fault_->why);
    return false;
  }

  void acknowledge(const std::string& position) override {
    *committed_ = EmbeddedStream::decode_position(position).offset;
  }

  [[nodiscard]] std::optional<Backlog> fault() const override {
    const std::lock_guard lock(mutex_);
    return fault_;
  }

  [[nodiscard]] std::string position() const override {
    ByteWriter out;
    out.varint(reader_.position().offset);
    out.varint(reader_.position().index);
    return out.str();
  }

  [[nodiscard]] bool precedes(const StreamRecord& record, std::string_view position) const override {
    return record.index < EmbeddedStream::decode_position(position).index;
  }
  [[nodiscard]] bool has_reached(std::string_view position) const override {
    return reader_.position().offset >= EmbeddedStream::decode_position(position).offset;
  }

  [[nodiscard]] std::vector<ShardLag> lag(Instant now) const override {
    std::vector<std::optional<Instant>> arrivals;
    try {
      arrivals = oldest_unread_arrivals();
    } catch (const Error&) {
      // read() will hit the same error and report it.
    }
    const std::shared_ptr<const ShardMap> map = stream_.shard_map();
    std::vector<ShardLag> lags;
    for (uint32_t shard = 0; shard < std::min(arrivals.size(), map->shards().size()); ++shard) {
      if (!arrivals[shard] && map->shards()[shard].closed) continue;
      lags.push_back({shard, std::max(now - arrivals[shard].value_or(now), Duration::zero())});
    }
    return lags;
  }

  [[nodiscard]] uint64_t unread() const override {
    const uint64_t read = shown().index;
    return std::max(stream_.log().end().position.index, read) - read;
  }

 private:
  void drop_misplaced_aggregates(std::vector<StreamRecord>& records, size_t first) const {
    const std::shared_ptr<const ShardMap> map = stream_.shard_map();
    const auto is_dropped = [&](const StreamRecord& record) {
      return record.data.is_text() && record.shard < map->shards().size() &&
             drops_as_misplaced(record.data.as_text(), map->shards()[record.shard], reporter_);
    };
    records.erase(std::remove_if(records.begin() + static_cast<ptrdiff_t>(first), records.end(), is_dropped),
                  records.end());
  }

  [[nodiscard]] LogPosition shown() const {
    const std::lock_guard lock(mutex_);
    return shown_;
  }

  /// Indexed by shard. If a shard's next record is too far ahead to search for, it gets the time where
  /// the search ended.
  [[nodiscard]] std::vector<std::optional<Instant>> oldest_unread_arrivals() const {
    constexpr size_t kMaxBytesToSearch = 1 << 20;
    constexpr size_t kMaxRecordsToSearch = 16 << 10;
    const std::vector<uint64_t> ends = stream_.shard_ends();
    std::vector<std::optional<Instant>> arrivals(ends.size());
    const LogPosition from = shown();
    LogReader ahead(stream_.log(), from);
    Arena arena;
    std::vector<StreamRecord> records;
    for (bool sought = true; sought; arena.clear(), records.clear()) {
      const std::optional<StoredFrame> frame = ahead.next(arena);
      if (!frame) break;
      decode_stream_frame(*frame, {}, arena, records);
      for (const StreamRecord& record : records) {
        if (record.shard < arrivals.size() && !arrivals[record.shard]) arrivals[record.shard] = record.arrival;
      }
      const bool giving_up = ahead.position().offset - from.offset > kMaxBytesToSearch ||
                             ahead.position().index - from.index > kMaxRecordsToSearch;
      sought = false;
      for (size_t shard = 0; shard < arrivals.size(); ++shard) {
        if (arrivals[shard] || ends[shard] <= ahead.position().index) continue;
        if (giving_up) arrivals[shard] = frame->header.time;
        sought = !giving_up;
      }
    }
    return arrivals;
  }

  void report(LogReader::Losses losses, size_t senseless, const std::optional<Backlog>& fault) const {
    if (fault) reporter_->count_event("disk_error", 1, [&] { return fault->why + "; trying again"; });
    for (const Damage& damage : losses.damage) {
      reporter_->count_event("damage", 1);
      reporter_->log(LogLevel::Error, "{}", keeps_damage_ ? stream_.log().set_aside(damage) : damage.to_string());
    }
    losses.damaged_records += senseless;
    reporter_->count_dropped("damaged", losses.damaged_records, [&] {
      return fmt::format("{} records of stream {} are damaged or missing", losses.damaged_records, stream_.name());
    });
    reporter_->count_dropped("expired", losses.expired_records, [&] {
      return fmt::format(
          "{} records of stream {} were removed before they were read, by retention_size or expire_unread",
          losses.expired_records, stream_.name());
    });
  }

  const EmbeddedStream& stream_;
  const Clock& clock_;
  LogReader reader_;
  ReaderOffset reader_offset_;
  ReaderOffset committed_;
  FieldSelection fields_;
  Reporter* reporter_;
  const bool keeps_damage_;  // a command has no consumer's name, and must write nothing
  mutable std::mutex mutex_;
  LogPosition shown_;  // the reader's position, for other threads
  std::optional<Backlog> fault_;
};

}  // namespace

std::unique_ptr<StreamReader> EmbeddedStream::open_reader(const ReadRequest& request) {
  if (const Waker* waker = request.waker) log_->on_publish([waker] { waker->wake(); });
  LogPosition from = request.position ? decode_position(*request.position) : LogReader::seek(*log_, request.start);
  if (from.offset > log_->end().position.offset) {
    if (request.reporter != nullptr) {
      request.reporter->log(LogLevel::Warn, "stream {} ends before the saved position; reading all of it", name());
    }
    from = LogReader::seek(*log_, Instant::min());
  }
  return std::make_unique<Reader>(*this, *clock_, from, request);
}

LogPosition EmbeddedStream::decode_position(std::string_view position) {
  ByteReader in(position);
  return {in.varint(), in.varint()};
}

}  // namespace lagline
