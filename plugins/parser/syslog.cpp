#include "formats/syslog.h"

#include <algorithm>

#include "pipeline/plugin/parser.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(' '), text.size())); }

std::string_view take_word(std::string_view& text) {
  skip_blanks(text);
  return take_until(text, " ");
}

size_t count_words(std::string_view text) {
  size_t count = 0;
  while (!take_word(text).empty()) ++count;
  return count;
}

bool starts_with_date(std::string_view text) {
  return text.size() > 4 && std::ranges::all_of(text.substr(0, 4), is_digit) && text[4] == '-';
}

/// RFC 5424 has had only version 1, and its time is a date or a dash.
bool starts_with_version(std::string_view text) {
  return text.starts_with("1 ") && (text.substr(2).starts_with("- ") || starts_with_date(text.substr(2)));
}

/// A dash, or elements such as [id name="value"], in whose values a bracket or an escaped quote may stand.
std::optional<std::string_view> take_structured_data(std::string_view& text) {
  size_t size = text.starts_with('-') ? 1 : 0;
  while (size < text.size() && text[size] == '[') {
    for (bool quoted = false; size < text.size() && (quoted || text[size] != ']'); ++size) {
      quoted = quoted != (text[size] == '"');
      size += text[size] == '\\' ? 1 : 0;
    }
    if (++size > text.size()) return std::nullopt;
  }
  if (size == 0 || (size < text.size() && text[size] != ' ')) return std::nullopt;
  const std::string_view data = text.substr(0, size);
  text.remove_prefix(size);
  return data;
}

struct SyslogParser final : Parser {
  enum class Format { Rfc3164, Rfc5424, Auto };

  Format message_format = Format::Auto;
  bool with_priority = false;
  std::optional<std::string> time_format;
  std::optional<std::string> rfc5424_time_format;
  bool keep_time_key = false;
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
        .help("A strptime format. Without it, both `Mar  5 10:02:03` and ISO 8601 are read.");
    s.option("rfc5424_time_format", &Self::rfc5424_time_format).help("A strptime format to try before ISO 8601.");
    s.option("keep_time_key", &Self::keep_time_key).defaults_to("false").help("Keep the time's text as `time`.");
    s.include(&Self::zone);
    s.example({.config = "with_priority true",
               .in = "<30>Jan  1 09:00:00 web1 sshd[412]: Accepted publickey",
               .out = R"({"pri":30,"host":"web1","ident":"sshd","pid":"412","message":"Accepted publickey"})"});
  }

  void configure(const Setup& setup) {
    clock_ = &setup.clock();
    old_time_ = new_time_ = TimeReader(zone.zone());
    if (time_format) {
      located_at(setup.where("time_format"),
                 [&] { (message_format == Format::Rfc5424 ? new_time_ : old_time_).add(*time_format); });
      time_words_ = count_words(*time_format);
    }
    if (rfc5424_time_format)
      located_at(setup.where("rfc5424_time_format"), [&] { new_time_.add(*rfc5424_time_format); });
    new_time_.add_any_spelling();
  }

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    const Instant now = clock_->now();
    for (size_t index = 0; index < lines.size(); ++index) {
      std::string_view text = lines[index];
      Record record(batch.arena(), now);
      if (const auto priority = take_syslog_priority(text); priority && with_priority) {
        record.append("pri", Value::integer(priority->code));
      }
      const bool is_new =
          message_format == Format::Auto ? starts_with_version(text) : message_format == Format::Rfc5424;
      const Result<std::string_view> spelt = is_new ? read_rfc5424(text, record) : read_rfc3164(text, record);
      if (!spelt) {
        on_bad_line({index, kUnmatchedLine, spelt.reason()});
        continue;
      }
      const Result<Instant> time =
          *spelt == "-" ? now : (is_new ? new_time_ : old_time_).read(Value::text(*spelt), now);
      if (!time) {
        on_bad_line({index, kBadTime, fmt::format("{} is not a time: {}", printable(*spelt, 80), time.reason())});
        continue;
      }
      record.time = *time;
      if (keep_time_key) record.append("time", Value::text(*spelt));
      batch.records.push_back(record);
    }
  }

 private:
  // These two add the fields, and return the time's text.

  Result<std::string_view> read_rfc3164(std::string_view text, Record& record) const {
    skip_blanks(text);
    const std::string_view start = text;
    for (size_t left = time_words_.value_or(starts_with_date(text) ? 1 : 3); left > 0; --left) take_word(text);
    const std::string_view time = start.substr(0, start.size() - text.size());
    const std::string_view host = take_word(text);
    if (text.empty()) return Failure{"it is not of the form `time host ident[pid]: message`"};
    skip_blanks(text);
    record.append("host", Value::text(host));
    record.append("ident", Value::text(take_until(text, " :[")));
    if (const size_t end = text.find_first_not_of("0123456789", 1);
        text.starts_with('[') && end > 1 && end != std::string_view::npos && text[end] == ']') {
      record.append("pid", Value::text(text.substr(1, end - 1)));
      text.remove_prefix(end + 1);
    }
    if (text.starts_with(':')) text.remove_prefix(1);
    skip_blanks(text);
    record.append("message", Value::text(text));
    return time;
  }

  static Result<std::string_view> read_rfc5424(std::string_view text, Record& record) {
    if (text.starts_with("1 ")) text.remove_prefix(2);
    const std::string_view time = take_word(text);
    for (const std::string_view key : {"host", "ident", "pid", "msgid"})
      record.append(key, Value::text(take_word(text)));
    skip_blanks(text);
    const std::optional<std::string_view> data = take_structured_data(text);
    if (!data) return Failure{"it is not of the form `1 time host ident pid msgid [data] message`"};
    record.append("extradata", Value::text(*data));
    if (text.size() > 1) record.append("message", Value::text(without_bom(text.substr(1))));
    return time;
  }

  const Clock* clock_ = nullptr;
  TimeReader old_time_;
  TimeReader new_time_;
  std::optional<size_t> time_words_;
};

const Register<SyslogParser> registered{"syslog"};

}  // namespace
}  // namespace lagline
