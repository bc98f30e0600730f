#include "pipeline/incidents/finding.h"

#include "formats/text.h"

namespace lagline {

std::string bounded_name(std::string_view text) { return valid_utf8(utf8_prefix(text.substr(0, 1024), 256)); }
std::string bounded_sentence(std::string_view text) { return valid_utf8(text.substr(0, 1000)); }

void Finding::write(ByteWriter& out) const {
  out.text(name_of(status));
  for (const std::string* name : {&subject, &blame, &cause}) out.text(bounded_name(*name));
  out.text(bounded_sentence(reason));
  out.signed_varint(epoch_nanos(std::clamp(since, Instant(), kLatestClockReading)));
  out.varint(is_about_a_sender ? 1 : 0);
  out.varint(relays);
}

Finding Finding::read(ByteReader& in) {
  // A later version may know more statuses.
  Finding finding{std::max(status_named(in.text()).value_or(Status::Late), Status::Unmeasured)};
  for (std::string* name : {&finding.subject, &finding.blame, &finding.cause}) *name = bounded_name(in.text());
  finding.reason = bounded_sentence(in.text());
  finding.since = in.clock_reading();
  finding.is_about_a_sender = in.varint() != 0;
  finding.relays = static_cast<uint8_t>(in.varint());
  return finding;
}

}  // namespace lagline
