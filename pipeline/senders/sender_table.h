#pragma once

// In the journal, each sender whose silence would be an incident has an entry:
//
//   sender/KEY   the source's id, the name, when it was last seen, whether it is silent, Rhythm::write(), and the last
//                report if it is lagline
//
// KEY is the name, a zero byte, and for a lagline the number of its link.

#include <list>

#include "pipeline/context/setup.h"
#include "pipeline/flow/subject.h"
#include "pipeline/senders/sender.h"

namespace lagline {

/// Every sender of every source. Any thread may use it.
class SenderTable {
 public:
  static constexpr size_t kMaxSenders = 16384;
  static constexpr size_t kMaxWithMetrics = 1000;

  SenderTable(IncidentLog& log, Downtime& downtime, const PathSettings& settings, const Clock& clock)
      : log_(log), downtime_(downtime), settings_(settings), clock_(clock) {}

  /// The source that is being configured will tell of its senders.
  void add_source(const Setup& setup);
  /// Before any source starts.
  void open(const Store& store);

  /// Takes a message of a lagline. The result gives its entries their trails.
  RunReader note_report(const Reporter& source, SenderReport report);
  /// Follows it with the delays of its records, whose event times are not in the report.
  void note_delays(std::string_view name, const HistoryPoint& delays);
  /// Takes a message of another sender. See Sender::note_message().
  void note_message(const Reporter& source, std::string_view name, const Lateness& lateness,
                    const std::shared_ptr<void>& connection);
  /// A connection without a message, or a datagram. It counts only for a known sender that is not lagline.
  void note_heartbeat(const Reporter& source, std::string_view name);

  /// `elapsed` is the time since the last call in which the daemon was running.
  void check(Duration elapsed, bool ends_window);
  /// Adds a point for each sender. It comes after check().
  void end_window(HistoryWindow& window);
  /// As Sender's.
  void set_back(Duration step);
  /// True if it knew the name.
  bool forget(std::string_view name);
  /// Of the incidents that it opens and closes.
  [[nodiscard]] std::set<std::string> scopes() const;
  void save(Transaction& transaction, bool is_last);

  /// Everything that the laglines behind `source` read before this time has been committed here. Instant::max() if
  /// there are none, and 1970 if it is not known.
  [[nodiscard]] Instant complete_until(const Reporter& source) const;
  /// An object for each name, the worst first.
  [[nodiscard]] Value describe(Arena& arena) const;
  void collect(MetricWriter& out) const;

 private:
  static constexpr std::string_view kScope = "senders";
  using Senders = std::map<std::string, Sender, std::less<>>;
  struct Row {
    const Sender* sender;
    Sender::Verdict verdict;
  };

  // These need the lock.
  Receiver& receiver_of(const Reporter& source);
  /// Null if there is no room for it.
  Sender* find_or_add(const std::string& key, std::string_view name, const Receiver& receiver);
  Senders::iterator remove(Senders::iterator entry);
  [[nodiscard]] bool is_replaced(const Sender& sender) const;
  [[nodiscard]] std::vector<Row> rows() const;
  [[nodiscard]] Sender::Context context() const { return {log_, downtime_, settings_, started_, started_}; }

  IncidentLog& log_;
  Downtime& downtime_;
  const PathSettings& settings_;
  const Clock& clock_;
  Instant started_;

  mutable std::mutex mutex_;
  std::list<Receiver> receivers_;  // complete once the config has loaded
  Senders senders_;
  std::string key_;                           // room for a look-up
  std::vector<std::string> removed_;          // keys, since the last save()
  size_t trouble_count_ = 0;                  // of all the senders' reports
  std::optional<Duration> last_turned_away_;  // the uptime at which there was last no room for a sender
  bool is_full_of_regulars_ = false;          // as of the last search for a passer-by to remove
};

}  // namespace lagline
