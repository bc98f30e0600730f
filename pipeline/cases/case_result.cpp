#include "pipeline/cases/case_result.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"

namespace lagline {
namespace {

/// JSON is YAML, but for a few characters that YAML takes only as escapes.
std::string json_as_yaml(std::string_view json) {
  std::string yaml;
  while (!json.empty()) {
    const std::string_view sequence = json.substr(0, std::max<size_t>(utf8_sequence_length(json), 1));
    const auto code = static_cast<uint32_t>(decode_utf8(sequence));
    const bool is_special = (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029 || code == 0xFEFF ||
                            code == 0xFFFE || code == 0xFFFF;
    yaml += is_special ? fmt::format("\\u{:04x}", code) : std::string(sequence);
    json.remove_prefix(sequence.size());
  }
  return yaml;
}

std::string yaml_scalar(std::string_view text) {
  const auto is_plain = [](char c) { return is_word_char(c) || c == '.' || c == '-' || c == '#'; };
  const bool needs_no_quotes = !text.empty() && is_word_char(text[0]) && std::ranges::all_of(text, is_plain);
  return needs_no_quotes ? std::string(text) : json_as_yaml(to_json(Value::text(text)));
}

}  // namespace

std::string CaseResult::to_yaml() const {
  std::string expected;
  for (const auto& [id, records] : outputs) {
    if (!records.empty()) expected += fmt::format("    {}:\n", yaml_scalar(id));
    for (const OutputRecord& record : records) {
      expected += fmt::format("      - tag: {}\n", yaml_scalar(record.tag));
      if (!record.time_is_estimated) expected += fmt::format("        time: {}\n", exact_iso8601(record.time));
      expected += fmt::format("        record: {}\n", json_as_yaml(record.json));
    }
  }
  std::string yaml = expected.empty() ? "  expect: {}\n" : "  expect:\n" + expected;
  if (!drops.empty()) yaml += "  dropped:\n";
  for (const auto& [reason, dropped] : drops) {
    yaml += fmt::format("    {}: {}  # by {}\n", reason, dropped.count, dropped.plugins);
  }
  return yaml;
}

std::string exact_iso8601(Instant time) {
  const int64_t nanos = epoch_nanos(time);
  std::string text;
  append_iso8601(text, Moment::of(time), TimeZone::utc(),
                 nanos % kNanosPerSecond == 0 ? 0
                 : nanos % 1'000'000 == 0     ? 3
                                              : 9);
  return text;
}

}  // namespace lagline
