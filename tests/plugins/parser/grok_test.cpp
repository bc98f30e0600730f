#include <arpa/inet.h>

#include <array>
#include <random>

#include "formats/grok/library.h"
#include "formats/grok/patterns.h"
#include "formats/regex.h"
#include "formats/text.h"
#include "tests/plugins/parser/parser_rig.h"

namespace lagline::test {
namespace {

Regex grok_regex(std::string_view pattern) {
  static const GrokLibrary library(GrokLibrary::Series::Legacy);
  return {library.expand(pattern).expression, {}};
}

/// The first match in `text`, or "none".
std::string found_by(const Regex& regex, std::string_view text) {
  RegexMatch match;
  return std::string(regex.search(text, match) == Regex::Outcome::Match ? match.group(0).value_or("") : "none");
}

TEST_CASE("every built-in grok pattern compiles") {
  for (const auto series : {GrokLibrary::Series::Legacy, GrokLibrary::Series::Ecs}) {
    const GrokLibrary library(series);
    const std::string_view own = series == GrokLibrary::Series::Ecs ? kGrokEcsPatterns : kGrokLegacyPatterns;
    for (const std::string& line : split_lines(fmt::format("{}{}", kGrokBasePatterns, own))) {
      if (line.empty() || line.starts_with('#')) continue;
      const std::string reference = fmt::format("%{{{}}}", line.substr(0, line.find(' ')));
      CHECK_MESSAGE(error_of([&] { Regex(library.expand(reference).expression, {}); }) == "no error", line);
    }
  }
}

TEST_CASE("grok's base patterns find the whole of what they are named for") {
  const auto cases = std::to_array<std::array<std::string_view, 3>>({
      {"NUMBER", "v=-1.50s", "-1.50"},
      {"NUMBER", "at .5", ".5"},
      {"POSINT", "0 007 12", "12"},
      {"BASE16NUM", "= 0x1F;", "0x1F"},
      {"QS", R"(say "a \"b\"" "c")", R"("a \"b\"")"},
      {"QS", R"("" x)", R"("")"},
      {"UUID", "id 123e4567-e89b-12d3-a456-426614174000.", "123e4567-e89b-12d3-a456-426614174000"},
      {"EMAILADDRESS", "<a.b+c@mail.example>", "a.b+c@mail.example"},
      {"MAC", "on 00:1a:2B:3c:4d:5e up", "00:1a:2B:3c:4d:5e"},
      {"IPV4", "1.2.3.256 10.0.0.255:80", "10.0.0.255"},
      {"IP", "[fe80::1%eth0]:80", "fe80::1%eth0"},
      {"IP", "12:30:45", "none"},
      {"HOSTPORT", "to db-1.example:5432/x", "db-1.example:5432"},
      {"PATH", "in /var/log/café.log now", "/var/log/café.log"},
      {"PATH", R"(C:\logs\a.txt)", R"(C:\logs\a.txt)"},
      {"URI", "see https://u:p@a.example:8/b/c?d=[1]&e now", "https://u:p@a.example:8/b/c?d=[1]&e"},
      {"MONTHNUM", "12", "12"},
      {"TIMESTAMP_ISO8601", "[2024-03-05 01:02:60,045+09:00]", "2024-03-05 01:02:60,045+09:00"},
      {"DATESTAMP", "31.12.2024 23:59:59 x", "31.12.2024 23:59:59"},
      {"DATESTAMP_RFC2822", "Tue, 5 Mar 2024 01:02:03 -0500", "Tue, 5 Mar 2024 01:02:03 -0500"},
      {"SYSLOGTIMESTAMP", "Mar  5 01:02:03 host", "Mar  5 01:02:03"},
      {"LOGLEVEL", "[WARNING]", "WARNING"},
      {"PROG", "postfix/smtpd[12]", "postfix/smtpd"},
  });
  for (const auto& [name, text, expected] : cases) {
    CHECK(found_by(grok_regex(fmt::format("%{{{}}}", name)), text) == std::string(expected));
  }
}

TEST_CASE("IPV6 takes just the addresses that inet_pton does") {
  const Regex whole = grok_regex("\\A%{IPV6}\\z");
  const Regex anywhere = grok_regex("%{IP}");
  const std::array<std::string_view, 8> parts{"0", "a", "1F", "db8", "2001", "ffff", "", "10.0.0.1"};
  std::mt19937 random(1);
  int valid = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::string_view> groups(2 + random() % 8);
    for (std::string_view& group : groups) group = parts[random() % parts.size()];
    const std::string text = join(groups, random() % 8 == 0 ? "::" : ":");
    in6_addr address{};
    const bool is_valid = ::inet_pton(AF_INET6, text.c_str(), &address) == 1;
    CHECK_MESSAGE(whole.matches(text) == is_valid, text);
    if (is_valid) CHECK(found_by(anywhere, "to " + text + " now") == text);
    valid += is_valid ? 1 : 0;
  }
  CHECK(valid > 200);
}

TEST_CASE_FIXTURE(Parsing, "grok reads the common logs") {
  const auto read = [&](std::string_view name, std::string_view line, std::string_view series = "legacy") {
    return record_of(fmt::format("@type grok\ngrok_pattern_series {}\ngrok_pattern %{{{}}}", series, name), line);
  };
  const std::string access = R"(::1 - ann [05/Mar/2024:01:02:03 +0000] "GET /a?b HTTP/1.1" 200 - "-" "curl/8")";
  CHECK(read("COMBINEDAPACHELOG", access) ==
        R"({"clientip":"::1","ident":"-","auth":"ann","timestamp":"05/Mar/2024:01:02:03 +0000","verb":"GET",)"
        R"("request":"/a?b","httpversion":"1.1","response":"200","referrer":"\"-\"","agent":"\"curl/8\""})");
  CHECK(read("COMBINEDAPACHELOG", access, "ecs-v1") ==
        R"({"source.address":"::1","user.name":"ann","timestamp":"05/Mar/2024:01:02:03 +0000",)"
        R"("http.request.method":"GET","url.original":"/a?b","http.version":"1.1","http.response.status_code":200,)"
        R"("user_agent.original":"curl/8"})");
  CHECK(read("SYSLOGLINE", "Mar  5 01:02:03 web-1 sshd[42]: Accepted key") ==
        R"({"timestamp":"Mar  5 01:02:03","logsource":"web-1","program":"sshd","pid":"42","message":"Accepted key"})");
  CHECK(read("SYSLOG5424LINE", R"(<14>1 - h app - ID [a b="]"][c] [x] hi)") ==
        R"({"syslog5424_pri":"14","syslog5424_ver":"1","syslog5424_host":"h","syslog5424_app":"app",)"
        R"("syslog5424_msgid":"ID","syslog5424_sd":"[a b=\"]\"][c]","syslog5424_msg":"[x] hi"})");
  CHECK(read("HTTPD_ERRORLOG", "[Tue Mar 05 01:02:03.5 2024] [core:error] [pid 7] [client ::1:51234] AH00126: a: b") ==
        R"({"timestamp":"Tue Mar 05 01:02:03.5 2024","module":"core","loglevel":"error","pid":"7","clientip":"::1",)"
        R"("clientport":"51234","errorcode":"AH00126","message":"a: b"})");
  CHECK(read("JAVASTACKTRACEPART", "\tat a.B$1.<init>(B.java:7)") ==
        R"({"class":"a.B$1","method":"<init>","file":"B.java","line":"7"})");
}

