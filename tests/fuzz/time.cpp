// Time patterns and times. The input's first line is a pattern, and the rest a time.

#include "formats/time/any_time.h"
#include "formats/time/iso8601.h"
#include "formats/time/java_pattern.h"
#include "formats/time/ruby_format.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {
namespace {

void check_round_trips(Moment time) {
  if (!time.instant()) return;
  const TimeContext in_tokyo{TimeZone::fixed(9 * 3600), kNow};
  const auto require_same_time = [&](const Result<Moment>& read, Moment wanted, std::string_view text) {
    require(read && *read == wanted, fmt::format("{} reads back", text));
  };
  std::string text;
  append_iso8601(text, time, in_tokyo.zone, 9);
  require_same_time(parse_spelt_time(text, {}), time, text);

  static const Strftime writer("%d/%b/%Y:%H:%M:%S.%N %z");
  static const Strptime reader("%d/%b/%Y:%H:%M:%S.%N %z");
  text = writer.format(time, in_tokyo.zone);
  require_same_time(reader.parse_whole(text, {}), time, text);

  static const JavaPattern java("EEE, d MMM yyyy hh:mm:ss.SSS a XXX", kNow);
  text.clear();
  java.append(text, time, in_tokyo.zone);
  require_same_time(java.parse(text, {}), Moment::from_millis(time.millis()), text);
}

void check(std::string_view pattern, std::string_view text, const TimeContext& context) {
  std::vector<Moment> times{Moment::of(kNow)};
  const auto keep = [&](const Result<Moment>& time) {
    if (!time) return;
    require(time->nanos >= 0 && time->nanos < kNanosPerSecond, "a fraction is less than a second");
    times.push_back(*time);
  };
  keep(read_any_time(Value::text(text), context));
  keep(parse_epoch(text, kNanosPerMilli));
  if (const std::optional<double> number = parse_real(text)) keep(read_any_time(Value::real(*number), context));
  attempt([&] {
    const Strptime reader(pattern);
    keep(reader.parse(text, context));
    keep(reader.parse_whole(Strftime(pattern).format(times.back(), context.zone), context));
  });
  attempt([&] {
    const JavaPattern java(pattern, kNow);
    keep(java.parse(text, context));
    std::string written;
    java.append(written, times.back(), context.zone);
    keep(java.parse(written, context));
  });
  attempt([&] { static_cast<void>(Strftime(pattern).format(times.back(), context.zone)); });
  for (const Moment time : times) check_round_trips(time);
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline;
  using namespace lagline::fuzz;
  static const TimeZone london = TimeZone::parse("Europe/London");
  std::string_view text = text_of(data, size);
  const std::string_view pattern = take_part(text, '\n');
  check(pattern, text, size % 2 == 0 ? TimeContext{london, kNow} : TimeContext{});
  return 0;
}
