#include <algorithm>

#include "formats/containers/container_log.h"
#include "formats/text.h"
#include "plugins/shared/joining.h"

namespace lagline {
namespace {

/// The fields with which Docker's logging drivers mark the pieces of a line.
struct PartialFields {
  std::string_view marker;
  std::string_view id;
  std::string_view ordinal;
  std::string_view last;
};
constexpr std::array<PartialFields, 3> kPartialFields{{
    {"partial_message", "partial_id", "partial_ordinal", "partial_last"},
    {"CONTAINER_PARTIAL_MESSAGE", "CONTAINER_PARTIAL_ID", "CONTAINER_PARTIAL_ORDINAL", "CONTAINER_PARTIAL_LAST"},
    {"container_partial_message", "container_partial_id", "container_partial_ordinal", "container_partial_last"},
}};

class Concat final : public HoldingFilter {
 public:
  static void describe(Schema<Concat>& s) {
    using Self = Concat;
    s.summary("Joins the text of several records, such as a stack trace or a line in pieces. See container-logs.md.");
    s.from_fluentd();
    s.option("key", &Self::key_).required().help("Field that has the text. A record without it passes as it is.");
    s.option("separator", &Self::separator_).help("What goes between the texts: LF, but nothing between pieces.");
    s.option("n_lines", &Self::line_count_).at_least("1").help("Join this many records.");
    s.option("multiline_start_regexp", &Self::start_).help("A text that matches starts a group.");
    s.option("multiline_end_regexp", &Self::end_).help("A text that matches ends its group.");
    s.option("continuous_line_regexp", &Self::continuation_).help("A text that does not match is no part of a group.");
    s.option("partial_key", &Self::partial_key_).help("A record is a piece if this field has partial_value.");
    s.option("partial_value", &Self::partial_value_).help("See partial_key.");
    s.option("use_partial_cri_logtag", &Self::uses_cri_tags_).defaults_to("false").help("Join CRI's pieces.");
    s.option("partial_cri_logtag_key", &Self::cri_tags_key_).defaults_to("logtag").help("Field that has P or F.");
    s.option("partial_cri_stream_key", &Self::stream_key_)
        .defaults_to("stream")
        .help("Field that has stdout or stderr, which are kept apart in every mode.");
    s.option("keep_partial_key", &Self::keeps_partial_key_)
        .defaults_to("false")
        .help("Leave partial_key, or the two CRI fields, in the record.");
    s.option("use_partial_metadata", &Self::uses_metadata_)
        .defaults_to("false")
        .help("Join the pieces from Docker's fluentd or journald driver.");
    s.option("partial_metadata_format", &Self::metadata_format_)
        .one_of({"docker-fluentd", "docker-journald", "docker-journald-lowercase"})
        .defaults_to("docker-fluentd")
        .help("Which driver's field names to use.");
    s.option("keep_partial_metadata", &Self::keeps_metadata_).defaults_to("false").help("Leave those fields in.");
    s.option("buffer_limit_size", &Self::size_limit_).defaults_to("500k").help("With partial_key, a limit on a text.");
    s.option("buffer_overflow_method", &Self::overflow_)
        .one_of({"ignore", "truncate", "drop", "new"})
        .defaults_to("ignore")
        .help("Past that limit: go on, leave out the rest, drop the record, or start another.");
    s.option("stream_identity_key", &Self::identity_key_).help("Keep records apart that differ in this field.");
    s.option("use_first_timestamp", &Self::uses_first_time_)
        .defaults_to("false")
        .help("Give the result the time of its first record, and not of its last.");
    s.option("flush_interval", &Self::timeout_)
        .defaults_to("60s")
        .help("A group ends when it has had no record for this long. 0 means never.");
    s.option("timeout_label", &Self::timeout_label_).help("Send such a group to this label, and not on down the list.");
    s.example({.config = "key message\nuse_partial_cri_logtag true",
               .in = R"({"stream":"stdout","logtag":"F","message":"hello"})",
               .out = R"({"message":"hello"})"});
  }

  void configure(const Setup& setup) {
    const std::array<bool, 5> is_chosen{line_count_.has_value(), start_ || end_, partial_key_.has_value(),
                                        uses_cri_tags_, uses_metadata_};
    if (std::ranges::count(is_chosen, true) != 1) {
      fail(
          "concat needs exactly one of: n_lines; multiline_start_regexp or multiline_end_regexp; partial_key; "
          "use_partial_cri_logtag; use_partial_metadata");
    }
    mode_ = static_cast<Mode>(std::ranges::find(is_chosen, true) - is_chosen.begin());
    if (partial_key_.has_value() != partial_value_.has_value()) fail("partial_key and partial_value need each other");
    if (continuation_ && mode_ != Mode::Patterns) {
      fail_at(setup.where("continuous_line_regexp"), "continuous_line_regexp needs a start or an end regexp");
    }
    if (overflow_ != Overflow::Ignore && mode_ != Mode::PartialKey) {
      setup.warn(setup.where("buffer_overflow_method"), "buffer_overflow_method needs partial_key to have effect");
    }
    if (!separator_) separator_ = mode_ == Mode::Count || mode_ == Mode::Patterns ? "\n" : "";
    if (timeout_label_) timeout_routes_ = &setup.routes(&*timeout_label_);
    reporter_ = &setup.reporter();
  }

  void append_group_key(const Record& record, std::string& key) const override {
    // A record without text passes by, and must not end a group.
    if (!member(record.object(), key_).is_text()) return;
    append_stream(record, stream_key_, key);
    if (identity_key_) append_text(key, member(record.object(), *identity_key_));
    if (mode_ == Mode::Metadata) append_text(key += '\0', member(record.object(), partial_fields().id));
  }

