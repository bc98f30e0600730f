#include "pipeline/plugin/filter.h"
#include "plugins/shared/entry_fields.h"

namespace lagline {
namespace {

struct SystemdEntry {
  EntryFields fields;

  static void describe(Schema<SystemdEntry>& s) {
    s.summary("Renames the fields of journal entries, as the <entry> section of the source systemd does.");
    s.from_fluentd();
    s.include(&SystemdEntry::fields);
    s.example({.config = "field_map {\"MESSAGE\": \"log\"}\nfields_strip_underscores true\nfields_lowercase true",
               .in = R"({"_PID":"42","MESSAGE":"ready"})",
               .out = R"({"log":"ready","pid":"42"})"});
  }

  void configure(const Setup& setup) { fields.configure(setup); }

  FilterResult filter(Record& record) const {
    fields.apply(record);
    return FilterResult::keep();
  }
};

const RegisterFilter<SystemdEntry> registered{"systemd_entry"};

}  // namespace
}  // namespace lagline
