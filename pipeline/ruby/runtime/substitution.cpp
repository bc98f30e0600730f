#include "pipeline/ruby/runtime/substitution.h"

#include <algorithm>

namespace lagline::ruby {
namespace {

RegexMatch& thread_match() {
  thread_local RegexMatch match;
  return match;
}

/// Takes the \k<name> that starts `text`, if there is one, and returns the name.
std::optional<std::string_view> take_group_name(std::string_view& text) {
  if (!text.starts_with("\\k<")) return std::nullopt;
  const size_t close = text.find('>');
  if (close == std::string_view::npos) fail("invalid group name reference format");
  const std::string_view name = text.substr(3, close - 3);
  text.remove_prefix(close + 1);
  return name;
}

void append_replacement(std::string& out, std::string_view text, std::string_view subject, const Search& search) {
  for (size_t escape = 0; (escape = text.find('\\')) != std::string_view::npos && escape + 1 < text.size();) {
    out += text.substr(0, escape);
    text.remove_prefix(escape);
    if (const auto name = take_group_name(text)) {
      append_text(out, search.named_group(*name));
      continue;
    }
    const char c = text[1];
    if (is_digit(c) || c == '&') {
      append_text(out, search.group(c == '&' ? 0 : c - '0'));
    } else if (c == '`' || c == '\'') {
      out += c == '`' ? subject.substr(0, search.start()) : subject.substr(search.end());
    } else {
      out += text.substr(0, c == '\\' ? 1 : 2);
    }
    text.remove_prefix(2);
  }
  out += text;
}

}  // namespace

Search::Search(const Object& pattern, std::string_view subject)
    : subject_(subject), searched_(pattern.is(Type::Regexp) ? subject : "") {
  if (!pattern.is(Type::Regexp | Type::String))
    fail("wrong argument type {} (expected Regexp)", name_of(pattern.type()));
  if (pattern.is(Type::Regexp)) {
    regex_ = pattern.as<const Regex*>();
  } else {
    needle_ = pattern.to_str();
  }
}

bool Search::next() {
  if (from_ > subject_.size()) return false;
  if (regex_ != nullptr) {
    const Regex::Outcome outcome = regex_->search(searched_, thread_match(), from_);
    if (outcome == Regex::Outcome::TooCostly) fail("the regular expression backtracks too much on this text");
    if (outcome == Regex::Outcome::NoMatch) return false;
    const std::string_view found = thread_match().group(0).value_or("");
    start_ = subject_.empty() ? 0 : found.data() - subject_.data();
    end_ = start_ + found.size();
  } else {
    start_ = subject_.find(needle_, from_);
    if (start_ == std::string_view::npos) return false;
    end_ = start_ + needle_.size();
  }
  // After an empty match the search must move on by a character, or it would find the same one again.
  from_ = end_ > start_ ? end_ : end_ + std::max<size_t>(1, utf8_sequence_length(subject_.substr(end_)));
  return true;
}

bool Search::last_from(size_t latest) {
  size_t last = regex_ == nullptr ? subject_.rfind(needle_, latest) : std::string_view::npos;
  // Matches may overlap, so each search starts just after the start of the one before.
  for (; regex_ != nullptr && next() && start_ <= latest; seek(start_ + 1)) {
    StepBudget::spend(1 + end_ - start_);
    last = start_;
  }
  seek(last);
  return next();
}

Value Search::group(size_t index) const {
  if (index == 0) return Value::text(subject_.substr(start_, end_ - start_));
  const auto text = index <= group_count() ? thread_match().group(index) : std::nullopt;
  return text ? Value::text(*text) : Value();
}

std::span<const Value> Search::groups(Arena& arena) const {
  const size_t count = group_count() + 1;
  Value* all = arena.allocate<Value>(count);
  for (size_t index = 0; index < count; ++index) std::construct_at(all + index, group(index));
  return {all, count};
}

Value Search::named_group(std::string_view name) const {
  return find_named_group(regex_, name, [&](size_t index) { return group(index); });
}

Value substitute(std::string_view subject, const Object& pattern, const Object& replacement, Occurrences occurrences,
                 Arena& arena) {
  const bool by_table = replacement.is(Type::Hash);
  const std::string_view text = by_table ? "" : replacement.to_str();
  Search search(pattern, subject);
  if (!search.next()) return Value::text(subject);
  return build_string(arena, [&](std::string& out) {
    size_t copied = 0;
    do {
      out += subject.substr(copied, search.start() - copied);
      copied = search.end();
      if (!by_table) {
        append_replacement(out, text, subject, search);
      } else if (const Value* entry = replacement.value().find(search.group(0).as_text())) {
        Object(*entry).append_to_s(out);
      }
      check_string_size(out.size());
    } while (occurrences == Occurrences::All && search.next());
    out += subject.substr(copied);
  });
}

void check_replacement(const Regex& regex, std::string_view replacement) {
  std::vector<std::string_view> names;
  for (const Regex::NamedGroup& group : regex.named_groups()) names.push_back(group.name);
  while (!replacement.empty()) {
    if (const auto name = take_group_name(replacement); !name) {
      replacement.remove_prefix(replacement.starts_with("\\\\") ? 2 : 1);
    } else if (std::ranges::count(names, *name) == 0) {
      fail("the regular expression has no group named {}{}", printable(*name), suggestion(*name, names));
    }
  }
}

}  // namespace lagline::ruby
