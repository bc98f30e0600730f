#include "plugins/input/tail/rotated_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/text.h"
#include "formats/time/calendar.h"

namespace lagline::tail {
namespace {

using Likelihood = RotatedName::Likelihood;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kStampCharacters = "0123456789.-_:+ TZ";
constexpr std::array<std::string_view, 2> kOldEndings{".old", ".bak"};
constexpr std::array<std::string_view, 5> kArchiveWords{"old", "archiv", "backup", "rotated", "history"};
constexpr std::string_view kSeparators = ".-_";

constexpr bool is_separator(char c) { return kSeparators.find(c) != std::string_view::npos; }

std::vector<std::string_view> numbers_in(std::string_view text) {
  std::vector<std::string_view> numbers;
  for (size_t start = 0; (start = text.find_first_of(kDigits, start)) != std::string_view::npos;) {
    numbers.push_back(text.substr(start, text.find_first_not_of(kDigits, start) - start));
    start += numbers.back().size();
  }
  return numbers;
}

enum class DateOrder { NoDate, YearFirst, Unknown };

DateOrder date_order(std::span<const std::string_view> numbers) {
  const auto digits = [&](size_t index) { return index < numbers.size() ? numbers[index].size() : 0; };
  const std::string_view first = numbers.front();
  const bool has_century = first.starts_with("20") || first.starts_with("19");
  const bool is_epoch = (digits(0) == 10 || digits(0) == 13) && first.front() <= '2';
  if (is_epoch || (has_century && (digits(0) >= 6 || (digits(0) == 4 && digits(1) > 0)))) return DateOrder::YearFirst;
  const bool has_month_in_middle = digits(0) == 6 && first.substr(2, 2) <= "12" && first.substr(4) <= "31";
  const bool ends_in_year = digits(0) == 8 && first.substr(4, 2) == "20";
  const bool has_three_parts = digits(0) == 2 && digits(1) == 2 && (digits(2) == 2 || digits(2) == 4);
  return has_month_in_middle || ends_in_year || has_three_parts ? DateOrder::Unknown : DateOrder::NoDate;
}

/// Adds the interpretations in which `base` ends in a date or a counter. `extension` follows that, or is empty.
void add_stamped(std::string_view base, std::string_view extension, std::vector<RotatedName>& names) {
  const size_t name = base.rfind('/') + 1;
  if (base.size() <= name || !(is_digit(base.back()) || base.back() == 'Z')) return;
  const std::vector<std::string_view> numbers =
      numbers_in(base.substr(std::max(base.find_last_not_of(kStampCharacters) + 1, name)));
  for (size_t first = 0; first < numbers.size(); ++first) {
    const auto stamp = std::span(numbers).subspan(first);
    const DateOrder order = date_order(stamp);
    const bool is_dated = order != DateOrder::NoDate;
    const auto start = static_cast<size_t>(stamp.front().data() - base.data());
    const size_t stem = start > name && is_separator(base[start - 1]) ? start - 1 : start;
    if (stem == name || (!is_dated && stamp.size() > 1)) continue;

    const std::string_view separator = base.substr(stem, start - stem);
    const bool is_usual = is_dated || separator == ".";
    const bool is_certain = is_usual && extension.empty() && !separator.empty();
    RotatedName rotated{.origin = std::string(base.substr(0, stem)).append(extension),
                        .likelihood = is_certain ? Likelihood::Certain
                                      : is_usual ? Likelihood::Likely
                                                 : Likelihood::Possible,
                        .scheme = std::string(separator).append(is_dated ? "date" : "counter").append(extension),
                        .is_dated = is_dated,
                        .is_rank_sure = is_dated ? order == DateOrder::YearFirst : is_certain};
    for (const std::string_view number : stamp) {
      rotated.rank.push_back(parse_integer(number).value_or(0) * (is_dated ? 1 : -1));
    }
    // pm2-logrotate puts two separators before the date.
    if (const size_t short_stem = base.find_last_not_of(kSeparators, stem) + 1;
        is_dated && short_stem < stem && short_stem > name) {
      names.push_back(rotated);
      names.back().origin = std::string(base.substr(0, short_stem)).append(extension);
      names.back().scheme.insert(0, base.substr(short_stem, stem - short_stem));
    }
    names.push_back(rotated);
    if (is_dated || rotated.rank.front() == 0) continue;
    // java.util.logging writes to number 0.
    rotated.origin = std::string(base.substr(0, start)).append("0").append(extension);
    rotated.likelihood = is_certain ? Likelihood::Likely : Likelihood::Possible;
    names.push_back(std::move(rotated));
  }
}

/// Adds the interpretations in which the name starts with a date, as in 2021-01-01.app.log. The longest date is first.
void add_date_prefixed(std::string_view path, std::vector<RotatedName>& names) {
  const size_t start = path.rfind('/') + 1;
  const std::string_view name = path.substr(start);
  if (name.empty() || !is_digit(name.front())) return;
  std::vector<std::string_view> stamp = numbers_in(name.substr(0, name.find_first_not_of(kStampCharacters)));
  for (; !stamp.empty() && date_order(stamp) != DateOrder::NoDate; stamp.pop_back()) {
    const size_t end = static_cast<size_t>(stamp.back().data() - name.data()) + stamp.back().size();
    const size_t rest = name.find_first_not_of(kSeparators, end);
    if (rest == end || rest == std::string_view::npos) continue;
    RotatedName rotated{.origin = std::string(path.substr(0, start)).append(name.substr(rest)),
                        .likelihood = Likelihood::Likely,
                        .scheme = std::string("date").append(name.substr(end, rest - end)).append("name"),
                        .is_dated = true,
                        .is_rank_sure = date_order(stamp) == DateOrder::YearFirst};
    for (const std::string_view number : stamp) rotated.rank.push_back(parse_integer(number).value_or(0));
    names.push_back(std::move(rotated));
  }
}

std::vector<RotatedName> names_with_numbers(std::string_view path) {
  std::vector<RotatedName> names;
  add_stamped(path, {}, names);
  const size_t dot = path.rfind('.');
  const bool has_extension = dot != std::string_view::npos && path.find('/', dot) == std::string_view::npos;
  const std::string_view extension = has_extension ? path.substr(dot) : std::string_view();
  if (std::ranges::count(kOldEndings, extension) > 0) {
    names.push_back({.origin = std::string(path.substr(0, dot)), .scheme = std::string(extension)});
  } else if (extension.size() > 1 && is_letter(extension[1])) {
    add_stamped(path.substr(0, dot), extension, names);
  }
  add_date_prefixed(path, names);
  return names;
}

}  // namespace

std::vector<RotatedName> rotated_names(std::string_view path) {
  path = without_compression_ending(path);
  std::vector<RotatedName> names;
  // A month's name is read as its number, if that makes a date which includes it.
  for (size_t start = path.rfind('/') + 1, end = 0; start < path.size(); start = end + 1) {
    end = std::find_if_not(path.begin() + start, path.end(), is_letter) - path.begin();
    const std::optional<int> month = month_number(path.substr(start, end - start));
    if (!month) continue;
    const std::string_view before = path.substr(0, start);
    const std::string_view after = path.substr(end);
    const std::string numeric = fmt::format("{}{}{:02}{}{}", before, start > 0 && is_digit(before.back()) ? "-" : "",
                                            *month, !after.empty() && is_digit(after.front()) ? "-" : "", after);
    for (RotatedName& name : names_with_numbers(numeric)) {
      // What is left of the name must lie around the month, or after it.
      const size_t common = std::ranges::mismatch(name.origin, before).in1 - name.origin.begin();
      if (name.is_dated && after.ends_with(name.origin.substr(common))) names.push_back(std::move(name));
    }
  }
  std::ranges::move(names_with_numbers(path), std::back_inserter(names));
  return names;
}

std::optional<int> month_number(std::string_view word) {
  if (word.size() < 3) return std::nullopt;
  for (size_t index = 0; index < kMonthNames.size(); ++index) {
    const std::string_view name = kMonthNames[index];
    if (equal_ignoring_case(word, word.size() == 3 ? name.substr(0, 3) : name)) return static_cast<int>(index) + 1;
  }
  return std::nullopt;
}

std::string_view without_compression_ending(std::string_view path) {
  for (const std::string_view ending : kCompressionEndings) {
    if (path.ends_with(ending)) return without_compression_ending(path.substr(0, path.size() - ending.size()));
  }
  return path;
}

bool is_named_like_archive(std::string_view folder) {
  if (folder.ends_with('/')) folder.remove_suffix(1);
  const std::string name = ascii_lower(folder.substr(folder.rfind('/') + 1));
  const std::vector<std::string_view> numbers = numbers_in(name);
  if (!numbers.empty() && is_digit(name.front())) return date_order(numbers) != DateOrder::NoDate;
  return std::ranges::any_of(kArchiveWords, [&](std::string_view word) { return name.starts_with(word); });
}

bool is_usual_archive(std::string_view folder, std::string_view home) {
  return folder.starts_with(home) && folder.find('/', home.size()) + 1 == folder.size() &&
         !is_digit(folder[home.size()]) && is_named_like_archive(folder);
}

}  // namespace lagline::tail
