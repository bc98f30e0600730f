#include <filesystem>

#include "formats/text.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/plugin/source.h"
#include "pipeline/storage/store.h"
#include "plugins/input/systemd/cursor_file.h"
#include "plugins/input/systemd/journal_reader.h"
#include "plugins/input/systemd/saved_cursor.h"
#include "plugins/shared/entry_fields.h"

namespace lagline::systemd {
namespace {

constexpr size_t kBytesInBatch = 256 << 10;
constexpr size_t kEntriesInBatch = 2048;
constexpr Duration kLookAgain = std::chrono::seconds(1);

class Systemd final : public Source {
 public:
  static void describe(Schema<Systemd>& s) {
    s.summary("Reads journald's files. The cursor is saved in the same commit as the records. See sources.md.");
    s.from_fluentd();
    s.option("tag", &Systemd::tag_).required().help("Tag of the records.");
    s.option("path", &Systemd::path_).defaults_to("/var/log/journal").help("The journal's folder.");
    s.option("matches", &Systemd::matches_text_)
        .alias("filters")
        .defaults_to("[]")
        .help("A JSON array of objects. An entry is read if it has all the fields and values of any one.");
    s.option("read_from_head", &Systemd::reads_from_head_)
        .defaults_to("false")
        .help("Without a cursor, start at the oldest entry and not after the newest.");
    s.section("storage", &Systemd::cursor_file_).help("fluentd's cursor file, to take over and to keep up to date.");
    s.section("entry", &Systemd::fields_).help("How the fields are renamed.");
  }

  void configure(const Setup& setup) {
    if (path_.empty()) fail_at(setup.where("path"), "path: it cannot be empty");
    matches_ = located_at(matches_text_.value_at, [&] { return parse_matches(matches_text_.value); });
    const std::string name = setup.state_name(fmt::format("{} {} {}", path_, tag_, matches_text_.value), "systemd");
    saved_ = {name, path_, tag_, matches_text_.value};
    reporter_ = &setup.reporter();
    clock_ = &setup.clock();
    components_ = &setup.components();
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    Transaction changes;
    std::optional<std::string> cursor = saved_.load(
        emitter.store(), [this](const std::string& name) { return is_configured(name); }, changes);
    if (!cursor) cursor = cursor_file_.read(emitter.store().root(), reporter_->id());
    cursor_ = cursor ? *cursor : reads_from_head_ ? "" : cursor_at_tail();
    // Saved at once, or a crash before the first entry would skip all that comes until the next start.
    emitter.save(with_cursor(std::move(changes)));
    emitter.try_sync();
    for (const std::string& fault : faults_of_journal_files(path_)) {
      reporter_->count_event("unreadable_file", 1, [&] { return fault; });
    }
  }

  Duration poll() override {
    cursor_file_.update(clock_->uptime());
    Batch batch(tag_);
    const std::string cursor_before = cursor_;
    bool has_more = false;
    try {
      has_more = open() && read_into(batch);
      note_backlog(has_more && !batch.records.empty() ? std::optional(batch.records.back().time) : std::nullopt);
    } catch (const Error& error) {
      journal_.reset();
      note_fault(error.cause());
    }
    if (cursor_ != cursor_before) emitter_->emit(std::move(batch), with_cursor({}));
    if (has_more) return kPollAgain;
    emitter_->complete_round();
    if (journal_ && journal_->is_stale()) journal_.reset();
    return kLookAgain;
  }

  [[nodiscard]] int wake_descriptor() const override { return journal_ ? journal_->descriptor() : -1; }

  void drain() override {
    while (!emitter_->stopping() && poll() == kPollAgain) {
    }
  }

  void stop() override {
    journal_.reset();
    emitter_->sync();
    cursor_file_.write();
  }

  [[nodiscard]] std::optional<Backlog> backlog(Instant /*now*/) const override {
    const std::lock_guard lock(mutex_);
    return backlog_;
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {tag_}; }

