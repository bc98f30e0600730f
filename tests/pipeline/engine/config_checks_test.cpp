// Configs as people really write them, and what one check reports about them.

#include "tests/support/rig.h"

namespace lagline::test {
namespace {

constexpr std::string_view kSampleSource = R"(
  <source>
    @type sample
    tag app.web
  </source>
)";

/// The warnings of a config that loads, without their places.
Lines warnings_of(const std::string& config) {
  Rig rig;
  REQUIRE(rig.errors_in(config) == "no error");
  Lines warnings;
  for (const std::string& line : split_lines(rig.take_log())) {
    const size_t place = line.find(".conf:");
    warnings.push_back(line.substr(line.find(": ", place == std::string::npos ? 0 : place) + 2));
  }
  return warnings;
}

std::string discarding(std::string_view pattern) {
  return fmt::format(R"(<match {}>
@type null
</match>
)",
                     pattern);
}

TEST_CASE("a value that comes out empty is not set") {
  Rig rig;
  rig.start(kFeed + R"conf(
    <filter>
      @type record_transformer
      enable_ruby "#{ENV['LAGLINE_UNSET']}"
      <record>
        empty "#{ENV['LAGLINE_UNSET']}"
      </record>
    </filter>
    <match other>
      @type forward
      @id "#{ENV['LAGLINE_UNSET']}"
      @log_level "#{ENV['LAGLINE_UNSET']}"
      ack_response_timeout "#{ENV['LAGLINE_UNSET'] || nil}"
      compress "#{ENV['LAGLINE_UNSET']}"
      tls_client_cert_path "#{ENV['LAGLINE_UNSET']}"
      heartbeat_type none
      send_timeout ""
      <server>
        host 127.0.0.1
        port "#{ENV['LAGLINE_UNSET']}"
      </server>
      <buffer>
        flush_mode immediate
        flush_interval "#{ENV['LAGLINE_UNSET']}"
      </buffer>
    </match>
    <match>
      @type capture
    </match>)conf");
  rig.feed("app", {"{}"});
  CHECK(rig.take_records() == Lines{R"({"empty":""})"});
  CHECK(rig.metric({"lagline_forward_server_up", "127.0.0.1:24224"}) == 1);
  CHECK(rig.errors_in(R"(<match>
@type file
path "#{ENV['LAGLINE_UNSET']}"
</match>)") == "test.conf:3:7: file needs path, which comes out empty here");
}

TEST_CASE("a JSON value may have comments, and any plugin a @label") {
  Rig rig;
  rig.start(kFeed + R"(
    <filter>
      @type record_transformer
      @label @NOWHERE
      remove_keys [
        "a", // the first
        /* "b",
           "c", */
        "http://d" # the last
      ]
    </filter>
    <match>
      @type capture
    </match>)");
  rig.feed("app", {R"({"a":1,"b":2,"http://d":3})"});
  CHECK(rig.take_records() == Lines{R"({"b":2})"});
  CHECK(rig.take_log().find("@label has no effect on record_transformer") != std::string::npos);
}

TEST_CASE("a bad option hides no other problem") {
  Rig rig;
  CHECK(split_lines(rig.errors_in(R"(<match a>
      @type http
      endpoint ftp://127.0.0.1/
      read_timeout soon
      <buffer>
        chunk_limit_size big
      </buffer>
    </match>
    <match a>
      @type file
      path x
      <buffer time>
        timekey hourly
      </buffer>
    </match>
    <match b>
      @type stream
      stream absent
      partiton_key k
    </match>)"))
            .size() == 6);
  CHECK(rig.take_log().find("no record can reach <match a>") != std::string::npos);
}

TEST_CASE("a rule that an earlier match hides is reported") {
  const auto is_hidden = [](std::string_view earlier, std::string_view later) {
    return !warnings_of(discarding(earlier) + discarding(later)).empty();
  };
  CHECK(is_hidden("**", "app.web"));
  CHECK(is_hidden("app.**", "app.*.error app"));
  CHECK(is_hidden("{app,db}.* web", "web {db,app}.x*"));
  CHECK(is_hidden("**", "/^a/"));
  CHECK(!is_hidden("app.*", "app.**"));
  CHECK(!is_hidden("app.* app.*.*", "app.**.x"));
  CHECK(!is_hidden("app.a*", "app.*"));
  CHECK(!is_hidden("app", "{app,db}"));
  CHECK(!is_hidden("app.**", "/app/"));
  CHECK(warnings_of(discarding("app.**") + R"(
    <filter app.web>
      @type stdout
    </filter>
  )") == Lines{"no record can reach <filter app.web>, because the <match> at $DIR/test.conf:1:1 takes its tags first"});
}

TEST_CASE("a rule or a label that no source leads to is reported, unless some tag is not known") {
  const std::string rules = discarding("ap.**") + discarding("**") + "<label @L>\n" + discarding("x") + "</label>\n" +
                            "<label @ERROR>\n" + discarding("y") + "</label>\n";
  CHECK(warnings_of(std::string(kSampleSource) + rules) ==
        Lines{"no record can reach <match x>, because nothing sends to the label @L",
              "no record can reach <match ap.**>, because no source has a tag that leads here"});
  CHECK(warnings_of(std::string(kSampleSource) + R"(
    <match app.**>
      @type rewrite_tag_filter
      <rule>
        key k
        pattern /(.+)/
        tag $1
      </rule>
    </match>
    <match other>
      @type relabel
      @label @L
    </match>
  )" + rules)
            .empty());
}

TEST_CASE("a report that nothing feeds, or that feeds itself through copy and a label, is reported") {
  const std::string report = R"(
      <stream s>
      </stream>
      <source>
        @type latency
        stream s
        tag report
        <stamp event>
        </stamp>
      </source>
    )";
  CHECK(warnings_of(report + discarding("**")) ==
        Lines{"[latency] it reads stream s, but nothing in this config writes to that"});
  CHECK(warnings_of(report + R"(
    <match **>
      @type copy
      <store>
        @type null
      </store>
      <store>
        @type relabel
        @label @STORE
      </store>
    </match>
    <label @STORE>
      <match>
        @type stream
        stream s
      </match>
    </label>)") == Lines{"[latency] its records with the tag report go back into stream s, where it reads them again"});
}

}  // namespace
}  // namespace lagline::test