TEST_CASE_FIXTURE(Parsing, "grok converts types, and tries its sections in order with the parser's time options") {
  const std::string parser = R"(
    @type grok
    grok_name_key rule
    grok_failure_key failure
    time_format %d.%m.%Y
    utc
    <grok>
      name dated
      pattern ^%{DATE_EU:time} %{INT:[http][code]:int} %{NOTSPACE:tags:array:;} 5%{2}
    </grok>
    <grok>
      pattern ^%{INT:at} %{WORD:ok:bool}
      time_key at
      time_format %Y%m%d
    </grok>
  )";
  CHECK(parse(parser, "01.05.2020 404 a;b 5%%\n20200502 yes\nother\n99999999 no") ==
        Lines{R"(2020-05-01T00:00:00.000Z {"http.code":404,"tags":["a","b"],"rule":"dated"})",
              R"(2020-05-02T00:00:00.000Z {"ok":true,"rule":1})",
              R"(2021-01-01T00:00:00.000Z {"message":"other","failure":"No grok pattern matched"})"});
  CHECK(events("unmatched_line") == 1);
  CHECK(dropped("bad_time") == 1);
}

TEST_CASE_FIXTURE(Parsing, "grok takes patterns from a file or a folder, however they were saved") {
  dir.write("patterns/a", "\xEF\xBB\xBF# ours\r\n\r\n  ORDER\tORD-%{DIGITS}\r\nWORD [a-z]+\r\n");
  dir.write("patterns/b", "DIGITS \\d+");
  const std::string parser = "@type grok\ngrok_pattern %{ORDER:order} %{WORD:state}\ncustom_pattern_path $DIR/patterns";
  CHECK(record_of(parser, "ORD-12 paidUP") == R"({"order":"ORD-12","state":"paid"})");
  CHECK(refused(parser + "/a", "patterns/a:3: there is no grok pattern DIGITS"));
  CHECK(refused(parser + "/c", "No such file"));
  dir.write("patterns/b", "DIGITS \\d+ ");
  CHECK(record_of(parser, "ORD-1  a") == R"({"order":"ORD-1 ","state":"a"})");
  CHECK(logged("patterns/b:1: this pattern ends in a blank") == 1);
  dir.write("patterns/b", "\nDIGITS=1");
  CHECK(refused(parser, "patterns/b:2: expected a name"));
  dir.write("patterns/b", "DIGITS %{ORDER}");
  CHECK(refused(parser, "the grok pattern ORDER contains itself"));
  std::string doubling = "DIGITS %{D0}\nD40 x\n";
  for (int i = 0; i < 40; ++i) doubling += fmt::format("D{0} %{{D{1}}}%{{D{1}}}\n", i, i + 1);
  dir.write("patterns/b", doubling);
  CHECK(refused(parser, "expands to more than 256 KiB"));
}

