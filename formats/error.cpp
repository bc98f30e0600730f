#include "formats/error.h"

#include <algorithm>
#include <numeric>

#include "formats/text.h"

namespace lagline {
namespace {

/// Edits between two words, ignoring case, where swapping two neighbours is one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> two_back(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::iota(previous.begin(), previous.end(), size_t{0});
  const auto same = [&](size_t i, size_t j) { return ascii_lower(a[i - 1]) == ascii_lower(b[j - 1]); };
  for (size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) current[j] = std::min(current[j], two_back[j - 2] + 1);
    }
    two_back.swap(previous);
    previous.swap(current);
  }
  return previous[b.size()];
}

}  // namespace

std::string Location::to_string() const {
  if (line == 0) return file;
  if (column == 0) return fmt::format("{}:{}", file, line);
  return fmt::format("{}:{}:{}", file, line, column);
}

Location Location::after(std::string_view text) const {
  Location end = *this;
  if (const size_t last_break = text.rfind('\n'); last_break != std::string_view::npos) {
    end.line += static_cast<int>(std::count(text.begin(), text.end(), '\n'));
    end.column = 1;
    text.remove_prefix(last_break + 1);
  }
  end.column += static_cast<int>(utf8_length(text));
  return end;
}

Error::Error(Location where, const std::string& cause)
    : std::runtime_error(where.to_string() + ": " + cause), where_(std::move(where)), cause_(cause) {}

std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> candidates) {
  std::optional<std::string_view> nearest;
  size_t shortest = std::max<size_t>(1, (word.size() + 1) / 3) + 1;
  for (const std::string_view candidate : candidates) {
    // The difference in length alone rules most out, however long the word.
    if (word.size() >= candidate.size() + shortest || candidate.size() >= word.size() + shortest) continue;
    if (const size_t distance = edit_distance(word, candidate); distance < shortest) {
      shortest = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t kLongestList = 16;
  if (const auto nearest = nearest_word(word, candidates)) return fmt::format("; did you mean {}?", *nearest);
  if (candidates.empty() || candidates.size() > kLongestList) return "";
  return (candidates.size() == 1 ? "; expected " : "; expected one of ") + join(candidates, ", ");
}

}  // namespace lagline
