// Text from records stays text wherever it lands.

#include "formats/text.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

std::string formatted_as(std::string_view format, const Lines& values) {
  Rig rig;
  rig.start(fmt::format(R"(
    {}
    <match>
      @type stdout
      <format>
        {}
      </format>
    </match>
  )",
                        kFeed, format));
  for (const std::string& value : values) rig.feed("app", {R"({"v":)" + value + "}"});
  return rig.take_printed();
}

TEST_CASE("a cell that a spreadsheet would run is made text") {
  const Lines formulas{R"("=1+1")", R"("+A1")", R"("-2+3")", R"("@SUM")", R"(" =1")", R"("＝1")", R"("-inf")"};
  const Lines harmless{"-5", R"("-1.5e3")", R"("+81")", R"("-")", R"("a=b")", "null"};
  for (const char* format : {"@type csv\nfields v\nforce_quotes false", "@type tsv\nkeys v"}) {
    CHECK(formatted_as(format, formulas) == "'=1+1\n'+A1\n'-2+3\n'@SUM\n' =1\n'＝1\n'-inf\n");
    CHECK(formatted_as(format, harmless) == "-5\n-1.5e3\n+81\n-\na=b\n\n");
    CHECK(formatted_as(format + std::string("\nescape_formulas false"), {R"("=1")"}) == "=1\n");
  }
  CHECK(formatted_as("@type csv\nfields v", {R"("\t=1")"}) == "\"'\t=1\"\n");
  CHECK(formatted_as("@type tsv\nkeys v", {R"("\"=1\"")"}) == "'\"=1\"\n");
  CHECK(formatted_as("@type tsv\nkeys v\ndelimiter ;", {R"("a;=1;-2\n@b")"}) == "a;'=1;-2\n'@b\n");
}

TEST_CASE("controls are escaped in labels and for terminals") {
  Rig rig;
  rig.start(kFeed + R"(
    <match>
      @type prometheus
      <metric>
        name seen_total
        type counter
        desc Seen.
        <labels>
          who ${who}
        </labels>
      </metric>
    </match>)");
  rig.feed("app", {R"({"who":"a\u001b[2J\u202eb"})", R"({"who":"a\\x1B[2J\\u202Eb"})"});
  CHECK(rig.metrics().find(R"(seen_total{who="a\\x1B[2J\\u202Eb"} 2)") != std::string::npos);
  CHECK(printable("a\u202Eb\u2066\u2028\u0085 é\u200D") == "a\\u202Eb\\u2066\\u2028\\u0085 é\u200D");
}

}  // namespace
}  // namespace lagline::test
