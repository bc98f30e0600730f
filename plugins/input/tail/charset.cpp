#include "plugins/input/tail/charset.h"

#include <algorithm>
#include <array>

#include "formats/compressed.h"
#include "formats/text.h"

namespace lagline::tail {
namespace {

std::string encoded(std::string_view text, const Encoding& encoding) {
  std::string bytes;
  encoding.from_utf8(bytes, text);
  return bytes;
}

}  // namespace

Charset::Charset(const Encoding& encoding)
    : encoding_(encoding), newline_(encoded("\n", encoding)), carriage_return_(encoded("\r", encoding)) {
  if (newline_.size() != encoding.unit_size()) fail("lines in {} cannot be told apart", encoding.name());
  if (unit_size() > 1) bom_ = encoded(bom_, encoding);
}

size_t Charset::end_of_wide_line(std::string_view text, size_t from) const {
  // The same bytes can also appear across the boundary of two other characters.
  size_t found = text.find(newline_, from);
  while (found != std::string_view::npos && found % unit_size() != 0) found = text.find(newline_, found + 1);
  return found == std::string_view::npos ? std::string_view::npos : found + unit_size();
}

std::string_view Charset::without_line_end(std::string_view line) const {
  if (line.ends_with(newline_)) line.remove_suffix(unit_size());
  if (line.ends_with(carriage_return_)) line.remove_suffix(unit_size());
  return line;
}

std::string_view Charset::text_of(std::string_view lines, std::string& buffer, size_t& replaced) const {
  const std::string_view whole = without_line_end(lines);
  const bool is_ready = !encoding_ || (encoding_->is_utf8() && is_valid_utf8(whole));
  if (is_ready && whole.find("\r\n") == std::string_view::npos) return whole;
  buffer.clear();
  while (!lines.empty()) {
    const std::string_view line = without_line_end(take_line(lines));
    if (encoding_) {
      replaced += encoding_->to_utf8(buffer, line);
    } else {
      buffer += line;
    }
    if (!lines.empty()) buffer += '\n';
  }
  return buffer;
}

std::string Charset::readable_start(std::string_view line) const {
  constexpr size_t kEnough = 1024;
  std::string buffer;
  size_t replaced = 0;
  return std::string(text_of(line.substr(0, kEnough), buffer, replaced));
}

Charsets::Charsets(const Encoding& encoding) {
  const std::string& name = encoding.name();
  if (name == "UTF-16" || name == "UTF-32") {
    choices_ = {Charset(Encoding(name + "LE")), Charset(Encoding(name + "BE"))};
  } else {
    choices_ = {Charset(encoding)};
  }
}

const Charset* Charsets::marked_by(std::string_view start) const {
  const auto found = std::ranges::find_if(choices_, [marked = wide_encoding_of(start)](const Charset& each) {
    return each.encoding() && each.encoding()->name() == marked;
  });
  return found == choices_.end() ? nullptr : &*found;
}

const Charset& Charsets::of(const OpenFile& file) const {
  std::array<char, 4> start;
  const Charset* marked = choices_.size() > 1 ? marked_by(file.read(0, start)) : nullptr;
  return marked != nullptr ? *marked : choices_.front();
}

std::string_view Charsets::encoding_error_in(std::string_view start) const {
  if (starts_as_compressed(start)) return "it is compressed twice";
  if (marked_by(start) != nullptr) return {};
  if (const std::string_view marked = wide_encoding_of(start); !marked.empty()) {
    return marked.starts_with("UTF-16") ? "it is in UTF-16; set from_encoding UTF-16"
                                        : "it is in UTF-32; set from_encoding UTF-32";
  }
  return choices_.size() > 1 ? "it has no byte order mark; add LE or BE to from_encoding" : "";
}

}  // namespace lagline::tail
