// The functions that cut a line into a record.
#include <algorithm>

#include "formats/text.h"
#include "formats/time/java_pattern.h"
#include "formats/time/ruby_format.h"
#include "pipeline/sql/functions/function.h"
#include "pipeline/sql/functions/log_patterns.h"
#include "pipeline/sql/syntax/parser.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

using Piece = std::optional<std::string_view>;

/// A field of a parser's record, and how its text is read.
struct LogField {
  Column column;
  std::optional<JavaPattern> pattern;
  size_t start = 0;
  size_t length = SIZE_MAX;

  [[nodiscard]] Value read(Piece text, Arena& arena) const {
    if (!text || (!column.type.is_string() && trim(*text).empty())) {
      if (column.not_null) fail_row(kNotNullError, "the line has no {}", spell(column.name));
      return {};
    }
    if (!pattern) return cast_value(Value::text(*text), Type::varchar(), column.type, arena);
    const Result<Moment> time = pattern->parse(*text, {TimeZone::utc()});
    if (!time)
      fail_row(kCoercionError, "cannot read '{}' as {}: {}", printable(*text), spell(column.name), time.reason());
    return cast_value(Value::integer(time->millis()), Type::Timestamp, column.type, arena);
  }
};
using LogFields = std::vector<LogField>;

LogFields numbered_fields(size_t count) {
  LogFields fields;
  while (fields.size() < count) fields.push_back({{fmt::format("COLUMN{}", fields.size() + 1), Type::varchar(1024)}});
  return fields;
}

/// Reads a list like 'code TYPE INTEGER, path TYPE VARCHAR(80) START 4 FOR 80'.
LogFields described_fields(const Call& call, size_t index, bool positioned) {
  Tokens in(tokenize(call.constant_text(index), call[index].at.after("'")));
  LogFields fields = parse_list(in, [&](Tokens&) {
    LogField field{{in.name("a column's name")}};
    in.accept("TYPE");
    field.column.type = parse_type(in);
    if (field.column.type.is_binary()) fail_at(call[index].at, "a log's field cannot be binary");
    bool has_start = false;
    for (;;) {
      if (in.peek().kind == Token::String && field.column.type.is_datetime()) {
        field.pattern.emplace(in.take().text, call.today);
      } else if (in.accept("NOT", "NULL")) {
        field.column.not_null = true;
      } else if (positioned && in.accept("START")) {
        field.start = in.integer("a position", 0, kLongestString);
        if (in.accept("FOR")) field.length = in.integer("a length", 0, kLongestString);
        has_start = true;
      } else {
        if (positioned && !has_start) in.unexpected("START");
        return field;
      }
    }
  });
  if (in.peek().kind != Token::End) in.unexpected("a comma");
  return fields;
}

/// `cut(line, pieces, arena)` fills in the pieces that the line has, and returns false if it does not match.
template <class Cut>
Expr parser_of(const Call& call, const LogFields& fields, Cut cut) {
  std::vector<Column> columns;
  for (const LogField& field : fields) columns.push_back(field.column);
  const auto compute = [fields, cut](const Value& line, Arena& arena) {
    const std::span<Piece> pieces(arena.allocate<Piece>(fields.size()), fields.size());
    std::uninitialized_default_construct(pieces.begin(), pieces.end());
    if (!cut(line.as_text(), pieces, arena)) return Value();
    auto* values = arena.allocate<Value>(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) std::construct_at(values + i, fields[i].read(pieces[i], arena));
    return Value::array({values, fields.size()});
  };
  return strict(Type::record(std::move(columns)), compute, call.text(0));
}

Expr by_regex(const Call& call) {
  const std::string_view written = call.constant_text(1);
  const bool fast = call.name.starts_with("FAST");
  const Regex regex = located_at(call[1].at, [&] {
    const std::string pattern = fast                           ? fast_pattern_to_regex(written)
                                : call.name.starts_with("W3C") ? log_format_to_regex(written)
                                                               : std::string(written);
    return Regex(pattern, {.dialect = Regex::Dialect::Java, .dot_matches_newline = fast, .whole_subject = true});
  });
  if (regex.group_count() == 0) fail_at(call[1].at, "the pattern has no group in brackets, so it would give no field");
  const LogFields fields = call.size() > 2 ? described_fields(call, 2, false) : numbered_fields(regex.group_count());
  return parser_of(call, fields, [regex, fast](std::string_view line, std::span<Piece> pieces, Arena&) {
    const RegexMatch* match = search(regex, line);
    if (match == nullptr && fast) fail_row(kArgumentError, "'{}' does not match the pattern", printable(line));
    for (size_t i = 0; match != nullptr && i < pieces.size(); ++i) pieces[i] = match->group(i + 1);
    return match != nullptr;
  });
}

