#include "pipeline/stream/embedded_stream.h"

#include <algorithm>
#include <mutex>

#include "pipeline/os/waker.h"
#include "pipeline/storage/store.h"

namespace lagline {
namespace {

constexpr Metric kRetainedBytes{"lagline_stream_retained_bytes", "Size on disk of an embedded stream."};

/// Two's-complement arithmetic, since the difference of two times may not fit but the way back is still exact.
int64_t wrapping_add(int64_t a, int64_t b, int sign = 1) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b) * static_cast<uint64_t>(sign));
}

std::string_view key_text(const Value* value, std::string& scratch) {
  if (value == nullptr) return {};
  if (value->is_text()) return value->as_text();
  scratch.clear();
  append_text(scratch, *value);
  return scratch;
}

}  // namespace

void decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                         std::vector<StreamRecord>& records) {
  ByteReader in(frame.payload);
  const std::string_view tag = in.text();
  int64_t nanos = 0;
  for (uint32_t i = 0; i < frame.header.count; ++i) {
    const auto shard = static_cast<uint32_t>(in.varint());
    const std::string_view key = in.text();
    nanos = wrapping_add(nanos, in.signed_varint());
    const std::string_view rest = in.rest();
    const Value data = unpack_selected(in, fields, arena);
    records.push_back({data, instant_from_nanos(nanos), frame.header.time, tag, key, shard,
                       frame.header.first_index + i, rest.substr(0, rest.size() - in.rest().size())});
  }
}

class EmbeddedStream::Reader final : public StreamReader {
 public:
  Reader(const EmbeddedStream& stream, LogPosition from, const ReadRequest& request)
      : stream_(stream),
        reader_(stream.log(), from),
        fields_(request.fields),
        reporter_(request.reporter),
        shown_(from) {}

  bool read(Arena& arena, std::vector<StreamRecord>& records) override {
    const std::optional<StoredFrame> frame = reader_.next(arena);
    if (frame) decode_stream_frame(*frame, fields_, arena, records);
    if (reporter_ != nullptr) report(reader_.take_losses());
    const std::lock_guard lock(mutex_);
    shown_ = reader_.position();
    return frame.has_value();
  }

  [[nodiscard]] std::string position() const override {
    ByteWriter out;
    out.varint(reader_.position().offset);
    out.varint(reader_.position().index);
    return out.str();
  }

  [[nodiscard]] std::vector<ShardLag> lag(Instant now) const override {
    const std::vector<std::optional<Instant>> arrivals = oldest_unread_arrivals();
    std::vector<ShardLag> lags;
    for (uint32_t shard = 0; shard < arrivals.size(); ++shard) {
      if (!arrivals[shard] && !stream_.shard_map_.shards()[shard].open) continue;
      lags.push_back({shard, std::max(now - arrivals[shard].value_or(now), Duration::zero())});
    }
    return lags;
  }

  [[nodiscard]] uint64_t unread() const override {
    const uint64_t read = shown().index;
    return std::max(stream_.log().end().position.index, read) - read;
  }

 private:
  [[nodiscard]] LogPosition shown() const {
    const std::lock_guard lock(mutex_);
    return shown_;
  }

  /// By shard. A shard whose next record lies too far ahead to look for gets the time at which the search ended.
  [[nodiscard]] std::vector<std::optional<Instant>> oldest_unread_arrivals() const {
    constexpr size_t kMostBytesToSearch = 4 << 20;
    std::vector<std::optional<Instant>> arrivals(stream_.shard_ends_.size());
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
      const bool giving_up = ahead.position().offset - from.offset > kMostBytesToSearch;
      sought = false;
      for (size_t shard = 0; shard < arrivals.size(); ++shard) {
        if (arrivals[shard] || stream_.shard_ends_[shard] <= ahead.position().index) continue;
        if (giving_up) arrivals[shard] = frame->header.time;
        sought = !giving_up;
      }
    }
    return arrivals;
  }

  void report(const LogReader::Losses& losses) const {
    for (const Damage& damage : losses.damage) reporter_->log(LogLevel::Error, "skipping {}", damage.to_string());
    reporter_->count_dropped("damaged", losses.damaged_records, [&] {
      return fmt::format("{} records of stream {} are damaged", losses.damaged_records, stream_.name());
    });
    reporter_->count_dropped("expired", losses.expired_records, [&] {
      return fmt::format("{} records of stream {} were removed before they were read; is its retention too short?",
                         losses.expired_records, stream_.name());
    });
  }

  const EmbeddedStream& stream_;
  LogReader reader_;
  FieldSelection fields_;
  Reporter* reporter_;
  mutable std::mutex mutex_;
  LogPosition shown_;  // the reader's position, for other threads
};

