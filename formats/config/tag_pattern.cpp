#include "formats/config/tag_pattern.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/text_cursor.h"

namespace lagline {
namespace {

std::string glob_to_regex(std::string_view glob) {
  std::string regex;
  int depth = 0;
  for (TextCursor in(glob, {}); !in.at_end();) {
    if (in.skip(".**.")) {
      regex += R"(\.(?:.*\.)?)";
    } else if (in.skip(".**")) {
      regex += R"((?=\.|\z).*)";
    } else if (in.skip("**.")) {
      regex += R"((?:.*\.|\A))";
    } else if (in.skip("**")) {
      regex += ".*";
    } else if (in.skip("*")) {
      regex += "[^.]*";
    } else if (in.skip("{")) {
      regex += "(?:";
      ++depth;
    } else if (depth > 0 && in.skip(",")) {
      regex += '|';
    } else if (depth > 0 && in.skip("}")) {
      regex += ')';
      --depth;
    } else {
      if (in.rest().size() > 1) in.skip("\\");
      const char c = in.take(1)[0];
      if (!is_word_char(c) && static_cast<unsigned char>(c) < 0x80) regex += '\\';
      regex += c;
    }
  }
  if (depth > 0) fail("the tag pattern {} has a {{ that is not closed; it may hold no blanks", printable(glob));
  return regex;
}

/// Adds the tags that result from each choice in `glob`, with a word for its wildcards that no pattern spells out.
void add_examples(const std::string& glob, std::vector<std::string>& tags) {
  constexpr size_t kMaxExamples = 1024;
  const auto branch = [&](size_t at, size_t size, const std::vector<std::string_view>& choices) {
    for (const std::string_view choice : choices) add_examples(std::string(glob).replace(at, size, choice), tags);
  };
  if (tags.size() >= kMaxExamples) return;
  const size_t close = glob.find('}');
  if (const size_t open = glob.rfind('{', close); close != std::string::npos && open != std::string::npos) {
    std::vector<std::string_view> choices = split(std::string_view(glob).substr(open + 1, close - open - 1), ',');
    if (choices.empty()) choices.emplace_back();
    return branch(open, close + 1 - open, choices);
  }
  if (const size_t at = glob.find(".**"); at != std::string::npos) return branch(at, 3, {"", ".~", ".~.~.~.~.~.~.~"});
  if (const size_t at = glob.find("**."); at != std::string::npos) return branch(at, 3, {"", "~.", "~.~.~.~.~.~.~."});
  if (const size_t at = glob.find("**"); at != std::string::npos) return branch(at, 2, {"~", "~.~.~.~.~.~.~"});
  if (const size_t at = glob.find('*'); at != std::string::npos) return branch(at, 1, {"~"});
  tags.push_back(glob);
}

}  // namespace

TagPattern::TagPattern(std::string_view text) {
  TextCursor in(trim(text).empty() ? "**" : trim(text), {});
  for (; !in.at_end(); in.take_while(is_space)) {
    const std::string_view word = in.take_while([](char c) { return !is_space(c); });
    const bool is_regex = word.size() > 1 && word.starts_with('/') && word.ends_with('/');
    globs_.emplace_back(is_regex ? "**" : word);
    alternatives_.emplace_back(is_regex ? std::string(word.substr(1, word.size() - 2)) : glob_to_regex(word),
                               Regex::Options{.dot_matches_newline = true, .whole_subject = true});
  }
}

std::vector<std::string> TagPattern::examples() const {
  constexpr size_t kLongestGlob = 256;
  std::vector<std::string> tags;
  for (const std::string& glob : globs_) add_examples(glob.size() > kLongestGlob ? "**" : glob, tags);
  return tags;
}

bool TagPattern::matches(std::string_view tag) const {
  return std::ranges::any_of(alternatives_, [&](const Regex& regex) { return regex.matches(tag); });
}

}  // namespace lagline
