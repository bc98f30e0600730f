#include "formats/containers/stack_trace.h"

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

using Text = std::string_view;
using State = TraceDetector::State;

// What the last line of a trace was. These values are stored: add new ones at the end.
enum Step : State {
  kEnd = 0,
  kJavaMessage = 1 << 0,
  kJavaNested = 1 << 1,
  kJavaFrame = 1 << 2,
  kNodeProperty = 1 << 3,
  kPythonFrame = 1 << 4,
  kGoMessage = 1 << 5,
  kGoGoroutine = 1 << 6,
  kGoCall = 1 << 7,
  kRubyMessage = 1 << 8,
  kRubyFrame = 1 << 9,
  kPhpMessage = 1 << 10,
  kPhpFrame = 1 << 11,
  kDartBanner = 1 << 12,
  kDartMessage = 1 << 13,
  kDartFrame = 1 << 14,
};

bool has(Text text, Text part) { return text.find(part) != Text::npos; }
bool starts_with_any(Text text, std::initializer_list<Text> starts) {
  return std::ranges::any_of(starts, [&](Text start) { return text.starts_with(start); });
}
bool is_any(Text /*line*/) { return true; }
bool is_blank(Text line) { return trim(line).empty(); }
bool is_indented(Text line) { return line.starts_with(' ') || line.starts_with('\t'); }
bool is_numbered_frame(Text line) { return line.size() > 1 && line[0] == '#' && is_digit(line[1]); }

bool ends_with_java_class(Text text) {
  return text.ends_with("Exception") || text.ends_with("Error") || text.ends_with("Throwable") ||
         text.ends_with("V8 errors stack trace");
}
bool is_java_frame(Text line) {
  const Text text = trim(line);
  return (is_indented(line) && starts_with_any(text, {"at ", "eval at "})) || text.starts_with("--- End of ") ||
         (text.starts_with("... ") && (text.ends_with(" more") || text.ends_with(" omitted") || has(text, "matching")));
}
bool is_java_cause(Text line) { return starts_with_any(trim(line), {"Caused by:", "Suppressed:", "---> "}); }
bool announces_nested(Text line) { return trim(line).ends_with("nested exception is:"); }
bool opens_properties(Text line) { return line.ends_with(" {") && is_java_frame(line); }
bool closes_properties(Text line) { return line == "}"; }

/// As in "KeyError: 'x'", "app.errors.Timeout: slow" and "KeyboardInterrupt".
bool is_python_error(Text line) {
  const Text name = line.substr(0, line.find(':'));
  return !name.empty() && !is_digit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return is_word_char(c) || c == '.' || c == '<' || c == '>'; });
}

bool is_go_note(Text line) { return is_blank(line) || starts_with_any(line, {"[signal ", "\tpanic: "}); }
bool is_goroutine(Text line) {
  return (line.starts_with("goroutine ") && line.ends_with("]:")) || line == "runtime stack:";
}
bool is_go_call(Text line) {
  return line.starts_with("created by ") || (line.ends_with(')') && line.find('(') < line.find(' '));
}
bool is_go_gap(Text line) { return line.starts_with("...") && line.ends_with("elided..."); }

bool is_ruby_frame(Text line) { return is_indented(line) && (has(line, ":in `") || has(line, ":in '")); }

bool is_php_heading(Text line) { return line.ends_with("Stack trace:"); }
bool is_php_frame(Text line) {
  const Text xdebug_number = line.starts_with("PHP  ") ? trim(line.substr(3)) : "";
  return is_numbered_frame(line) || (!xdebug_number.empty() && is_digit(xdebug_number[0]));
}
bool is_php_end(Text line) { return is_indented(line) && trim(line).starts_with("thrown in "); }

bool is_dart_detail(Text line) {
  return is_indented(line) || starts_with_any(line, {"Receiver:", "Tried calling:", "Found:"});
}
bool is_dart_frame(Text line) { return is_numbered_frame(line) || line == "<asynchronous suspension>"; }

/// A line that `fits` takes a trace from any of the steps in `from` to `to`.
struct Transition {
  State from;
  bool (*fits)(Text);
  Step to;
};

