#include "pipeline/buffer/placeholders.h"

#include <algorithm>

#include "formats/tag.h"
#include "formats/text.h"
#include "pipeline/storage/frame.h"

namespace lagline {
namespace {

// File systems allow 255 bytes, and a number and suffixes may follow.
constexpr size_t kLongestFileName = 200;
constexpr size_t kLongestValue = 1024;

/// Cuts the text from `start` on to `limit` bytes. A hash keeps apart what differed only in the part that is gone.
void shorten(std::string& text, size_t start, size_t limit) {
  if (text.size() - start <= limit) return;
  const std::string mark = fmt::format("~{:016x}", checksum(std::string_view(text).substr(start)));
  size_t end = start + limit - mark.size();
  while (end > start && is_utf8_continuation(text[end])) --end;
  text.replace(end, std::string::npos, mark);
}

size_t find_percent_escape(std::string_view text) {
  const auto is_hex = [](char c) { return is_digit(c) || (c >= 'A' && c <= 'F'); };
  for (size_t at = 0; at + 2 < text.size(); ++at) {
    if (text[at] == '%' && is_hex(text[at + 1]) && is_hex(text[at + 2])) return at;
  }
  return std::string_view::npos;
}

}  // namespace

Placeholders::Placeholders(const Parameter& option, const ChunkKeys& keys, Context context)
    : context_(context), zone_(keys.zone) {
  located_at(option.value_at, [&] {
    std::string_view rest = option.value;
    for (size_t open = 0; (open = rest.find("${")) != std::string_view::npos;) {
      const size_t close = rest.find('}', open);
      if (close == std::string_view::npos) fail("a ${{ has no }}");
      add_literal(rest.substr(0, open), keys);
      add_placeholder(rest.substr(open + 2, close - open - 2), keys);
      rest.remove_prefix(close + 1);
    }
    add_literal(rest, keys);
  });
}

void Placeholders::add_literal(std::string_view text, const ChunkKeys& keys) {
  if (text.empty()) return;
  if (const size_t at = find_percent_escape(text); context_ == Context::Url && at != std::string_view::npos) {
    add_literal(text.substr(0, at), keys);
    parts_.push_back({Kind::Literal, std::string(text.substr(at, 3))});
    return add_literal(text.substr(at + 3), keys);
  }
  if (keys.timekey) return parts_.push_back({.kind = Kind::Time, .time = Strftime(text)});
  for (const std::string_view directive : {"%Y", "%m", "%d", "%H", "%F"}) {
    if (context_ != Context::Path || text.find(directive) == std::string_view::npos) continue;
    fail("{} needs time among the chunk keys, as in <buffer time>", directive);
  }
  parts_.push_back({Kind::Literal, std::string(text)});
}

void Placeholders::add_placeholder(std::string_view name, const ChunkKeys& keys) {
  if (name == "chunk_id") return parts_.push_back({Kind::ChunkId});
  if (const auto field = std::ranges::find(keys.fields, name, &FieldPath::text); field != keys.fields.end()) {
    return parts_.push_back({.kind = Kind::Field, .index = field - keys.fields.begin()});
  }
  const bool has_index = name.starts_with("tag[") && name.ends_with(']');
  const auto index = has_index ? parse_integer(name.substr(4, name.size() - 5)) : std::nullopt;
  const bool is_tag = name == "tag" || index;
  if (!is_tag || !keys.tag) {
    fail("${{{0}}} needs {1} among the chunk keys, as in <buffer {1}>", printable(name),
         is_tag ? "tag" : printable(name));
  }
  parts_.push_back({.kind = index ? Kind::TagPart : Kind::Tag, .index = index.value_or(0)});
}

std::string Placeholders::fill(const ChunkKey& key, std::string_view chunk_id) const {
  std::string out;
  size_t name_start = std::string::npos;  // of the name between slashes that is being written, if a value is in it
  const auto add_value = [&](std::string_view value) {
    name_start = out.rfind('/') + 1;
    append_escaped(out, value);
  };
  const auto add_own_text = [&](std::string_view text) {
    if (const size_t end = text.find_first_of(context_ == Context::Url ? "/?#" : "/"); end != std::string_view::npos) {
      out += text.substr(0, end);
      confine(out, std::exchange(name_start, std::string::npos));
      text.remove_prefix(end);
    }
    out += text;
  };
  for (const Part& part : parts_) {
    switch (part.kind) {
      case Kind::Literal: add_own_text(part.text); break;
      case Kind::Time: add_own_text(part.time.format({key.slot.value_or(0)}, zone_)); break;
      case Kind::ChunkId: out += chunk_id; break;
      case Kind::Tag: add_value(key.tag); break;
      case Kind::TagPart: add_value(tag_part(key.tag, part.index).value_or("")); break;
      case Kind::Field: add_value(key.fields.at(part.index)); break;
    }
  }
  confine(out, name_start);
  return out;
}

std::optional<std::string> Placeholders::before_values(const ChunkKey& key, std::string_view chunk_id) const {
  const auto first = std::ranges::find_if(parts_, [](const Part& part) {
    return part.kind == Kind::Tag || part.kind == Kind::TagPart || part.kind == Kind::Field;
  });
  if (first == parts_.end()) return std::nullopt;
  Placeholders start = *this;
  start.parts_.assign(parts_.begin(), first);
  return start.fill(key, chunk_id);
}

void Placeholders::append_escaped(std::string& out, std::string_view value) const {
  if (context_ == Context::Text) return void(out += value);
  std::string bounded(value);
  shorten(bounded, 0, kLongestValue);
  for (const char c : bounded) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_control = byte < 0x20 || byte == 0x7F;
    const bool is_unreserved = is_word_char(c) || c == '-' || c == '.' || c == '~';
    if (is_control || (context_ == Context::Path && c == '/') || (context_ == Context::Url && !is_unreserved)) {
      out += fmt::format("%{:02X}", byte);
    } else {
      out += c;
    }
  }
}

/// Values that are harmless alone can still make up a name that leads elsewhere, or none at all.
void Placeholders::confine(std::string& out, size_t name_start) const {
  if (name_start == std::string::npos || (context_ != Context::Path && context_ != Context::Url)) return;
  const std::string_view name = std::string_view(out).substr(name_start);
  if (name == "." || name == "..") std::fill(out.begin() + static_cast<ptrdiff_t>(name_start), out.end(), '_');
  if (context_ != Context::Path) return;
  if (name.empty()) out += '_';
  shorten(out, name_start, kLongestFileName);
}

std::string time_slot_format(int64_t seconds) {
  using namespace std::chrono_literals;
  const Duration slot = std::chrono::seconds(seconds);
  return slot >= 24h ? "%Y%m%d" : slot >= 1h ? "%Y%m%d%H" : slot >= 1min ? "%Y%m%d%H%M" : "%Y%m%d%H%M%S";
}

}  // namespace lagline