TEST_CASE_FIXTURE(Parsing, "grok refuses a pattern that cannot work") {
  CHECK(refused("@type grok", "needs grok_pattern or a <grok>"));
  CHECK(refused("@type multiline_grok\n<grok>\n</grok>", "<grok> needs pattern"));
  CHECK(refused("@type grok\ngrok_pattern %{NUMBR:n}", "did you mean NUMBER?"));
  CHECK(refused("@type grok\ngrok_pattern %{INT:n:long}", "\"long\" is not a type"));
  CHECK(refused("@type grok\ngrok_pattern %{INT:n", "is not closed"));
  CHECK(refused("@type grok\ngrok_pattern %{INT}", "makes no field"));
}

TEST_CASE_FIXTURE(Parsing, "multiline_grok joins from a first line, or until a pattern matches") {
  CHECK(record_of(
            "@type multiline_grok\ngrok_pattern %{LOGLEVEL:level} %{GREEDYDATA:text}\nmultiline_start_regexp /^\\S/",
            "ERROR boom\n  at a\nINFO next") == R"({"level":"ERROR","text":"boom\n  at a"})");
  CHECK(parse("@type multiline_grok\ngrok_pattern begin %{INT:n}\\nend", "stray\nbegin 1\nend") ==
        Lines{R"(2021-01-01T00:00:00.000Z {"message":"stray"})", R"(2021-01-01T00:00:00.000Z {"n":"1"})"});
}

}  // namespace
}  // namespace lagline::test