 private:
  [[nodiscard]] bool is_configured(const std::string& name) const {
    return std::ranges::any_of(components_->task_stats, [&](const TaskStats& stats) {
      const auto* other = dynamic_cast<const Systemd*>(&stats.task);
      return other != nullptr && other->saved_.name == name;
    });
  }

  /// A journal that cannot be opened yet is read from its head once it can.
  [[nodiscard]] std::string cursor_at_tail() const {
    std::string cursor;
    attempt([&] { cursor = JournalReader(path_).last_cursor(); });
    return cursor;
  }

  Transaction with_cursor(Transaction changes) {
    saved_.save(cursor_, changes);
    changes.after_commit([this, cursor = cursor_] { cursor_file_.note_committed(cursor); });
    return changes;
  }

  /// False while there is no folder, which is usual on a machine whose journal is only in memory.
  bool open() {
    if (journal_) return true;
    std::error_code unknown;
    const bool was_missing = std::exchange(is_missing_, !std::filesystem::exists(path_, unknown) && !unknown);
    if (is_missing_ && !was_missing) {
      reporter_->log(LogLevel::Warn,
                     "waiting for the folder {}; a journal that is not persistent is in /run/log/journal", path_);
    }
    if (is_missing_) return false;
    const JournalReader::Seek seek = journal_.emplace(path_).start_after(cursor_, matches_);
    if (seek == JournalReader::Seek::Found || std::exchange(lost_cursor_, cursor_) == cursor_) return true;
    reporter_->count_event("cursor_lost", 1, [&] {
      return fmt::format("the last entry that was read is no longer in {}, so {}", path_,
                         seek == JournalReader::Seek::Deleted ? "later ones may have been deleted unread"
                                                              : "reading starts again at the oldest");
    });
    return true;
  }

  /// True if it stopped because the batch was full.
  bool read_into(Batch& batch) {
    journal_->refresh();
    for (size_t count = 0; count < kEntriesInBatch && batch.arena().bytes_held() < kBytesInBatch; ++count) {
      if (!journal_->next()) return false;
      cursor_ = journal_->cursor();
      add_entry(batch);
    }
    return true;
  }

  void add_entry(Batch& batch) try {
    Record record(batch.arena(), journal_->time());
    if (const size_t left_out = journal_->read_fields(record); left_out > 0) {
      reporter_->count_event("field_too_large", left_out, [&] {
        return fmt::format("the entry {} is over 16 MiB, so the fields that do not fit are left out", cursor_);
      });
    }
    fields_.apply(record);
    batch.records.push_back(record);
  } catch (const Error& error) {
    reporter_->count_dropped("damaged_entry", 1,
                             [&] { return fmt::format("skipping the entry {}: {}", cursor_, error.cause()); });
  }

  /// The entries that are still unread came after `last_read`.
  void note_backlog(std::optional<Instant> last_read) {
    const Instant now = clock_->now();
    const std::lock_guard lock(mutex_);
    backlog_.reset();
    if (last_read)
      backlog_ = Backlog{.place = "journal " + path_, .since = std::min(*last_read, now), .last_left = now};
  }

  void note_fault(const std::string& why) {
    reporter_->count_event("read_error", 1, [&] { return why; });
    const Instant now = clock_->now();
    const std::lock_guard lock(mutex_);
    if (!backlog_) backlog_ = Backlog{.place = "journal " + path_, .since = now, .last_left = now};
    backlog_->why = "lagline " + why;
    backlog_->failing = true;
  }

  std::string tag_;
  std::string path_;
  Parameter matches_text_;
  bool reads_from_head_ = false;
  CursorFile cursor_file_;
  EntryFields fields_;

  Matches matches_;
  SavedCursor saved_;
  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  const ComponentRegistry* components_ = nullptr;
  Emitter* emitter_ = nullptr;

  std::optional<JournalReader> journal_;
  std::string cursor_;       // of the last entry read; empty before the first
  std::string lost_cursor_;  // the last that was reported as lost
  bool is_missing_ = false;
  mutable std::mutex mutex_;
  std::optional<Backlog> backlog_;
};

const Register<Systemd> registered{"systemd"};

}  // namespace
}  // namespace lagline::systemd
