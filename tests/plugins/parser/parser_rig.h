#pragma once

#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {

/// A rig that runs one parser after another over a file.
struct Parsing : TailRig {
  /// The events that `text` gives, each as "time JSON".
  Lines parse(std::string_view parser, std::string_view text) {
    std::filesystem::remove_all(dir / "state");
    write("app.log", std::string(text) + "\n");
    follow("read_from_head true", parser);
    Lines events = take_events();
    for (std::string& event : events) event.erase(event.find(" app "), 4);
    return events;
  }

  /// The time of a JSON record whose time field is `value`, or "bad".
  std::string time_of(std::string_view options, std::string_view value) {
    const Lines events = parse(fmt::format("@type json\n{}", options), fmt::format(R"({{"time":{}}})", value));
    return events.empty() ? "bad" : events[0].substr(0, events[0].find(' '));
  }

  /// What `types v:<type>` makes of a JSON value.
  std::string typed(std::string_view type, std::string_view value) {
    const std::string event =
        parse(fmt::format("@type json\ntypes {{\"v\":\"{}\"}}", type), fmt::format(R"({{"v":{}}})", value)).at(0);
    const size_t start = event.find("\"v\":") + 4;
    return event.substr(start, event.size() - start - 1);
  }

  /// The one record that `line` gives, or "none".
  std::string record_of(std::string_view parser, std::string_view line) {
    const Lines events = parse(parser, line);
    return events.empty() ? "none" : events.back().substr(events.back().find(' ') + 1);
  }

  bool refused(std::string_view parser, std::string_view why) {
    return errors_in(config("", parser)).find(why) != std::string::npos;
  }
};

}  // namespace lagline::test
