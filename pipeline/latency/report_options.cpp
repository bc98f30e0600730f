#include "pipeline/latency/report_options.h"

namespace lagline {

void ReportOptions::describe(Schema<ReportOptions>& s) {
  s.option("window", &ReportOptions::window)
      .defaults_to("10s")
      .at_least("10ms")
      .at_most("366d")
      .help("Length of each window. Windows tumble on the query stamp, counted from 1970.");
  s.option("threshold", &ReportOptions::threshold).defaults_to("5s").help("A record is late above this total delay.");
  s.option("skew_tolerance", &ReportOptions::skew_tolerance)
      .defaults_to("1s")
      .help("A record is skewed if one of its hops goes further back in time than this.");
  s.option("group_by", &ReportOptions::group_by).help("Fields whose values each get a row of their own.");
  s.option("max_groups", &ReportOptions::max_groups)
      .defaults_to("1000")
      .at_least("1")
      .help("Most groups to keep apart. Records of further ones are gathered in the group \"(other)\".");
  s.section("stamp", &ReportOptions::stamps)
      .help(
          "A place on the records' path, in order. The places stream and query always follow. Without any, an embedded "
          "stream has event, read and received, and Kafka has event.");
}

void ReportOptions::check() const {
  if (window_ms() == 0 || window.count() % kNanosPerMilli != 0) fail("window: it must be whole milliseconds");
  for (const Stamp& stamp : stamps) {
    if (std::ranges::count(stamps, stamp.name, &Stamp::name) > 1) fail("two stamps are named {}", stamp.name);
  }
  for (const FieldPath& field : group_by) {
    if (std::ranges::count(group_by, field.text(), &FieldPath::text) > 1) fail("group_by names {} twice", field.text());
  }
}

FieldSelection ReportOptions::fields() const {
  FieldSelection selection;
  for (const FieldPath& field : group_by) selection.add(field.root_key());
  for (const Stamp& stamp : stamps) {
    if (stamp.key) selection.add(stamp.key->root_key());
  }
  return selection;
}

}  // namespace lagline
