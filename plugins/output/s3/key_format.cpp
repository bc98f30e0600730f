#include "plugins/output/s3/key_format.h"

#include <fmt/format.h>

#include "formats/text.h"
#include "pipeline/ruby/this_machine.h"
#include "plugins/output/s3/random_names.h"

namespace lagline::s3 {
namespace {

constexpr auto kKeyVariables = std::to_array<std::string_view>(
    {"file_extension", "hex_random", "hms_slice", "hostname", "index", "path", "time_slice", "uuid_flush"});

}  // namespace

void KeyFormat::describe(Schema<KeyFormat>& s) {
  using Self = KeyFormat;
  s.option("path", &Self::path_).help("The start of each key, with placeholders. No slash is added after it.");
  s.option("s3_object_key_format", &Self::format_)
      .help("The key. By default %{path}%{time_slice}_%{index}.%{file_extension}; see aws.md.");
  s.option("time_slice_format", &Self::time_slice_format_)
      .help("How %{time_slice} is written. By default %Y%m%d, and as much more as timekey needs.");
  s.option("index_format", &Self::index_format_).defaults_to("%d").help("How %{index} is written, as in %04d or %x.");
  s.option("hex_random_length", &Self::hex_random_length_)
      .defaults_to("4")
      .at_least("1")
      .at_most("16")
      .help("Digits in %{hex_random}.");
  s.option("check_object", &Self::check_object_).defaults_to("true").help("Ask whether a key is free before writing.");
  s.option("overwrite", &Self::overwrite_)
      .defaults_to("false")
      .help("Replace an object whose key has no %{index}, in place of adding a number to the key.");
}

void KeyFormat::configure(const Setup& setup, std::string_view extension) {
  if (!Regex(R"(\A%(0\d{0,2})?[dxX]\z)", {}).matches(index_format_)) {
    fail_at(setup.where("index_format"), "index_format: write it as %d, %x or %X, or with a width, as in %04d");
  }
  at_ = setup.where(format_.empty() ? "path" : "s3_object_key_format");
  extension_ = extension;
  text_ = !format_.empty() ? format_
          : check_object_  ? "%{path}%{time_slice}_%{index}.%{file_extension}"
                           : "%{path}/%{time_slice}_%{hms_slice}.%{file_extension}";
  constexpr std::string_view kPath = "%{path}";
  for (size_t at = 0; (at = text_.find(kPath, at)) != std::string::npos; at += path_.size()) {
    text_.replace(at, kPath.size(), path_);
  }

  constexpr int64_t kDigitsThatNeverRepeat = 16;
  const auto note_text = [&](std::string_view text) { is_unique_ |= text.find("${chunk_id}") != std::string::npos; };
  for_each_piece(note_text, [&](std::string_view name) {
    has_index_ |= name == "index";
    is_unique_ |= name == "uuid_flush" || (name == "hex_random" && hex_random_length_ == kDigitsThatNeverRepeat);
    if (std::ranges::find(kKeyVariables, name) != kKeyVariables.end()) return;
    setup.warn(at_, fmt::format("%{{{}}} stands for nothing{}", printable(name), suggestion(name, kKeyVariables)));
  });
}

void KeyFormat::for_each_piece(const std::function<void(std::string_view)>& text,
                               const std::function<void(std::string_view)>& variable) const {
  std::string_view rest = text_;
  for (size_t open = 0; (open = rest.find("%{")) != std::string_view::npos;) {
    const size_t close = rest.find('}', open);
    if (close == std::string_view::npos) fail_at(at_, "a %{{ has no }}");
    text(rest.substr(0, open));
    variable(rest.substr(open + 2, close - open - 2));
    rest.remove_prefix(close + 1);
  }
  text(rest);
}

void KeyFormat::use_chunk_keys(const ChunkKeys& keys) {
  std::string text;
  const auto end_text = [&] {
    const Parameter piece{.value = std::exchange(text, {}), .value_at = at_};
    pieces_.emplace_back(Placeholders(piece, keys, Placeholders::Context::Path));
  };
  const auto add = [&](Variable variable) {
    end_text();
    pieces_.emplace_back(variable);
  };
  for_each_piece([&](std::string_view own) { text += own; },
                 [&](std::string_view name) {
                   if (name == "file_extension") text += extension_;
                   if (name == "hostname") text += this_machine().name();
                   if (name == "time_slice" && keys.timekey) {
                     text += time_slice_format_.value_or(time_slot_format(*keys.timekey));
                   }
                   if (name == "index") add(Variable::Index);
                   if (name == "hms_slice") add(Variable::TimeOfUpload);
                   if (name == "hex_random") add(Variable::HexRandom);
                   if (name == "uuid_flush") add(Variable::Uuid);
                 });
  end_text();
}

KeyFormat::Pattern KeyFormat::pattern_for(const Chunk& chunk, Instant now) const {
  Pattern pattern(1);
  const std::string uuid = random_uuid();
  for (const auto& piece : pieces_) {
    if (const auto* text = std::get_if<Placeholders>(&piece)) {
      pattern.back() += valid_utf8(text->fill(chunk.key(), chunk.id()));
      continue;
    }
    switch (std::get<Variable>(piece)) {
      case Variable::Index: pattern.emplace_back(); break;
      case Variable::TimeOfUpload: pattern.back() += Strftime("%H%M%S").format(Moment::of(now), TimeZone::utc()); break;
      case Variable::HexRandom: pattern.back() += random_hex(hex_random_length_); break;
      case Variable::Uuid: pattern.back() += uuid; break;
    }
  }
  if (has_index_) return pattern;
  // A number that is added goes before the extension.
  const std::string& whole = pattern.front();
  const size_t dot = whole.rfind('.');
  const size_t cut = dot != std::string::npos && whole.find('/', dot) == std::string::npos ? dot : whole.size();
  return {whole.substr(0, cut), whole.substr(cut)};
}

std::string KeyFormat::key(const Pattern& pattern, uint64_t index) const {
  return fmt::to_string(fmt::join(pattern, index_text(index)));
}

std::string KeyFormat::index_text(uint64_t index) const {
  // As in fluentd, which has no index without check_object.
  if (index == 0 && !(has_index_ && check_object_)) return {};
  return (has_index_ ? "" : "_") + fmt::format(fmt::runtime("{:" + index_format_.substr(1) + "}"), index);
}

}  // namespace lagline::s3
