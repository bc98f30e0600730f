#include <algorithm>
#include <cstdlib>

#include "formats/time/ruby_format.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

/// The options start on line 3. A rejected record is captured with a field that says so.
std::string config_with(std::string_view options) {
  return fmt::format(R"(<filter **>
@type record_modifier
{}
</filter>
<source>
  @type feed
</source>
<match **>
  @type capture
</match>
<label @ERROR>
  <filter **>
    @type record_modifier
    <record>
      rejected ${{true}}
    </record>
  </filter>
  <match **>
    @type capture
  </match>
</label>
)",
                     options);
}

std::string record_section(std::string_view lines) { return fmt::format("<record>\n{}\n</record>\n", lines); }

struct Modifier : Rig {
  Lines modified(std::string_view options, const Lines& records) {
    start(config_with(options));
    feed("app.web", records);
    return take_records();
  }
  std::string refusal(std::string_view options) { return errors_in(config_with(options)); }
};

TEST_CASE_FIXTURE(Modifier, "record_modifier stamps each record with the clock's time") {
  start(config_with(record_section("ts_aggr ${Time.now().strftime('%Y-%m-%dT%H:%M:%S.%L%z')}")));
  for (int round = 0; round < 2; ++round) {
    pass(std::chrono::milliseconds(1234));
    feed("test.log", {R"({"n":1})"});
    const std::string now = Strftime("%FT%T.%L%z").format(Moment::of(clock.now()), TimeZone::local());
    CHECK(take_records() == Lines{fmt::format(R"({{"n":1,"ts_aggr":"{}"}})", now)});
  }
}

