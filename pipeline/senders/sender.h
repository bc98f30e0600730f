#pragma once

#include <memory>

#include "pipeline/history/history_point.h"
#include "pipeline/incidents/lateness_check.h"
#include "pipeline/senders/rhythm.h"
#include "pipeline/senders/sender_report.h"

namespace lagline {

/// A source that senders connect to.
struct Receiver {
  const TaskStats& stats;
  /// A clock that stands still while the source cannot hear anybody, because it is blocked or the daemon is frozen.
  Duration time_listening{0};
  Instant last_deaf;  // when that was last so
};

/// What is known of one output of a lagline upstream, or of one other host.
class Sender {
 public:
  using Context = LatenessCheck::Context;

  /// `key` is what its entry in the journal and its incidents are known by.
  Sender(std::string_view key, std::string name, const Receiver& receiver);

  /// Returns the offset of this clock from the sender's, rather too low than too high.
  Duration note_report(SenderReport report, const Receiver& receiver, Instant now);
  /// For a sender that is not lagline. `connection` is null, or lasts as long as a logger library's connection does.
  void note_message(const Receiver& receiver, Instant now, const std::shared_ptr<void>& connection);
  void note_sign_of_life(const Receiver& receiver, Instant now);
  void note_records(const Lateness& lateness, Instant now);
  /// The longest delays of some of its records, for its history.
  void note_delays(const HistoryPoint& delays) { window_.merge(delays); }

  [[nodiscard]] bool has_missed_heartbeats(const PathSettings& settings) const;
  /// True if `other` is a link of a later run of the same daemon, and is in use.
  [[nodiscard]] bool is_replaced_by(const Sender& other, const PathSettings& settings) const;
  [[nodiscard]] bool is_overdue(const PathSettings& settings) const;
  /// The wall clock has been set back by `step`.
  void set_back(Duration step);

  void check(const Context& context, Instant now, bool ends_window);
  /// Closes its incidents.
  void forget(IncidentLog& log) const;
  [[nodiscard]] bool is_due_to_be_forgotten(const PathSettings& settings, Instant now) const;
  /// True if its silence would be an incident.
  [[nodiscard]] bool is_expected(const PathSettings& settings) const { return silence_limit(settings).has_value(); }

  struct Verdict {
    Status status;
    std::string reason;
    std::string cause;
  };
  [[nodiscard]] Verdict verdict(const Context& context, Instant now) const;
  /// What it has shown since the last call.
  HistoryPoint end_window(const Context& context, Instant now);
  /// Sets the fields that come after the verdict's.
  void write_to(Record& out, Instant now) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& scope() const { return scope_; }
  /// The name of the sender that has this scope, if it is a sender's.
  static std::optional<std::string> name_in(std::string_view scope);
  [[nodiscard]] const Receiver& receiver() const { return *receiver_; }
  [[nodiscard]] Instant last_seen() const { return last_seen_; }
  /// Instant::max() for one that is not lagline, or has said goodbye.
  [[nodiscard]] Instant complete_until() const;
  [[nodiscard]] size_t trouble_count() const { return report_ ? report_->troubles.size() : 0; }

  /// Its entry for the journal, if that is out of date by enough to matter. With `is_last`, by anything.
  std::optional<std::string> take_entry(const PathSettings& settings, bool is_last);
  [[nodiscard]] bool is_saved() const { return is_saved_; }
  /// What follows the source's id and the name in an entry. Throws Error.
  void restore(ByteReader& in);

 private:
  [[nodiscard]] std::optional<Duration> silence_limit(const PathSettings& settings) const;
  [[nodiscard]] Duration quiet_for() const { return receiver_->time_listening - heard_at_; }
  [[nodiscard]] bool has_left() const;
  [[nodiscard]] std::string describe_silence(Instant now) const;
  void check_silence(const Context& context, Instant now);
  void relay_troubles(const Context& context, Instant now);

  std::string scope_;
  std::string name_;
  const Receiver* receiver_;
  Instant last_seen_;
  Duration heard_at_;  // on the receiver's time_listening
  std::optional<Instant> last_record_;
  bool was_heard_ = false;  // in this run
  bool is_silent_ = false;
  bool may_have_incidents_ = false;  // of silence, or relayed ones
  LatenessCheck lateness_;
  HistoryPoint window_;

  std::unique_ptr<SenderReport> report_;  // the latest, with its times on this clock; null unless it is lagline
  Rhythm rhythm_;
  std::optional<std::weak_ptr<void>> connection_;

  // As of its entry in the journal.
  std::optional<Instant> saved_last_seen_;
  bool saved_as_expected_ = false;
  bool is_saved_ = false;
};

}  // namespace lagline
