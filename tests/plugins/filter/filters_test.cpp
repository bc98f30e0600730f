#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "formats/time/ruby_format.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

/// The options start on line 3. A rejected record is captured with a field that says so.
std::string config_with(std::string_view options, std::string_view type = "record_modifier") {
  return fmt::format(R"(<filter **>
@type {}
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
                     type, options);
}

std::string record_section(std::string_view lines) { return fmt::format("<record>\n{}\n</record>\n", lines); }

struct Modifier : Rig {
  Lines modified(std::string_view options, const Lines& records) {
    start(config_with(options, type));
    feed("app.web", records);
    return take_records();
  }
  std::string refusal(std::string_view options) { return errors_in(config_with(options, type)); }

  std::string_view type = "record_modifier";
};

struct Transformer : Modifier {
  Transformer() { type = "record_transformer"; }
};

struct Grep : Modifier {
  Grep() { type = "grep"; }

  /// Which of the four records with a and b as 0 or 1 it keeps, as in "01 11".
  std::string kept(const std::string& options) {
    std::string digits;
    for (const std::string& record :
         modified(options, {R"({"a":0,"b":0})", R"({"a":0,"b":1})", R"({"a":1,"b":0})", R"({"a":1,"b":1})"})) {
      digits += fmt::format("{}{}{}", digits.empty() ? "" : " ", record[5], record[11]);
    }
    return digits;
  }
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
  // JSON output would repair the bytes too, so a second filter counts them.
  const std::string then_size = R"(
    </filter>
    <filter **>
      @type record_modifier
  )" + record_section("a ${record['a'].bytesize}");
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
  CHECK(refusal("prepare_value @a = Foo.new").starts_with("test.conf:3:20: unknown constant Foo"));
  CHECK(refusal("prepare_value @a = 1 / 0") == "test.conf:3:22: divided by 0");
  CHECK(refusal("char_encoding utf-8:klingon") == "test.conf:3:15: unknown encoding \"KLINGON\"");
  CHECK(refusal("char_encoding :utf-8") == "test.conf:3:15: unknown encoding \"\"");
  CHECK(refusal(R"(<replace>
key a
expression /(?<user>.)/
replace \k<usr>
</replace>)") == "test.conf:6:9: the regular expression has no group named usr; did you mean user?");
}

TEST_CASE_FIXTURE(Modifier, "record_modifier reads what prepare_value set, and this machine's addresses") {
  CHECK(modified("prepare_value @names = {'1' => 'one'}; @own = Socket.ip_address_list.find(&:ipv4_loopback?)\n" +
                     record_section("n ${@names[record['n']]}\nown ${@own.ip_address}\npid ${Process.pid}"),
                 {R"({"n":"1"})"}) == Lines{fmt::format(R"({{"n":"one","own":"127.0.0.1","pid":{}}})", getpid())});
}

TEST_CASE_FIXTURE(Rig, "the output record_modifier emits under new tags, and sends failures to @ERROR") {
  const std::string config = R"(<source>
      @type feed
    </source>
    <match app.*>
      @type record_modifier
      @label @NEXT
      tag ${record['to']}
      remove_keys kind
      <record>
        to ${record['kind'] == '' ? nil : tag_parts[1] + '.' + record['kind']}
      </record>
    </match>
    <label @NEXT>
      <match web.**>
        @type capture
      </match>
    </label>
  )";
  const Lines records{R"({"kind":"a"})", R"({"kind":1})", R"({"kind":""})", R"({"kind":"b"})"};
  const auto tags_and_records = [&] {
    Lines events = take_events();
    for (std::string& event : events) event.erase(0, event.find(' ') + 1);
    return events;
  };
  start(config);
  feed("app.web", records);
  CHECK(tags_and_records() == Lines{R"(web.a {"to":"web.a"})", R"(web.b {"to":"web.b"})"});
  CHECK(metric({"records_dropped_total", "filter_failed"}) == 2);
  CHECK(take_log().find("test.conf:7:11: the new tag is empty") != std::string::npos);

  start(config + R"(
    <label @ERROR>
      <match **>
        @type capture
      </match>
    </label>
  )");
  feed("app.web", {records[1], records[2]});
  CHECK(tags_and_records() == Lines{R"(app.web {"kind":1})", R"(app.web {"kind":""})"});
}