constexpr std::array kTransitions{
    Transition{kJavaMessage, is_blank, kJavaMessage},
    Transition{kJavaMessage, announces_nested, kJavaNested},
    Transition{kJavaNested, is_any, kJavaMessage},
    Transition{kJavaMessage | kJavaFrame, is_java_frame, kJavaFrame},
    Transition{kJavaMessage | kJavaFrame, is_java_cause, kJavaMessage},
    Transition{kJavaMessage | kJavaFrame, opens_properties, kNodeProperty},
    Transition{kNodeProperty, is_indented, kNodeProperty},
    Transition{kNodeProperty, closes_properties, kEnd},
    Transition{kPythonFrame, is_indented, kPythonFrame},
    Transition{kPythonFrame, is_python_error, kEnd},
    Transition{kGoMessage, is_go_note, kGoMessage},
    Transition{kGoMessage, is_goroutine, kGoGoroutine},
    Transition{kGoGoroutine, is_go_call, kGoCall},
    Transition{kGoGoroutine, is_go_gap, kGoGoroutine},
    Transition{kGoGoroutine, is_blank, kGoMessage},
    Transition{kGoCall, is_indented, kGoGoroutine},
    Transition{kRubyMessage, is_blank, kRubyFrame},
    Transition{kRubyMessage | kRubyFrame, is_ruby_frame, kRubyFrame},
    Transition{kPhpMessage, is_php_heading, kPhpFrame},
    Transition{kPhpFrame, is_php_frame, kPhpFrame},
    Transition{kPhpFrame, is_php_end, kEnd},
    Transition{kDartBanner, is_any, kDartMessage},
    Transition{kDartMessage, is_dart_detail, kDartMessage},
    Transition{kDartMessage | kDartFrame, is_dart_frame, kDartFrame},
};

/// The first steps that a colon between these two texts shows.
State steps_at_colon(Text before, Text after) {
  State steps = ends_with_java_class(before) ? kJavaMessage : kEnd;
  if (before.ends_with("nested exception is") && after.empty()) steps |= kJavaNested;
  if (before.ends_with("Traceback (most recent call last)") && after.empty()) steps |= kPythonFrame;
  if ((before.ends_with("panic") && after.starts_with(' ')) || before == "fatal error" ||
      (before.ends_with("http") && after.starts_with(" panic serving"))) {
    steps |= kGoMessage;
  }
  if ((before.ends_with(')') && after.empty() && has(before, "Error (")) ||
      (before.ends_with(".rb") && after.ends_with(')') && has(after, ":in "))) {
    steps |= kRubyMessage;
  }
  if (before.ends_with("PHP Notice") || before.ends_with("PHP Warning") || before.ends_with("PHP Parse error") ||
      before.ends_with("Fatal error") || (before.ends_with(".php") && has(before, "' with message '"))) {
    steps |= kPhpMessage;
  }
  if (before == "Unhandled exception" && after.empty()) steps |= kDartBanner;
  return steps;
}

/// Every line comes here, so it only looks at the line's end, and at colons that follow a word.
State first_steps(Text line) {
  // A structured line is whole, whatever it quotes.
  if (line.starts_with("{\"")) return kEnd;
  State steps = ends_with_java_class(line) ? kJavaMessage : kEnd;
  for (size_t colon = 0; (colon = line.find(':', colon + 1)) != Text::npos;) {
    if (!is_digit(line[colon - 1])) steps |= steps_at_colon(line.substr(0, colon), line.substr(colon + 1));
  }
  return steps;
}

struct Language {
  Text name;
  State first_steps;
};
constexpr State kJavaStart = kJavaMessage | kJavaNested;
constexpr std::array<Language, 13> kLanguages{{{"all", ~State{0}},
                                               {"none", kEnd},
                                               {"java", kJavaStart},
                                               {"js", kJavaStart},
                                               {"javascript", kJavaStart},
                                               {"csharp", kJavaStart},
                                               {"python", kPythonFrame},
                                               {"py", kPythonFrame},
                                               {"go", kGoMessage},
                                               {"ruby", kRubyMessage},
                                               {"rb", kRubyMessage},
                                               {"php", kPhpMessage},
                                               {"dart", kDartBanner}}};

}  // namespace

TraceDetector::TraceDetector(std::span<const std::string> languages) : allowed_(languages.empty() ? ~State{0} : 0) {
  std::array<Text, kLanguages.size()> names;
  std::ranges::transform(kLanguages, names.begin(), &Language::name);
  for (const std::string& name : languages) {
    const auto* const known = std::ranges::find(kLanguages, ascii_lower(name), &Language::name);
    if (known == kLanguages.end()) fail("there is no language {}{}", printable(name), suggestion(name, names));
    allowed_ |= known->first_steps;
  }
}

TraceDetector::Role TraceDetector::advance(std::string_view line, State& state) const {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (const State before = std::exchange(state, kEnd); before != kEnd) {
    bool continues = false;
    for (const Transition& transition : kTransitions) {
      if ((transition.from & before) == 0 || !transition.fits(line)) continue;
      continues = true;
      state |= transition.to;
    }
    if (continues) return state == kEnd ? Role::Last : Role::Middle;
  }
  state = first_steps(line) & allowed_;
  return state == kEnd ? Role::Outside : Role::First;
}

}  // namespace lagline
