#include "pipeline/incidents/incident.h"

#include "formats/time/iso8601.h"

namespace lagline {
namespace {

constexpr std::array<std::string_view, 3> kEndingNames{"recovered", "changed", "forgotten"};

}  // namespace

void Incident::write_to(Record& out) const {
  out.set("id", Value::count(id));
  out.set_text("since", to_iso8601(finding.since));
  out.set_text_or_null("until", until ? to_iso8601(*until) : "");
  out.set("status", Value::text(name_of(finding.status)));
  out.set_text("subject", finding.subject);
  out.set_text_or_null("blame", finding.blame);
  out.set_text_or_null("cause", finding.cause);
  out.set_text("reason", finding.reason);
  out.set_text_or_null("ending", until ? kEndingNames[static_cast<size_t>(ending)] : "");
}

std::string Incident::encode() const {
  ByteWriter out;
  for (const uint64_t number : {id, opening_event, closing_event}) out.varint(number);
  out.text(key.scope);
  out.text(key.name);
  finding.write(out);
  if (until) {
    out.signed_varint(epoch_nanos(*until));
    out.signed_varint(static_cast<int64_t>(ending));
  }
  return out.str();
}

Incident Incident::decode(std::string_view bytes) {
  ByteReader in(bytes);
  Incident incident;
  for (uint64_t* number : {&incident.id, &incident.opening_event, &incident.closing_event}) *number = in.varint();
  incident.key = {std::string(in.text()), std::string(in.text())};
  incident.finding = Finding::read(in);
  if (in.at_end()) return incident;
  incident.until = in.clock_reading();
  incident.ending = static_cast<Ending>(in.signed_within(0, kEndingNames.size() - 1));
  return incident;
}

}  // namespace lagline