TEST_CASE_FIXTURE(Modifier, "record_modifier sets fields from top to bottom, and later lines see earlier ones") {
  const std::string options = record_section(R"(n ${record['n'] + 1}
                                                twice ${record['n'] * 2}
                                                @where ${tag_parts[1]}\t${tag} at ${time})") +
                              record_section(R"(constant 1
                                                json {"a": 1}
                                                none ${record['missing']}
                                                unset "#{use_nil}"
                                                n ${record['twice']})");
  CHECK(modified(options, {R"({"n":1,"z":0})"}) ==
        Lines{R"({"n":4,"z":0,"twice":4,"@where":"web\tapp.web at 1609459200","constant":"1","json":"{\"a\":1}",)"
              R"("none":null,"unset":null})"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier lets code change the record under a throw-away key") {
  const std::string options = "remove_keys _tmp\n" + record_section("_tmp ${record['n'] = 0 unless record['n']; nil}");
  CHECK(modified(options, {"{}", R"({"n":5})"}) == Lines{R"({"n":0})", R"({"n":5})"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier reads this machine's environment and files") {
  setenv("LAGLINE_TEST_STAGE", "prod", 1);
  dir.write("zone", "east\n");
  const std::string options = record_section(R"(stage ${ENV['LAGLINE_TEST_STAGE']}/${ENV['LAGLINE_TEST_UNSET']}
                                                zone ${File.read('$DIR/zone').chomp if File.exist?('$DIR/zone')}
                                                same_host "${Socket.gethostname == '#{hostname}'}")");
  CHECK(modified(options, {"{}"}) == Lines{R"({"stage":"prod/","zone":"east","same_host":true})"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier removes keys, nested ones too, after it sets fields") {
  CHECK(modified("remove_keys old, $.http.cookie, absent\n" + record_section("new ${record['old']}"),
                 {R"({"old":1,"http":{"cookie":"c","status":200}})"}) == Lines{R"({"http":{"status":200},"new":1})"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier keeps the whitelist in its order, then the keys that it set") {
  CHECK(modified("whitelist_keys c, a, absent\n" + record_section("sum ${record['a'] + record['b']}\na x"),
                 {R"({"a":1,"b":2,"c":null})"}) == Lines{R"({"c":null,"a":"x","sum":3})"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier replaces every match, section by section") {
  constexpr std::string_view kOptions = R"(<replace>
                                             key msg
                                             expression /(?<user>\w+)@\w+/
                                             replace \k<user>@***
                                           </replace>
                                           <replace>
                                             key msg
                                             expression /(\*)+/
                                             replace \1
                                           </replace>)";
  CHECK(modified(kOptions, {R"({"msg":"a@x to b@y"})", R"({"msg":"plain"})", R"({"msg":null})", "{}"}) ==
        Lines{R"({"msg":"a@* to b@*"})", R"({"msg":"plain"})", R"({"msg":null})", "{}"});
  CHECK(modified(kOptions, {R"({"msg":5})"}) == Lines{R"({"msg":5,"rejected":true})"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier sends a record that raises to @ERROR as it came, and counts it") {
  Lines out = modified(record_section("a ${record.delete('b'); record['c'] = 'changed'}\nd ${record['n']['x']}"),
                       {R"({"a":1,"b":2})", R"({"n":{"x":3}})"});
  std::ranges::sort(out);
  CHECK(out == Lines{R"({"a":1,"b":2,"rejected":true})", R"({"n":{"x":3},"c":"changed","a":"changed","d":3})"});
  CHECK(metric({"records_dropped_total", "filter_failed"}) == 1);
  CHECK(take_log().find("test.conf:5:16: undefined method '[]' for nil") != std::string::npos);
}

TEST_CASE_FIXTURE(Modifier, "record_modifier converts the encoding of nested text") {
  CHECK(modified("char_encoding shift_jis:utf-8",
                 {"{\"a\":[{\"b\":\"\x93\xFA\x96\x7B\"}],\"dir\":\"c:\\\\x\",\"n\":1}"}) ==
        Lines{R"({"a":[{"b":"日本"}],"dir":"c:\\x","n":1})"});
  CHECK(modified("char_encoding utf-8:us-ascii", {R"({"a":"né日x"})"}) == Lines{R"({"a":"n??x"})"});
  CHECK(modified("char_encoding utf-8:iso-2022-jp", {R"({"a":"日"})"}) == Lines{R"({"a":"\u001b$BF|\u001b(B"})"});
  const std::string long_text(10'000, 'x');
  CHECK(modified("char_encoding iso-8859-1:utf-8", {"{\"a\":\"" + long_text + "\xE9\"}"}) ==
        Lines{"{\"a\":\"" + long_text + "é\"}"});
}

TEST_CASE_FIXTURE(Modifier, "record_modifier replaces invalid bytes when it converts, and only then") {
  // JSON output would mend the bytes too, so a second filter counts them.
  const std::string then_size =
      "\n</filter>\n<filter **>\n@type record_modifier\n" + record_section("a ${record['a'].bytesize}");
  const Lines broken{"{\"a\":\"x\xFFy\xE6\x97\"}"};
  CHECK(modified("char_encoding utf-8" + then_size, broken) == Lines{R"({"a":5})"});
  CHECK(modified("char_encoding utf-8:utf-8" + then_size, broken) == Lines{R"({"a":8})"});
  CHECK(modified("char_encoding ascii-8bit:utf-8" + then_size, broken) == Lines{R"({"a":11})"});
  CHECK(take_log().find("no effect") == std::string::npos);
  CHECK(refusal("char_encoding euc-jp") == "no error");
  CHECK(take_log().find("char_encoding euc-jp alone has no effect; write euc-jp:utf-8") != std::string::npos);
}

TEST_CASE_FIXTURE(Modifier, "record_modifier refuses at load what it cannot honour") {
  CHECK(refusal(record_section("a ${recrd['x']}\nb at ${Time.now.iso861}")) ==
        "test.conf:4:5: undefined variable or method 'recrd'; did you mean record?\n"
        "test.conf:5:17: undefined method 'iso861' for Time; did you mean iso8601?");
  CHECK(refusal(record_section("a \"#{use_default}\"")) == "test.conf:4:4: a line of <record> has no default to use");
  CHECK(refusal("remove_keys a\nwhitelist_keys b") ==
        "test.conf:4:16: remove_keys and whitelist_keys cannot be used together");
  CHECK(refusal("prepare_value @a = 1") ==
        "test.conf:3:1: record_modifier does not support the option prepare_value: it needs a whole Ruby; write the "
        "value out in each ${...} that uses it");
  CHECK(refusal("char_encoding utf-8:klingon") == "test.conf:3:15: unknown encoding \"KLINGON\"");
  CHECK(refusal("char_encoding :utf-8") == "test.conf:3:15: unknown encoding \"\"");
  CHECK(refusal("<replace>\nkey a\nexpression /(?<user>.)/\nreplace \\k<usr>\n</replace>") ==
        "test.conf:6:9: the regular expression has no group named usr; did you mean user?");
}

}  // namespace
}  // namespace lagline::test
