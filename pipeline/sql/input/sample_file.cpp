#include "pipeline/sql/input/sample_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "formats/encoding.h"
#include "formats/text.h"
#include "pipeline/log.h"
#include "pipeline/os/text_file.h"
#include "pipeline/sql/input/mapper.h"

namespace lagline::sql {
namespace {

constexpr size_t kChunkSize = 256 << 10;
constexpr int kRowsToJudgeBy = 200;
constexpr size_t kBytesToJudgeBy = 1 << 20;
constexpr size_t kLongestRow = 16 << 20;

bool is_blank(std::span<const Value> fields) {
  return std::ranges::all_of(fields,
                             [](const Value& field) { return field.is_null() || trim(field.as_text()).empty(); });
}

/// Fields up to the last that is not empty: spreadsheets pad every row to one width, titles too.
size_t filled_width(std::span<const Value> fields) {
  while (!fields.empty() && is_blank(fields.last(1))) fields = fields.first(fields.size() - 1);
  return fields.size();
}

bool spells_a_number(const std::string& text) { return !text.empty() && is_digit(text.back()) && parse_real(text); }

/// As in "user, city, rate".
bool has_spaces_after_delimiters(std::span<const Value> fields) {
  return std::ranges::all_of(fields.subspan(std::min<size_t>(1, fields.size())),
                             [](const Value& field) { return field.is_null() || field.as_text().starts_with(' '); });
}

struct Shape {
  size_t width = 0;  // the commonest
  int rows = 0;      // that have it
};

Shape shape_of(CsvReader reader) {
  std::map<size_t, int> rows_by_width;
  std::vector<Value> fields;
  Arena arena;
  for (int row = 0; row < kRowsToJudgeBy && reader.next(fields, arena); ++row) {
    if (!is_blank(fields)) ++rows_by_width[filled_width(fields)];
  }
  Shape shape;
  for (const auto& [width, rows] : rows_by_width) {
    if (rows >= shape.rows || shape.width == 1) shape = {width, rows};
  }
  return shape;
}

/// The separator that cuts the most rows into the same number of fields.
std::string likeliest_separator(std::string_view text) {
  std::string_view best = ",";
  Shape best_shape;
  for (const std::string_view separator : {",", ";", "\t", "|"}) {
    const Shape shape = shape_of({text, separator});
    if (shape.width > 1 && std::pair(shape.rows, shape.width) > std::pair(best_shape.rows, best_shape.width)) {
      best = separator;
      best_shape = shape;
    }
  }
  return std::string(best);
}

}  // namespace

SampleFile::SampleFile(const std::string& path, std::optional<CsvFormat> csv, bool guess)
    : name_(path == "-" ? "(standard input)" : path),
      file_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      format_(std::move(csv)) {
  if (!file_) fail_with_errno("read", name_);
  while (head_.size() < 4 && read_more(head_)) {
  }
  refuse_unless_text(head_, name_);
  const std::string lower = ascii_lower(path);
  const std::string_view start = trim(without_bom(head_));
  const bool like_json =
      start.empty() || start.starts_with('{') || start.starts_with('[') || lower.find(".json") != std::string::npos;
  if (format_ || lower.ends_with(".csv") || lower.ends_with(".tsv") || (guess && !like_json)) {
    while (head_.size() < kBytesToJudgeBy && read_more(head_)) {
    }
    check_encoding(std::string_view(head_).substr(0, head_.find_last_of("\r\n") + 1), 1);
    return;
  }
  json_.emplace([this](std::string& buffer) {
    if (head_.empty()) return read_more(buffer);
    buffer += std::exchange(head_, {});
    return true;
  });
}

void SampleFile::expect_columns(std::span<const Column> columns) {
  for (const Column& column : columns) field_names_.push_back(field_name_of(column));
}

std::optional<double> SampleFile::share_read() const {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return std::nullopt;
  return static_cast<double>(::lseek(file_.get(), 0, SEEK_CUR)) / static_cast<double>(status.st_size);
}

bool SampleFile::read_more(std::string& buffer) {
  if (has_ended_) return false;
  if (before_reading) before_reading();
  const size_t size = buffer.size();
  buffer.resize(size + kChunkSize);
  ssize_t got = 0;
  do {
    got = ::read(file_.get(), buffer.data() + size, kChunkSize);
  } while (got < 0 && errno == EINTR);
  if (got < 0) fail_with_errno("read", name_);
  buffer.resize(size + got);
  has_ended_ = got == 0;
  return !has_ended_;
}

void SampleFile::start_csv() {
  std::string_view text = without_bom(head_);
  if (text.starts_with("sep=") && text.size() > 5) {
    format_ = {std::string(text.substr(4, 1))};
    text.remove_prefix(5);
  }
  if (!format_) format_ = {likeliest_separator(text)};
  csv_.emplace(text, format_->column_delimiter, format_->row_delimiter);

  // The header, if there is one, is the first row that is as wide as most; titles and notes may stand above it.
  const size_t width = shape_of(*csv_).width;
  CsvReader ahead = *csv_;
  std::vector<Value> fields;
  Arena arena;
  while (ahead.next(fields, arena) && filled_width(fields) < width) {
  }
  std::vector<std::string> header;
  for (const Value& field : fields) header.emplace_back(trim(to_text(field)));
  if (!names_the_columns(header, ahead.line())) return;
  for (auto name = header.begin(); name != header.end(); ++name) {
    if (!name->empty() && std::find(header.begin(), name, *name) != name) {
      fail_at({name_, ahead.line()}, "the header has two columns named \"{}\"", printable(*name));
    }
  }
  if (const auto number = std::ranges::find_if(header, spells_a_number);
      field_names_.empty() && number != header.end()) {
    log(LogLevel::Warn,
        "{}: this row is taken for the header, though it holds the number {}; if it is data, put a row of names above "
        "it",
        Location{name_, ahead.line()}.to_string(), printable(*number));
  }
  header.resize(filled_width(fields));
  header_size_ = header.size();
  field_names_ = std::move(header);
  csv_ = ahead;
  if (has_spaces_after_delimiters(fields)) csv_->skip_spaces_after_delimiters();
}

/// A header that lacks a column or two is still a header. Read as data, it would shift the columns after the gap.
bool SampleFile::names_the_columns(std::span<const std::string> row, int line) const {
  std::vector<std::string_view> missing;
  for (const std::string& name : field_names_) {
    const auto is_it = [&](const std::string& each) { return equal_ignoring_case(each, name); };
    if (std::ranges::none_of(row, is_it)) missing.emplace_back(name);
  }
  if (missing.empty()) return true;
  if (2 * missing.size() > field_names_.size() || std::ranges::any_of(row, spells_a_number)) return false;
  log(LogLevel::Warn, "{}: the header has no column {}, so that is null in every row",
      Location{name_, line}.to_string(), printable(join(missing, " or ")));
  return true;
}

void SampleFile::check_encoding(std::string_view text, int line) {
  if (!warned_of_encoding_ && !is_valid_utf8(text)) warned_of_encoding_ = warn_unless_utf8(text, {name_, line});
}

/// A row that meets the end of what has been read is tried again with twice as much.
bool SampleFile::next_row(std::vector<Value>& fields, Arena& arena) {
  for (;;) {
    CsvReader ahead = *csv_;
    const bool any = ahead.next(fields, arena);
    const std::string_view unread = csv_->rest();
    const bool gives_up = any && unread.size() > kLongestRow;
    if (gives_up && ahead.met_the_end() && !has_ended_ && ahead.rest().empty())
      fail_at({name_, ahead.line()}, "a row is longer than 16 MiB");
    if (!ahead.met_the_end() || has_ended_ || gives_up) {
      check_encoding(trim(unread.substr(0, unread.size() - ahead.rest().size())), ahead.line());
      csv_ = ahead;
      return any;
    }
    if (!any && unread.size() > kChunkSize) csv_ = ahead;  // nothing but blank lines
    head_.erase(0, head_.size() - csv_->rest().size());
    for (const size_t wanted = std::min(2 * head_.size(), kLongestRow); read_more(head_) && head_.size() <= wanted;) {
    }
    csv_->continue_with(head_);
  }
}

std::optional<SampleFile::Item> SampleFile::next(Arena& arena) {
  if (json_) {
    const auto document = json_->next(arena);
    if (!document) return std::nullopt;
    if (document->value.reason() == JsonDocuments::kTooLarge.reason)
      fail_at({name_, document->line}, "{}; if it wraps an array of records, give just the array",
              document->value.reason());
    check_encoding(document->text, document->line);
    if (document->repairs > 0 && !std::exchange(has_warned_of_repairs_, true)) {
      log(LogLevel::Warn, "{}: this is not quite JSON; it was repaired and kept, as are any later records like it",
          Location{name_, document->line}.to_string());
    }
    return Item{document->value, document->text, document->line};
  }
  if (!csv_) start_csv();
  std::vector<Value> fields;
  do {
    if (!next_row(fields, arena)) return std::nullopt;
  } while (is_blank(fields) && !csv_->had_too_many_fields());
  if (csv_->had_open_quote()) return Item{Failure{"a double quote is not closed"}, {}, csv_->line()};
  if (csv_->had_too_many_fields()) return Item{Failure{"the row has more than 65,536 fields"}, {}, csv_->line()};
  if (header_size_ > 0 && filled_width(fields) > header_size_) {
    return Item{Failure{"the row has more fields than the header; does a value hold the separator without quotes?"},
                {},
                csv_->line()};
  }
  return Item{record_of_row(fields, field_names_, arena), {}, csv_->line()};
}

}  // namespace lagline::sql
