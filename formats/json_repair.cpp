#include "formats/json_repair.h"

#include <algorithm>
#include <charconv>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

std::optional<uint32_t> hex_escape(std::string_view text, std::string_view prefix, size_t digits) {
  if (!text.starts_with(prefix) || text.size() < prefix.size() + digits) return std::nullopt;
  uint32_t number = 0;
  const char* const end = text.data() + prefix.size() + digits;
  return std::from_chars(end - digits, end, number, 16).ptr == end ? std::optional(number) : std::nullopt;
}

bool is_json_number(std::string_view word) {
  const std::string_view size = word.substr(word.starts_with('-') ? 1 : 0);
  if (size == "Infinity" || size == "Inf" || word == "NaN") return true;
  const size_t point = size.find('.');
  const bool has_leading_zero = size.size() > 1 && size[0] == '0' && is_digit(size[1]);
  const bool lacks_fraction =
      point != std::string_view::npos && (point + 1 == size.size() || !is_digit(size[point + 1]));
  return !size.empty() && is_digit(size[0]) && !has_leading_zero && !lacks_fraction &&
         (parse_real(size) || size.find_first_not_of("0123456789") == std::string_view::npos);
}

std::string_view after_json_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// The first quote from `from` on that no backslash escapes, or npos.
size_t find_bare_quote(std::string_view text, size_t from = 0) {
  for (size_t i = from; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return i;
  }
  return std::string_view::npos;
}

bool starts_with_key(std::string_view text) {
  const size_t end = text.starts_with('"') ? find_bare_quote(text, 1) : std::string_view::npos;
  return end != std::string_view::npos && after_json_blanks(text.substr(end + 1)).starts_with(':');
}

/// Whether a string holds a backslash that no program would have written as an escape, as in C:\Users.
bool was_never_escaped(std::string_view text) {
  for (size_t i = text.find('\\'); i != std::string_view::npos; i = text.find('\\', i + 2)) {
    const std::string_view escape = text.substr(i);
    if (escape.size() == 1) return true;
    if (escape[1] == 'u' && !hex_escape(escape, "\\u", 4)) {
      const size_t end = escape.find_first_not_of("0123456789abcdefABCDEF", 2);
      const bool is_cut = end == std::string_view::npos || !(is_word_char(escape[end]) || escape[end] == '\\');
      if (!is_cut) return true;
    } else if (std::string_view("\"\\/bfnrtu'").find(escape[1]) == std::string_view::npos &&
               !hex_escape(escape, "\\x", 2)) {
      return true;
    }
  }
  return false;
}

class JsonRepairer {
 public:
  JsonRepairer(std::string_view text, std::string& out) : rest_(text), out_(out) {}

  size_t run() {
    bool is_value = false;
    while (!rest_.empty()) {
      const char c = rest_.front();
      if (c == '\\') return 0;
      if (c == ',' && is_needless_comma()) {
        replace(1, "");
        continue;
      }
      keep(1);
      if (c == '"' && !rest_of_string(is_value)) return 0;
      if (c == '{' || c == '[') open_ += c;
      if ((c == '}' || c == ']') && !open_.empty()) open_.pop_back();
      if (!is_space(c)) is_value = c == ':' || (in_array() && (c == '[' || c == ','));
      if (c == ':') field_value();
      if ((c == '[' || c == ',') && in_array() && open_.size() > 1) item();
    }
    return repairs_;
  }

 private:
  static constexpr size_t kLongestWord = 256;
  static constexpr size_t kNone = std::string_view::npos;

  [[nodiscard]] bool in_array() const { return open_.ends_with('['); }

  [[nodiscard]] bool is_needless_comma() const {
    const std::string_view next = after_json_blanks(rest_.substr(1));
    return next.starts_with('}') || next.starts_with(']') || (next.starts_with(',') && !in_array());
  }

  void keep(size_t size) {
    out_ += rest_.substr(0, size);
    rest_.remove_prefix(std::min(size, rest_.size()));
  }

  void replace(size_t size, std::string_view with) {
    out_ += with;
    rest_.remove_prefix(size);
    ++repairs_;
  }

  static std::string within_a_string(uint32_t byte) {
    return byte < ' ' || byte == '"' || byte == '\\' ? fmt::format("\\u{:04x}", byte)
                                                     : std::string(1, static_cast<char>(byte));
  }