TEST_CASE_FIXTURE(Transformer, "record_transformer fills plain placeholders from the record as it came") {
  const std::string lines = record_section(R"(n new
                                              old ${record["n"]}
                                              ${tag_parts[-1]} ${tag_prefix[0]}|${tag_suffix[1]}|${tag_parts[5]}|${tag}
                                              tree {"k${record[\"n\"]}": ["${record[\"n\"]}", 1.5, null]}
                                              text \t#{1}$ ${ __A__ "
                                              almost "[${tag}] x")");
  CHECK(modified(lines, {R"({"n":1})"}) ==
        Lines{R"({"n":"new","old":1,"web":"app|web||app.web","tree":{"k1":[1,1.5,null]},)"
              R"("text":"\\t#{1}$ ${ __A__ \"","almost":"[app.web] x"})"});
  CHECK(modified("auto_typecast false\n" + record_section(R"(n ${record["n"]})"), {R"({"n":[1,"a"]})", "{}"}) ==
        Lines{R"({"n":"[1, \"a\"]"})", R"({"n":""})"});
}

TEST_CASE_FIXTURE(Transformer, "record_transformer warns at load of Ruby without enable_ruby") {
  CHECK(modified(record_section("a ${record['n']}\nb <${1 + 1}>"), {R"({"n":1})"}) ==
        Lines{R"({"n":1,"a":null,"b":"<>"})"});
  CHECK(take_log().find("test.conf:4:3: ${record['n']} is not a plain placeholder") != std::string::npos);
  CHECK(refusal("enable_ruby\n" + record_section("a ${message}")).starts_with("test.conf:5:5: undefined variable"));
  CHECK(refusal("keep_keys a") == "test.conf:3:11: keep_keys needs renew_record true");
}

TEST_CASE_FIXTURE(Transformer, "record_transformer passes on Ruby's changes within a field, and no others") {
  CHECK(modified(
            "enable_ruby\nremove_keys _\n" +
                record_section("_ ${record['k'].delete('a'); record['k']['c'] = record.delete('n'); record['x'] = 2}\n"
                               "seen ${record['x']}"),
            {R"({"k":{"a":1,"b":2},"n":3})"}) == Lines{R"({"k":{"b":2,"c":3},"n":3,"seen":2})"});
  CHECK(modified("enable_ruby\n" + record_section("a ${record.delete('n')}\nb ${record['x']['y']}"), {R"({"n":1})"}) ==
        Lines{R"({"n":1,"rejected":true})"});
}

TEST_CASE_FIXTURE(Transformer, "record_transformer renews the record and its time") {
  CHECK(modified("renew_record\nkeep_keys c, k, absent\nremove_keys $.k.x\n" + record_section(R"(d ${record["a"]})"),
                 {R"({"a":1,"k":{"x":1,"y":2},"c":3})"}) == Lines{R"({"c":3,"k":{"y":2},"d":1})"});
  const auto time_after = [&](const std::string& options, const std::string& record) {
    start(config_with("renew_time_key t\nremove_keys t\n" + options, type));
    feed("app", {record});
    const std::string event = take_events().at(0);
    return event.ends_with("{}") ? event.substr(0, event.find(' ')) : event.substr(event.find('{'));
  };
  const std::string wanted = time_after("", R"({"t":1709600523.045})");
  CHECK(wanted.starts_with("2024-03-05T01:02:03.045"));
  CHECK(time_after("", R"({"t":"1709600523.045"})") == wanted);
  CHECK(time_after("", R"({"t":"2024-03-05T10:02:03.045+09:00"})") == wanted);
  CHECK(time_after("enable_ruby\n" + record_section("t ${Time.at(1709600523, 45, :millisecond)}"), "{}") == wanted);
  CHECK(time_after("", R"({"t":null})") == time_after("", "{}"));
  CHECK(time_after("", R"({"t":"soon"})") == R"({"t":"soon","rejected":true})");
  CHECK(time_after("", R"({"t":1709600523045})") == R"({"t":1709600523045,"rejected":true})");
}

TEST_CASE_FIXTURE(Grep, "grep combines its tests in four pools") {
  const auto test = [](std::string_view kind, char key) {
    return fmt::format("<{0}>\nkey {1}\npattern 1\n</{0}>\n", kind, key);
  };
  const std::string regexps = test("regexp", 'a') + test("regexp", 'b');
  const std::string excludes = test("exclude", 'a') + test("exclude", 'b');
  CHECK(kept("") == "00 01 10 11");
  CHECK(kept(regexps) == "11");
  CHECK(kept(excludes) == "00");
  CHECK(kept("<and>\n" + regexps + "</and>") == "11");
  CHECK(kept("<and>\n" + excludes + "</and>") == "00 01 10");
  CHECK(kept("<or>\n" + regexps + "</or>") == "01 10 11");
  CHECK(kept("<or>\n" + excludes + "</or>") == "00");
  CHECK(kept("<or>\n" + test("regexp", 'a') + "</or>\n<or>\n" + test("regexp", 'b') + "</or>") == "01 10 11");
  CHECK(kept("regexp1 a 1\nexclude20 $.b ^(0|x y)$") == "11");
  CHECK(metric({"records_dropped_total", "filtered_out"}) == 3);
  CHECK(take_log().find("no effect") == std::string::npos);
  CHECK(refusal("<or>\n" + regexps + excludes + "</or>") ==
        "test.conf:3:1: <or> takes <regexp> or <exclude>, not both");
  CHECK(refusal("regexp2 a") == "test.conf:3:9: regexp2 needs a key, a blank and a pattern");
}

TEST_CASE_FIXTURE(Grep, "grep takes a missing field for empty, and rejects a record that it cannot judge") {
  CHECK(modified("regexp1 a ^$", {"{}", R"({"a":null})", R"({"a":false})"}) == Lines{"{}", R"({"a":null})"});
  const std::string field = R"({"a":")" + std::string(60, 'a') + "!\"";
  CHECK(modified("exclude1 a ^(a|aa)+$", {field + "}"}) == Lines{field + R"(,"rejected":true})"});
}

TEST_CASE_FIXTURE(Modifier, "the filter stdout prints injected fields, and passes on the record without them") {
  type = "stdout";
  CHECK(modified(R"(
    <format>
      @type json
    </format>
    <inject>
      tag_key tag
    </inject>
  )",
                 {R"({"n":1})"}) == Lines{R"({"n":1})"});
  CHECK(take_printed() == "{\"n\":1,\"tag\":\"app.web\"}\n");
  modified("", {R"({"n":2})"});
  CHECK(take_printed().ends_with(" app.web: {\"n\":2}\n"));
}

TEST_CASE("code that reads nothing of a record is worked out once for a batch, and other code for each record") {
  const std::string lines = record_section(
      "at ${Time.now.to_i}${tag}\nown ${record['n']}\nid ${SecureRandom.hex}\ndie ${rand(1000000000000)}");
  for (const std::string& config :
       {config_with(lines), config_with("enable_ruby true\n" + lines, "record_transformer")}) {
    Rig rig;
    rig.start(config);
    rig.feed("a", {R"({"n":1})", R"({"n":2})"});
    rig.clock.advance(std::chrono::seconds(1));
    rig.feed("b", {R"({"n":3})"});
    std::map<std::string, Lines> values;
    Arena arena;
    for (const std::string& record : rig.take_records()) {
      for (const Field& field : parse_json(record, arena).fields())
        values[std::string(field.key)].push_back(to_text(field.value));
    }
    CHECK(values["at"] == Lines{"1609459200a", "1609459200a", "1609459201b"});
    CHECK(values["own"] == Lines{"1", "2", "3"});
    CHECK(values["id"][0] != values["id"][1]);
    CHECK(values["die"][0] != values["die"][1]);
  }
}

}  // namespace
}  // namespace lagline::test
