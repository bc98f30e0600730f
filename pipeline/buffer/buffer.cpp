#include "pipeline/buffer/buffer.h"

#include "formats/units.h"

namespace lagline {
namespace {

constexpr Metric kRecords{"lagline_buffer_records", "Records that wait in an output's buffer."};
constexpr Metric kBytes{"lagline_buffer_bytes", "Their size, as it counts towards total_limit_size."};
constexpr Metric kLimit{"lagline_buffer_limit_bytes", "The buffer's total_limit_size."};
constexpr Metric kOldest{"lagline_buffer_oldest_record_age_seconds", "How long the oldest of them has waited."};
constexpr Metric kRetries{"lagline_buffer_retries_total", "Sends of a chunk that failed."};
constexpr Metric kRetrying{"lagline_buffer_retrying", "1 while the last send has failed, else 0."};

}  // namespace

/// One more sending thread, for flush_thread_count.
class Buffer::ExtraSender final : public Source {
 public:
  explicit ExtraSender(Buffer& buffer) : buffer_(buffer) {}

  void start(Emitter& emitter) override { buffer_.wakers_.push_back(&emitter.waker()); }
  Duration poll() override { return buffer_.send_or_sleep(); }

 private:
  Buffer& buffer_;
};

Buffer::Buffer(const Plan& plan, const Setup& setup)
    : plan_(plan),
      options_(plan.options),
      name_(BufferLog::folder_name(plan.state_name)),
      name_without_id_(BufferLog::folder_name(plan.name_without_id)),
      host_(setup.host()),
      roster_(setup.roster()),
      reporter_(setup.reporter()),
      cutter_(options_, [this](const Batch& batch) { return plan_.output.weigh(batch); }),
      in_memory_(options_.in_memory()),
      index_(options_, cutter_) {
  setup.claim("the buffer " + name_, "give each its own @id");
  setup.add_sender(*this);
  for (int64_t i = 1; i < options_.flush_thread_count; ++i) {
    setup.add_sender(*extra_senders_.emplace_back(std::make_unique<ExtraSender>(*this)));
  }
  setup.metrics().add([this](MetricWriter& out) { collect(out); });
}

Buffer::~Buffer() = default;

std::vector<BufferedOutput*> Buffer::outputs() const {
  auto* secondary = plan_.secondary != nullptr ? dynamic_cast<BufferedOutput*>(&plan_.secondary->output()) : nullptr;
  return secondary != nullptr ? std::vector{&plan_.output, secondary} : std::vector{&plan_.output};
}

std::optional<Backlog> Buffer::backlog(Instant /*now*/) const {
  const std::lock_guard lock(mutex_);
  if (index_.chunks().empty()) return std::nullopt;
  const IndexedChunk& oldest = index_.chunks().begin()->second;
  return Backlog{.place = "buffer of " + reporter_.id(),
                 .records = index_.records(),
                 .bytes = index_.bytes(),
                 .since = oldest.since,
                 .last_left = last_left_,
                 .why = retry_ ? last_error_ : why_waiting(oldest),
                 .failing = retry_.has_value()};
}

std::string Buffer::why_waiting(const IndexedChunk& chunk) const {
  if (chunk.state == IndexedChunk::State::Taken) return "its send has not finished";
  if (chunk.state == IndexedChunk::State::Queued || chunk.due <= last_look_) return "other chunks are being sent first";
  if (options_.flush_mode == BufferOptions::FlushMode::Interval) {
    return "it waits for its flush_interval of " + describe_duration(options_.flush_interval);
  }
  if (!options_.keys.timekey) return "it waits for its chunk to fill, with flush_mode lazy";
  return fmt::format("it waits for the end of its timekey of {} and its timekey_wait of {}",
                     describe_duration(*options_.timekey), describe_duration(options_.timekey_wait));
}

BufferFigures Buffer::figures() const {
  const std::lock_guard lock(mutex_);
  BufferFigures figures = totals_;
  index_.describe(figures);
  if (retry_) figures.retry = {retry_->start, retry_->steps, std::max(retry_->next, retry_->start)};
  return figures;
}

void Buffer::collect(MetricWriter& out) const {
  const Labels labels = reporter_.labels();
  const Instant now = host_.clock.now();
  const std::lock_guard lock(mutex_);
  const Instant since = index_.chunks().empty() ? now : index_.chunks().begin()->second.since;
  out.gauge(kRecords, labels, static_cast<double>(index_.records()));
  out.gauge(kBytes, labels, static_cast<double>(index_.bytes()));
  out.gauge(kLimit, labels, static_cast<double>(options_.total_limit_size->bytes));
  out.gauge(kOldest, labels, to_seconds(now - std::min(since, now)));
  out.counter(kRetries, labels, totals_.retry_count);
  out.gauge(kRetrying, labels, retry_ ? 1 : 0);
}

}  // namespace lagline
