#include <list>
#include <mutex>
#include <unordered_map>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/plugin/filter.h"

namespace lagline {
namespace {

class Throttle final : public Filter {
 public:
  static void describe(Schema<Throttle>& s) {
    using Self = Throttle;
    s.summary("Drops the records of a group that exceed a limit for each period of the clock. See filters.md.");
    s.from_fluentd();
    s.option("group_key", &Self::keys_)
        .defaults_to("kubernetes.container_name")
        .help("Fields whose values make a group. A dot leads into an object.");
    s.option("group_bucket_period_s", &Self::period_s_).defaults_to("60").at_least("1").help("Seconds in a period.");
    s.option("group_bucket_limit", &Self::limit_).defaults_to("6000").at_least("1").help("Records in a period.");
    s.option("group_reset_rate_s", &Self::reset_rate_)
        .at_least("-1")
        .help(
            "A group stays blocked in later periods until it has fewer records a second than this, by default "
            "limit / period. -1 frees it in each period, and 0 never.");
    s.option("group_drop_logs", &Self::drops_).defaults_to("true").help("With false, it only warns.");
    s.option("group_warning_delay_s", &Self::warning_delay_)
        .defaults_to("10")
        .at_least("1")
        .help("Least time between warnings of one group.");
    s.option("max_groups", &Self::max_groups_)
        .defaults_to("10000")
        .at_least("1")
        .help("Groups to remember. Beyond that, the one that has been idle longest starts afresh.");
  }

  void configure(const Setup& setup) {
    clock_ = &setup.clock();
    const double allowed_rate = static_cast<double>(limit_) / static_cast<double>(period_s_);
    rate_to_free_ = reset_rate_.value_or(allowed_rate);
    if (rate_to_free_ > allowed_rate) {
      fail_at(setup.where("group_reset_rate_s"),
              "group_reset_rate_s must be at most group_bucket_limit / group_bucket_period_s, which is {}",
              allowed_rate);
    }
    for (const std::string& key : keys_) paths_.push_back(split(key, '.'));
  }

  void apply(Batch& batch, Batch& /*rejected*/, Reporter& reporter) const override {
    const std::lock_guard lock(mutex_);
    const int64_t period = epoch_nanos(clock_->now()) / 1'000'000'000 / period_s_;
    const Duration uptime = clock_->uptime();
    std::string name;
    const size_t dropped = std::erase_if(batch.records, [&](const Record& record) {
      write_name(record, name);
      Bucket& bucket = bucket_of(name, uptime, reporter);
      if (admits(bucket, period, uptime)) return false;
      warn(bucket, uptime, reporter);
      return drops_;
    });
    if (dropped > 0) reporter.count_dropped("filtered_out", dropped);
  }

 private:
  static constexpr size_t kLongestName = 256;

  /// What is known of one group. Its times are uptimes.
  struct Bucket {
    std::string name;
    Duration rate_since;
    int64_t rate_count = 0;
    double rate = 0;  // records a second, as last measured
    int64_t period = 0;
    int64_t count = 0;  // above the limit while the group is blocked
    std::optional<Duration> warned_at;
  };

  void write_name(const Record& record, std::string& name) const {
    name.clear();
    for (const std::vector<std::string_view>& path : paths_) {
      Value value = record.object();
      for (const std::string_view step : path) value = member(value, step);
      if (!name.empty()) name += ',';
      append_json(name, value);
    }
    if (name.size() <= kLongestName) return;
    name = fmt::format("{}...{:x}", name.substr(0, kLongestName), std::hash<std::string>()(name));
  }

  Bucket& bucket_of(const std::string& name, Duration uptime, Reporter& reporter) const {
    if (const auto known = by_name_.find(name); known != by_name_.end()) {
      buckets_.splice(buckets_.begin(), buckets_, known->second);
      return buckets_.front();
    }
    if (std::ssize(buckets_) == max_groups_) {
      by_name_.erase(buckets_.back().name);
      buckets_.pop_back();
      reporter.count_event("group_forgotten", 1);
    }
    buckets_.push_front({name, uptime});
    by_name_.emplace(buckets_.front().name, buckets_.begin());
    return buckets_.front();
  }

  bool admits(Bucket& bucket, int64_t period, Duration uptime) const {
    ++bucket.rate_count;
    if (const double seconds = std::chrono::duration<double>(uptime - bucket.rate_since).count(); seconds >= 1) {
      bucket.rate = static_cast<double>(std::exchange(bucket.rate_count, 0)) / seconds;
      bucket.rate_since = uptime;
    }
    if (bucket.period != period && (bucket.count <= limit_ || rate_to_free_ < 0 || bucket.rate < rate_to_free_)) {
      bucket.period = period;
      bucket.count = 0;
    }
    return ++bucket.count <= limit_;
  }

  void warn(Bucket& bucket, Duration uptime, Reporter& reporter) const {
    if (bucket.warned_at && uptime - *bucket.warned_at < warning_delay_) return;
    bucket.warned_at = uptime;
    reporter.count_event("rate_exceeded", 1, [&] {
      return fmt::format("the group {} has exceeded {} records in {} s{}", printable(bucket.name), limit_, period_s_,
                         drops_ ? ", so its records are dropped" : "");
    });
  }

  std::vector<std::string> keys_;
  int64_t period_s_ = 0;
  int64_t limit_ = 0;
  std::optional<double> reset_rate_;
  bool drops_ = true;
  Duration warning_delay_{};
  int64_t max_groups_ = 0;

  const Clock* clock_ = nullptr;
  double rate_to_free_ = 0;
  std::vector<std::vector<std::string_view>> paths_;
  mutable std::mutex mutex_;
  mutable std::list<Bucket> buckets_;  // the last used comes first
  mutable std::unordered_map<std::string_view, std::list<Bucket>::iterator> by_name_;
};

const Register<Throttle> registered{"throttle"};

}  // namespace
}  // namespace lagline
