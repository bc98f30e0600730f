#include "formats/syslog/parts.h"

#include <algorithm>

#include "formats/syslog/timestamp.h"
#include "formats/text.h"

namespace lagline {
namespace {

std::string_view without_leading_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

std::string_view first_word(std::string_view text) { return text.substr(0, text.find(' ')); }

/// Takes `count` words, and the blanks after them.
std::string_view take_words(std::string_view& text, size_t count = 1) {
  const std::string_view start = text;
  size_t size = 0;
  for (; count > 0; --count) {
    size = start.size() - text.size() + first_word(text).size();
    text = without_leading_blanks(start.substr(size));
  }
  return start.substr(0, size);
}

bool is_counter(std::string_view word) { return !word.empty() && std::ranges::all_of(word, is_digit); }

/// Whether `word` could name a host or a program, as opposed to starting JSON, CSV, key=value or the like.
bool is_plain_name(std::string_view word) {
  const auto is_in_name = [](char c) {
    return is_word_char(c) || c == '-' || c == '.' || static_cast<unsigned char>(c) >= 0x80 ||
           std::string_view(":/@%()+~#$").find(c) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_in_name);
}

/// A dash, or elements such as [id name="value"], in whose values a bracket or an escaped quote may stand.
std::string_view leading_structured_data(std::string_view text) {
  size_t size = text.starts_with('-') ? 1 : 0;
  while (size < text.size() && text[size] == '[') {
    for (bool quoted = false; size < text.size() && (quoted || text[size] != ']'); ++size) {
      quoted = quoted != (text[size] == '"');
      size += text[size] == '\\' ? 1 : 0;
    }
    if (++size > text.size()) return {};
  }
  return size < text.size() && text[size] != ' ' ? std::string_view() : text.substr(0, size);
}

bool take_time(std::string_view& text, SyslogParts& parts, const SyslogSyntax& syntax) {
  const std::string_view start = text;
  parts.time_fields = take_syslog_time(text, syntax.latest_year, !parts.sequence.empty());
  parts.time = start.substr(0, start.size() - text.size());
  return parts.time_fields.has_value();
}

/// Cisco's `12: router: 000034: *Mar  5 10:02:03.123 UTC: `, of which any part may be missing. A * or a dot says that
/// the clock is not synchronised.
bool take_cisco_header(std::string_view& text, SyslogParts& parts, const SyslogSyntax& syntax) {
  SyslogParts found;
  std::string_view rest = text;
  for (int count = 0; count < 5; ++count) {
    const bool is_numbered = !found.sequence.empty();
    std::string_view after = rest.substr(rest.starts_with('*') || rest.starts_with('.') ? 1 : 0);
    const bool has_time = take_time(after, found, syntax);
    if (has_time ? is_numbered || after.starts_with(':') : is_numbered && rest.starts_with('%')) {
      parts = found;
      text = has_time ? after : rest;
      return true;
    }
    const std::string_view word = rest.substr(0, rest.find_first_of(" :"));
    if (has_time || !rest.substr(word.size()).starts_with(':') || (!word.empty() && !is_plain_name(word))) break;
    std::string_view& part = !is_counter(word) ? found.host : is_numbered ? found.device_sequence : found.sequence;
    // The time since the start, 1w2d or 00:01:02, is not a host or a sequence number.
    if (!part.empty() || (is_counter(word.substr(0, 1)) && word.find_first_of("wdh") != word.npos)) break;
    if (is_counter(word) && !rest.substr(word.size()).starts_with(": ")) break;
    part = word;
    rest = without_leading_blanks(rest.substr(word.size() + 1));
  }
  return false;
}

/// Takes `ident:` or `ident[pid]:`, or with `colonless` the same without the colon.
bool take_ident(std::string_view& text, SyslogParts& parts, bool colonless) {
  const std::string_view word = first_word(text);
  const std::string_view ident = word.substr(0, word.find_first_of(":["));
  std::string_view rest = text.substr(ident.size());
  std::string_view pid;
  if (rest.starts_with('[')) {
    pid = word.substr(ident.size() + 1);
    pid = pid.substr(0, pid.find(']') == pid.npos ? 0 : pid.find(']'));
    if (!is_plain_name(pid)) return false;
    rest.remove_prefix(pid.size() + 2);
  }
  const bool has_colon = rest.starts_with(':');
  if (ident.empty() || !(is_plain_name(ident) || (has_colon && is_counter(pid)))) return false;
  if (has_colon) {
    rest.remove_prefix(1);
    // The colons of 10:02, http:// and CEF:0 are a part of the text.
    if (pid.empty() && !rest.empty() && !is_space(rest[0]) && !is_letter(rest[0])) return false;
  } else if (!colonless || !rest.starts_with(' ') || (pid.empty() && std::ranges::none_of(ident, is_letter))) {
    return false;
  }
  parts.ident = ident;
  parts.pid = pid;
  text = without_leading_blanks(rest);
  return true;
}

bool take_host(std::string_view& text, SyslogParts& parts) {
  const std::string_view word = first_word(text);
  const bool is_bracketed = word.size() > 2 && word.starts_with('[') && word.ends_with(']');  // IPv6
  if (word.size() == text.size() || (word.ends_with(':') && !word.ends_with("::")) ||
      !(is_plain_name(word) || (is_bracketed && word.find(':') != word.npos))) {
    return false;
  }
  parts.host = take_words(text);
  if (text.starts_with(": ")) take_words(text);  // Cisco ASA
  return true;
}

/// Without a time, a message is most likely an application's own text, so little counts as a header.
void take_timeless_header(std::string_view& text, SyslogParts& parts) {
  if (first_word(text).ends_with(':') && !is_digit(text[0]) && take_ident(text, parts, false)) return;
  SyslogParts found;
  std::string_view rest = text;
  if (!parts.sequence.empty() || !take_host(rest, found) || !take_ident(rest, found, false) || !is_counter(found.pid))
    return;
  parts = found;
  text = rest;
}

}  // namespace

bool is_rfc5424(std::string_view text) {
  return text.starts_with("1 - ") ||
         (text.starts_with("1 ") && text.size() > 6 && is_counter(text.substr(2, 4)) && text[6] == '-');
}

SyslogParts split_rfc5424(std::string_view text, const SyslogSyntax& syntax) {
  SyslogParts parts;
  text = without_leading_blanks(text.substr(text.starts_with("1 ") ? 2 : 0));
  if (syntax.time_words > 0 || !take_time(text, parts, syntax))
    parts.time = take_words(text, std::max<size_t>(syntax.time_words, 1));
  text = without_leading_blanks(text);
  for (std::string_view* part : {&parts.host, &parts.ident, &parts.pid, &parts.msgid}) *part = take_words(text);
  parts.extradata = leading_structured_data(text);
  if (!parts.extradata.empty()) text.remove_prefix(std::min(parts.extradata.size() + 1, text.size()));
  if (!text.empty()) parts.message = without_bom(text);
  return parts;
}

SyslogParts split_rfc3164(std::string_view text, const SyslogSyntax& syntax) {
  SyslogParts parts;
  std::string_view rest = without_leading_blanks(text);
  if (syntax.time_words > 0) {
    parts.time = take_words(rest, syntax.time_words);
  } else if (!take_time(rest, parts, syntax) && !take_cisco_header(rest, parts, syntax) && rest.starts_with("1 ")) {
    // Meraki sends a version before a header of the old kind.
    if (std::string_view after = rest.substr(2); take_time(after, parts, syntax)) rest = after;
  }
  if (parts.time.empty()) {
    take_timeless_header(rest, parts);
    parts.message = parts.ident.empty() && parts.sequence.empty() ? text : rest;
    return parts;
  }
  // A colon after the time ends the header.
  const bool may_have_host = !rest.starts_with(':') && parts.host.empty();
  rest = without_leading_blanks(rest.substr(rest.starts_with(':') ? 1 : 0));
  const bool has_host = may_have_host && take_host(rest, parts);
  take_ident(rest, parts, syntax.colonless_ident && has_host);
  parts.message = rest;
  return parts;
}

}  // namespace lagline
