#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/context/setup.h"

namespace lagline {

/// The declaration of one option. The setters chain.
class OptionSpec {
 public:
  OptionSpec& required() { return set(is_required, true); }
  /// Config text, read just as the user's would be.
  OptionSpec& defaults_to(std::string_view text) { return set(default_text, text); }
  OptionSpec& help(std::string_view text) { return set(help_text, text); }
  /// For numbers, sizes and times, also as config text.
  OptionSpec& at_least(std::string_view text) { return set(lowest, text); }
  OptionSpec& at_most(std::string_view text) { return set(highest, text); }
  /// The words allowed. For an enum, give them in the order of its values.
  OptionSpec& one_of(std::vector<std::string_view> words) { return set(choices, std::move(words)); }
  OptionSpec& alias(std::string_view other_name) { return set(alias_name, other_name); }

  std::string_view name;
  std::string_view type;
  std::string_view help_text;
  std::string_view alias_name;
  bool is_required = false;
  std::optional<std::string_view> default_text;
  std::optional<std::string_view> lowest;
  std::optional<std::string_view> highest;
  std::vector<std::string_view> choices;

  std::function<void(void* target, const Parameter&, const OptionSpec&)> assign;
  bool (*is_less)(const Parameter&, const Parameter&) = nullptr;

 private:
  template <class Member, class T>
  OptionSpec& set(Member& member, T value) {
    member = std::move(value);
    return *this;
  }
};

struct Description;

/// The declaration of one kind of subsection. The setters chain.
class SectionSpec {
 public:
  SectionSpec& required() {
    is_required = true;
    return *this;
  }
  SectionSpec& help(std::string_view text) {
    help_text = text;
    return *this;
  }
  /// For a section that holds a plugin: the `@type` that it has when the user gives none.
  SectionSpec& defaults_to(std::string_view type) {
    default_type = type;
    return *this;
  }

  std::string_view name;
  std::string_view help_text;
  std::string_view default_type;
  bool is_required = false;
  bool repeats = false;
  bool implied = false;                       // when absent, it is read as though it were there and empty
  std::shared_ptr<const Description> nested;  // null if it holds a plugin or free-form keys

  std::function<void(void* target, const Setup&, const SectionSpec&, bool from_fluentd)> assign;
};

/// A plugin's config, and its expected output. It is printed in the reference, and run by the tests.
struct Example {
  std::string_view config;
  std::string_view in;
  std::string_view out;
};

/// All that a plugin, or a section of one, has declared. Validation and the reference both come from here.
struct Description {
  struct UnsupportedOption {
    std::string_view name;
    std::string_view why;
  };

  std::string_view summary;
  bool from_fluentd = false;
  std::optional<OptionSpec> argument;
  std::deque<OptionSpec> options;
  std::deque<SectionSpec> sections;
  std::vector<UnsupportedOption> refusals;
  std::vector<Example> examples;

  /// Fills `target` from the setup's section, and notes every error. `known` are keys that the caller handles.
  void bind(void* target, const Setup& setup, bool lenient, std::span<const std::string_view> known = {}) const;

  // For options that come from the command line.
  void assign_defaults(void* target) const;
  /// Throws Error.
  void assign(void* target, std::string_view option, const std::string& text) const;
};

}  // namespace lagline
