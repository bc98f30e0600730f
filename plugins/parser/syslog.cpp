#include "plugins/parser/syslog.h"

#include <algorithm>

#include "formats/syslog/parts.h"
#include "formats/syslog/priority.h"
#include "formats/time/calendar.h"
#include "formats/time/repeated_hour.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct SyslogParser final : SyslogParserBase {
  enum class Format { Rfc3164, Rfc5424, Auto };

  Format message_format = Format::Auto;
  bool with_priority = false;
  std::optional<std::string> time_format;
  std::optional<std::string> rfc5424_time_format;
  bool keep_time_key = false;
  bool support_colonless_ident = true;
  ZoneOptions zone;

  static void describe(Schema<SyslogParser>& s) {
    using Self = SyslogParser;
    s.summary("Reads a syslog line of RFC 3164 or RFC 5424, with or without its priority.");
    s.from_fluentd();
    s.option("message_format", &Self::message_format)
        .one_of({"rfc3164", "rfc5424", "auto"})
        .defaults_to("auto")
        .help("With auto, a line that starts with RFC 5424's version is of that format.");
    s.option("with_priority", &Self::with_priority).defaults_to("false").help("Keep a line's priority as `pri`.");
    s.option("time_format", &Self::time_format)
        .help("A strptime format to try before the usual ones, such as `Mar  5 10:02:03` and ISO 8601.");
    s.option("rfc5424_time_format", &Self::rfc5424_time_format).help("A strptime format to try before ISO 8601.");
    s.option("keep_time_key", &Self::keep_time_key).defaults_to("false").help("Keep the time's text as `time`.");
    s.option("support_colonless_ident", &Self::support_colonless_ident)
        .defaults_to("true")
        .help("Take a plain word after the host for `ident`, even if no colon follows it.");
    s.include(&Self::zone);
    s.example({.config = "with_priority true",
               .in = "<30>Jan  1 09:00:00 web1 sshd[412]: Accepted publickey",
               .out = R"({"pri":30,"host":"web1","ident":"sshd","pid":"412","message":"Accepted publickey"})"});
  }

  void configure(const Setup& setup) {
    clock_ = &setup.clock();
    if (time_format) {
      (message_format == Format::Rfc5424 ? rfc5424_time_ : rfc3164_time_) =
          given_time(setup, "time_format", *time_format);
    }
    if (rfc5424_time_format && !rfc5424_time_)
      rfc5424_time_ = given_time(setup, "rfc5424_time_format", *rfc5424_time_format);
  }

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    const Instant now = clock_->now();
    const int next_year = CivilTime(Moment::of(now), TimeZone::utc()).year + 1;
    for (size_t index = 0; index < lines.size(); ++index) {
      std::string_view text = lines[index];
      const std::optional<SyslogPriority> priority = take_syslog_priority(text);
      const bool is_message = priority || all_lines_are_messages;
      SyslogParts parts;
      const Result<Instant> time = read(text, now, next_year, parts);
      if (!time && !is_message) {
        on_bad_line({index, kBadTime, fmt::format("{} is not a time: {}", printable(parts.time, 80), time.reason())});
        continue;
      }
      if (!is_message && parts.time.empty() && parts.ident.empty()) {
        on_bad_line({index, kUnmatchedLine, "it has none of the parts of `<priority>time host ident[pid]: message`"});
        continue;
      }
      Record& record = batch.add(time ? *time : now);
      record.time_is_estimated = !time || parts.time.empty();
      if (priority && with_priority) record.append("pri", Value::integer(priority->code));
      add_fields(time ? parts : SyslogParts{.message = text}, record);
    }
  }

 private:
  struct GivenTime {
    TimeReader reader;
    size_t words;
  };

  [[nodiscard]] GivenTime given_time(const Setup& setup, std::string_view option, std::string_view format) const {
    TimeReader reader(zone.zone());
    located_at(setup.where(option), [&] { reader.add(format); });
    const std::string sample = Strftime(format).format({}, TimeZone::utc());
    return {reader,
            static_cast<size_t>(std::ranges::count_if(split(sample, ' '), [](auto word) { return !word.empty(); }))};
  }

  /// Fills `parts`, and returns the time, which is `now` if the text has none.
  Result<Instant> read(std::string_view text, Instant now, int next_year, SyslogParts& parts) const {
    const bool is_new = message_format == Format::Auto ? is_rfc5424(text) : message_format == Format::Rfc5424;
    const auto split_parts = is_new ? split_rfc5424 : split_rfc3164;
    if (const std::optional<GivenTime>& given = is_new ? rfc5424_time_ : rfc3164_time_) {
      parts = split_parts(text, {given->words, support_colonless_ident});
      if (const Result<Instant> time = given->reader.read(Value::text(parts.time), now)) return time;
    }
    parts = split_parts(text, {0, support_colonless_ident, next_year});
    if (parts.time.empty() || parts.time == "-") return now;
    if (!parts.time_fields) return Failure{"it is not in the form of ISO 8601"};
    const Result<Moment> time =
        parse_as_of(now, zone.zone(), [&](const TimeContext& context) { return parts.time_fields->resolve(context); });
    return time ? time->instant() : time.failure();
  }

  void add_fields(const SyslogParts& parts, Record& record) const {
    const auto add = [&](std::string_view key, std::string_view text) {
      if (!text.empty()) record.append(key, Value::text(text));
    };
    add("sequence", parts.sequence);
    add("device_sequence", parts.device_sequence);
    add("host", parts.host);
    add("ident", parts.ident);
    add("pid", parts.pid);
    add("msgid", parts.msgid);
    add("extradata", parts.extradata);
    if (parts.message) record.append("message", Value::text(*parts.message));
    if (keep_time_key) add("time", parts.time);
  }

  const Clock* clock_ = nullptr;
  std::optional<GivenTime> rfc3164_time_;
  std::optional<GivenTime> rfc5424_time_;
};

const Register<SyslogParser> registered{"syslog"};

}  // namespace
}  // namespace lagline