  [[nodiscard]] Place place_of(const Record& record, std::span<const Record> group,
                               std::string& /*state*/) const override {
    const Value text = member(record.object(), key_);
    if (!text.is_text()) return Place::Outside;
    const auto last_unless = [](bool goes_on) { return goes_on ? Place::Middle : Place::Last; };
    switch (mode_) {
      case Mode::Count: return last_unless(std::ssize(group) + 1 < line_count_);
      case Mode::Patterns: return place_by_patterns(text.as_text(), !group.empty());
      case Mode::PartialKey: return last_unless(field_text(record, *partial_key_) == partial_value_);
      case Mode::CriTags: return last_unless(marks_a_piece(text_in(record, cri_tags_key_)));
      default:
        if (record.find(partial_fields().marker) == nullptr) return Place::Outside;
        return last_unless(field_text(record, partial_fields().last) != "true");
    }
  }

  void join(std::span<const Record> group, Batch& batch) const override {
    if (mode_ == Mode::PartialKey && overflow_ != Overflow::Ignore) return join_within_limit(group, batch);
    if (mode_ != Mode::Metadata) return add_result(group, batch);
    std::vector<Record> in_order(group.begin(), group.end());
    std::ranges::stable_sort(in_order, {}, [&](const Record& record) {
      return parse_integer(field_text(record, partial_fields().ordinal)).value_or(0);
    });
    add_result(in_order, batch);
  }

  [[nodiscard]] Duration timeout(std::span<const Record> /*group*/) const override {
    return timeout_ > Duration::zero() ? timeout_ : Duration::max();
  }
  [[nodiscard]] const Routes* timeout_routes() const override { return timeout_routes_; }

 private:
  enum class Mode { Count, Patterns, PartialKey, CriTags, Metadata };
  enum class Overflow { Ignore, Truncate, Drop, New };
  enum class MetadataFormat { Fluentd, Journald, JournaldLowercase };

  static std::string field_text(const Record& record, std::string_view key) {
    return to_text(member(record.object(), key));
  }
  [[nodiscard]] const PartialFields& partial_fields() const {
    return kPartialFields[static_cast<size_t>(metadata_format_)];
  }

  [[nodiscard]] Place place_by_patterns(std::string_view text, bool is_in_group) const {
    const bool is_end = end_ && end_->matches(text);
    if (start_ && start_->matches(text)) return is_end ? Place::Outside : Place::First;
    if (is_end) return is_in_group ? Place::Last : Place::Outside;
    if (!is_in_group) return start_ ? Place::Outside : Place::First;
    return !continuation_ || continuation_->matches(text) ? Place::Middle : Place::Outside;
  }

  void join_within_limit(std::span<const Record> group, Batch& batch) const {
    while (!group.empty()) {
      size_t fitting = 1;
      for (size_t size = text_in(group[0], key_).size(); fitting < group.size(); ++fitting) {
        size += text_in(group[fitting], key_).size();
        if (size > size_limit_.bytes) break;
      }
      if (fitting == group.size()) return add_result(group, batch);
      if (overflow_ != Overflow::Drop) add_result(group.first(fitting), batch);
      if (overflow_ != Overflow::New) {
        return reporter_->count_event(overflow_ == Overflow::Drop ? "overflow_dropped" : "overflow_truncated", 1, [&] {
          return fmt::format("a text with the tag {} is over buffer_limit_size", printable(batch.tag));
        });
      }
      group = group.subspan(fitting);
    }
  }

  void add_result(std::span<const Record> group, Batch& batch) const {
    Record& joined = add_joined(group, key_, *separator_, batch);
    if (group.size() > 1) {
      for (const Field& field : group.back().fields()) {
        if (joined.find(field.key) == nullptr) joined.append(field.key, field.value);
      }
    }
    if (!uses_first_time_) {
      joined.time = group.back().time;
      joined.time_is_estimated = group.back().time_is_estimated;
    }
    if (mode_ == Mode::PartialKey && !keeps_partial_key_) joined.remove(*partial_key_);
    if (mode_ == Mode::CriTags && !keeps_partial_key_) {
      joined.remove(cri_tags_key_);
      joined.remove(stream_key_);
    }
    if (mode_ == Mode::Metadata && !keeps_metadata_) {
      const PartialFields& fields = partial_fields();
      for (const std::string_view key : {fields.marker, fields.id, fields.ordinal, fields.last}) joined.remove(key);
    }
  }

  std::string key_;
  std::optional<std::string> separator_;
  std::optional<int64_t> line_count_;
  std::optional<Regex> start_;
  std::optional<Regex> end_;
  std::optional<Regex> continuation_;
  std::optional<std::string> partial_key_;
  std::optional<std::string> partial_value_;
  bool uses_cri_tags_ = false;
  std::string cri_tags_key_;
  std::string stream_key_;
  bool keeps_partial_key_ = false;
  bool uses_metadata_ = false;
  MetadataFormat metadata_format_ = MetadataFormat::Fluentd;
  bool keeps_metadata_ = false;
  ByteSize size_limit_;
  Overflow overflow_ = Overflow::Ignore;
  std::optional<std::string> identity_key_;
  bool uses_first_time_ = false;
  Duration timeout_{};
  std::optional<Parameter> timeout_label_;

  Mode mode_ = Mode::Count;
  const Routes* timeout_routes_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<Concat> registered{"concat"};

}  // namespace
}  // namespace lagline