Expr by_position(const Call& call) {
  const LogFields fields = described_fields(call, 1, true);
  return parser_of(call, fields, [fields](std::string_view line, std::span<Piece> pieces, Arena&) {
    for (size_t i = 0; i < pieces.size(); ++i) {
      const std::string_view rest = line.substr(utf8_prefix(line, fields[i].start).size());
      if (!rest.empty()) pieces[i] = utf8_prefix(rest, fields[i].length);
    }
    return true;
  });
}

struct Delimiters {
  std::string separator;
  std::string escape;
  std::string open_quote;
  std::string close_quote;

  bool operator()(std::string_view line, std::span<Piece> pieces, Arena& arena) const {
    const auto skip = [&](std::string_view text) {
      const bool there = !text.empty() && line.starts_with(text);
      if (there) line.remove_prefix(text.size());
      return there;
    };
    for (Piece& piece : pieces) {
      std::string text;
      bool more = false;
      for (bool quoted = skip(open_quote); !line.empty() && !more;) {
        const bool escaped = line.size() > escape.size() && skip(escape);
        if (escaped && skip(separator)) {
          text += separator;
        } else if (!escaped && quoted && skip(close_quote)) {
          quoted = false;
        } else if (escaped || quoted || !(more = skip(separator))) {
          text += line[0];
          line.remove_prefix(1);
        }
      }
      piece = arena.copy(text);
      if (!more) break;
    }
    return true;
  }
};

Expr by_delimiter(const Call& call) {
  const auto optional_text = [&](size_t index) {
    return index < call.size() && call[index].type.kind != Type::Null ? call.constant_text(index) : "";
  };
  if (call.constant_text(2).empty()) fail_at(call[2].at, "the delimiter is empty");
  const std::string_view quotes = optional_text(4);
  const std::string_view opening = utf8_prefix(quotes, 1);
  const Delimiters delimiters{std::string(call.constant_text(2)), std::string(optional_text(3)), std::string(opening),
                              std::string(quotes == opening ? opening : quotes.substr(opening.size()))};
  const bool described = call[1].type.is_string();
  return parser_of(call,
                   described ? described_fields(call, 1, false) : numbered_fields(call.constant_integer(1, 1, 1000)),
                   delimiters);
}

Expr syslog(const Call& call) {
  const Expr line = call.text(0);
  const Regex shape(R"((?:<\d+>)?(\w{3} +\d+ \d+:\d+:\d+) ?(.*))",
                    {.dot_matches_newline = true, .whole_subject = true});
  const auto evaluate = [line, shape, stamp = Strptime("%b %d %T")](const Row& row, Context& context) {
    const Value text = line(row, context);
    const RegexMatch* match = text.is_null() ? nullptr : search(shape, text.as_text());
    if (match == nullptr) return Value();
    const Result<Instant> now = Moment::from_millis(row.time).instant();
    const Result<Moment> time = stamp.parse(*match->group(1), {TimeZone::utc(), *now});
    if (!time) return Value();
    const std::array<Value, 2> fields{Value::integer(time->millis()), Value::text(*match->group(2))};
    return Value::array(context.arena.copy<Value>(fields));
  };
  return {Type::record({{"COLUMN1", Type::Timestamp}, {"COLUMN2", Type::varchar()}}), Timing{}, evaluate};
}

constexpr Function kLogParserFunctions[] = {
    {"REGEX_LOG_PARSE", 2, 3, by_regex},
    {"FAST_REGEX_LOG_PARSE", 2, 3, by_regex},
    {"FAST_REGEX_LOG_PARSER", 2, 3, by_regex},
    {"W3C_LOG_PARSE", 2, 2, by_regex},
    {"FIXED_COLUMN_LOG_PARSE", 2, 2, by_position},
    {"VARIABLE_COLUMN_LOG_PARSE", 3, 5, by_delimiter},
    {"SYS_LOG_PARSE", 1, 1, syslog},
};

}  // namespace

std::span<const Function> log_parser_functions() { return kLogParserFunctions; }

}  // namespace lagline::sql