  /// Whether what follows the quote at `quote` is what may follow a value.
  [[nodiscard]] bool ends_value(size_t quote) const {
    std::string_view after = after_json_blanks(rest_.substr(quote + 1));
    if (in_array()) return after.starts_with(',') || after.starts_with(']');
    if (!after.starts_with(',')) return after.starts_with('}');
    after.remove_prefix(std::min(after.find_first_not_of(", \t\r\n"), after.size()));
    return after.starts_with('}') || starts_with_key(after);
  }

  /// The quote that ends the string value at the front, or kNone if it is cut short or runs into other fields.
  [[nodiscard]] size_t end_of_value() const {
    size_t end = find_bare_quote(rest_);
    if (end != kNone && ends_value(end)) return end;
    if (const size_t first = rest_.find('"'); first != end && ends_value(first)) {
      // With no quote after it, a line that was cut short looks the same, unless this is plainly a path.
      const bool is_path = rest_.substr(1).starts_with(":\\") || was_never_escaped(rest_.substr(0, first + 1));
      if (end != kNone || is_path) return first;
    }
    for (; end != kNone && !ends_value(end); end = find_bare_quote(rest_, end + 1)) {
      if (rest_.substr(end + 1).starts_with(':') || rest_.substr(0, end).ends_with(':')) return kNone;
    }
    return end;
  }

  bool rest_of_string(bool is_value) {
    const size_t size = is_value ? end_of_value() : find_bare_quote(rest_);
    if (size == kNone) return false;
    const std::string_view after = rest_.substr(size);
    rest_ = rest_.substr(0, size);
    if (was_never_escaped(rest_)) replace(size, escaped(rest_));
    while (!rest_.empty()) {
      if (rest_.front() == '\\') {
        escape();
      } else if (const auto byte = static_cast<unsigned char>(rest_.front()); byte < ' ' || byte == '"') {
        replace(1, within_a_string(byte));
      } else {
        keep(1);
      }
    }
    rest_ = after;
    keep(1);
    return true;
  }

  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : text) result += within_a_string(static_cast<unsigned char>(c));
    return result;
  }

  void escape() {
    constexpr size_t kUnitSize = 6;
    if (const std::optional<uint32_t> unit = hex_escape(rest_, "\\u", 4)) {
      if (*unit < 0xD800 || *unit > 0xDFFF) return keep(kUnitSize);
      const uint32_t low = hex_escape(rest_.substr(kUnitSize), "\\u", 4).value_or(0);
      return *unit < 0xDC00 && low >= 0xDC00 && low <= 0xDFFF ? keep(2 * kUnitSize) : replace(kUnitSize, "\\ufffd");
    }
    if (const std::optional<uint32_t> byte = hex_escape(rest_, "\\x", 2)) return replace(4, within_a_string(*byte));
    if (rest_.starts_with("\\'")) return replace(2, "'");
    rest_.starts_with("\\u") ? replace(1, "\\\\") : keep(2);
  }

  /// A value without quotes runs up to the next key, since nginx writes 0.001, 0.002 for two upstreams.
  void field_value() {
    const size_t stop = rest_.substr(0, kLongestWord).find_first_of("}\"{[]\\\n");
    if (stop == kNone) return;
    const std::string_view all = rest_.substr(0, stop);
    const std::string_view word = all.substr(0, all.find_last_not_of(", \t\r") + 1);
    if (rest_[stop] != '}' && all.find(',', word.size()) == kNone) return;
    const std::string_view more = trim(word.substr(std::min(word.find(','), word.size() - 1) + 1));
    const bool has_bare_key = !more.empty() && is_letter(more[0]) && more.find(':') != kNone;
    if (!has_bare_key) bare_value(word.size());
  }

  void item() {
    const size_t stop = rest_.substr(0, kLongestWord).find_first_of(",]}\"{[\\");
    if (stop == kNone) return;
    if (rest_[stop] == ',' || (rest_[stop] == ']' && !trim(rest_.substr(0, stop)).empty())) bare_value(stop);
  }

  void bare_value(size_t size) {
    const std::string_view word = trim(rest_.substr(0, size));
    if (word == "true" || word == "false" || word == "null" || is_json_number(word)) return;
    replace(size, word.empty() ? "null" : '"' + escaped(word) + '"');
  }

  std::string_view rest_;
  std::string& out_;
  std::string open_;  // the brackets that are not yet closed
  size_t repairs_ = 0;
};

}  // namespace

size_t repair_json(std::string_view text, std::string& out) { return JsonRepairer(text, out).run(); }

}  // namespace lagline