void EmbeddedStream::define(std::string name, uint32_t shard_count, Retention retention, const Setup& setup) {
  name_ = std::move(name);
  shard_count_ = shard_count;
  retention_ = retention;
  clock_ = &setup.clock();
  reporter_ = &setup.reporter();
  setup.metrics().add([this](MetricWriter& out) {
    const auto segments = log_->segments();
    const uint64_t bytes = segments.empty() ? 0 : segments.back().end - segments.front().start;
    out.gauge(kRetainedBytes, {{"stream", name_}}, static_cast<double>(bytes));
  });
}

void EmbeddedStream::open(Store& store) {
  log_ = &store.open_log("streams/" + name_, retention_);
  load_shard_map(store);
  while (shard_ends_.size() < shard_map_.shards().size()) shard_ends_.emplace_back(log_->end().position.index);
}

void EmbeddedStream::load_shard_map(Store& store) {
  const std::string key = "stream/" + name_;
  created_millis_ = std::max<int64_t>(0, epoch_millis(clock_->now()));
  if (const std::optional<std::string> saved = store.get(key)) {
    ByteReader in(*saved);
    created_millis_ = in.signed_varint();
    shard_map_.restore(in);
    const size_t count = shard_map_.open_shards().size();
    if (count == shard_count_ || store.access() == Store::Access::Snapshot) return;
    reporter_->log(LogLevel::Info, "closing {} shards, whose records stay, and opening {}", count, shard_count_);
  }
  shard_map_.divide_evenly(shard_count_);
  ByteWriter out;
  out.signed_varint(created_millis_);
  shard_map_.save(out);
  Transaction transaction;
  transaction.put(key, out.str());
  store.submit(std::move(transaction));
}

void EmbeddedStream::append(const Batch& batch, const FieldPath* partition_key, Transaction& transaction) {
  constexpr size_t kUsualRecordSize = 320;
  const size_t count = batch.records.size();
  const std::vector<uint32_t>& open = shard_map_.open_shards();
  std::vector<bool> touched(shard_ends_.size());
  uint64_t turn = spread_.fetch_add(count);
  std::string scratch;
  int64_t previous_nanos = 0;

  Frame frame(count * kUsualRecordSize);
  ByteWriter& out = frame.payload();
  out.text(batch.tag);
  for (const Record& record : batch.records) {
    const std::string_view key = key_text(partition_key != nullptr ? partition_key->find(record) : nullptr, scratch);
    const uint32_t shard =
        key.empty() || open.size() == 1 ? open[turn++ % open.size()] : shard_map_.shard_for(hash_key_of(key));
    touched[shard] = true;
    out.varint(shard);
    out.text(key);
    out.signed_varint(wrapping_add(epoch_nanos(record.time), previous_nanos, -1));
    previous_nanos = epoch_nanos(record.time);
    pack(out, record.object());
  }
  frame.seal(count);

  reporter_->count_in(count);
  transaction.append(*log_, std::move(frame));
  transaction.after_commit([this, count, touched = std::move(touched)] {
    reporter_->count_out(count);
    const uint64_t end = log_->end().position.index;
    for (size_t shard = 0; shard < touched.size(); ++shard) {
      if (touched[shard]) shard_ends_[shard] = end;
    }
  });
}

std::unique_ptr<StreamReader> EmbeddedStream::open_reader(const ReadRequest& request) {
  if (const Waker* waker = request.waker) log_->on_publish([waker] { waker->wake(); });
  LogPosition from = request.position ? decode_position(*request.position) : LogReader::seek(*log_, request.start);
  if (from.offset > log_->end().position.offset) {
    if (request.reporter != nullptr) {
      request.reporter->log(LogLevel::Warn, "stream {} ends before the saved position; reading all of it", name_);
    }
    from = LogReader::seek(*log_, Instant::min());
  }
  return std::make_unique<Reader>(*this, from, request);
}

// Of one width and with no leading zero, so that text order is numeric order. The creation time tells a stream from
// an earlier one of the same name.
std::string EmbeddedStream::sequence_number(uint32_t shard, uint64_t index) const {
  return fmt::format("1{:013}{:020}{:06}", created_millis_, index, shard);
}

LogPosition EmbeddedStream::decode_position(std::string_view position) {
  ByteReader in(position);
  return {in.varint(), in.varint()};
}

}  // namespace lagline
