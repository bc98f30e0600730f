#pragma once

#include "pipeline/stream/consumer.h"
#include "pipeline/stream/query.h"

namespace lagline {

/// Runs a Query over a stream, exactly once.
///
/// A checkpoint commits the position, the query's state and the rows finished since the last one, together. Only
/// then are the rows handed on, and their delivery erases them. So after a crash a row is either computed for the
/// first time or repeated word for word, and never computed twice with different records.
class QuerySource : public Source {
 public:
  void start(Emitter& emitter) override;
  Duration poll() override;
  void drain() override;
  void stop() override;

 protected:
  /// Call it from configure().
  void define(std::unique_ptr<Query> query, const Setup& setup, std::string_view identity);

  Consumer consumer_;

 private:
  /// Where the reader stood before it read the records of a time.
  struct Mark {
    Instant time;
    std::string position;
  };

  bool step();
  void add_mark(std::string position);
  [[nodiscard]] Duration time_to_checkpoint(bool caught_up) const;
  void checkpoint();
  void hand_on_rows();
  std::string restore(std::string_view saved);
  [[nodiscard]] std::string outbox_prefix() const { return "outbox/" + consumer_.key() + '\0'; }
  [[nodiscard]] std::string outbox_key(size_t batch) const { return fmt::format("{}{:06}", outbox_prefix(), batch); }

  std::unique_ptr<Query> query_;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  Emitter* emitter_ = nullptr;

  Instant now_;
  std::deque<Mark> marks_;  // back to the oldest open window, for reading it again if the query changes
  Outbox outbox_;
  Arena arena_;
  std::vector<StreamRecord> records_;

  std::optional<std::string> halted_;  // why
  bool unsaved_ = false;
  Instant saved_at_;
  Duration save_time_{0};
  size_t saved_size_ = 0;
};

}  // namespace lagline
