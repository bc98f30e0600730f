// The parts of a fluentd config that the engine handles: flat options, workers, the daemon's own log, and routing.

#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

std::string section(std::string_view name, std::string_view argument, std::string_view body) {
  return fmt::format("<{0} {1}>\n{2}\n</{0}>\n", name, argument, body);
}

std::string match(std::string_view pattern, std::string_view body = "@type capture") {
  return section("match", pattern, body);
}

std::string marker_of_all(std::string_view key, std::string_view value = "1") {
  constexpr std::string_view kBody = R"(@type record_modifier
<record>
{} {}
</record>)";
  return section("filter", "**", fmt::format(kBody, key, value));
}

std::string tail(std::string_view file, std::string_view options) {
  return section("source", "",
                 fmt::format(R"(@type tail
path $DIR/{}
read_from_head true
tag t
{})",
                             file, options));
}

/// "tag JSON" for each record.
Lines tagged(Rig& rig) {
  Lines lines = rig.take_events();
  for (std::string& line : lines) line.erase(0, line.find(' ') + 1);
  return lines;
}

TEST_CASE("flat options become a parser's") {
  Rig rig;
  rig.dir.write("a.log", "05/03/2024 7\n");
  rig.start(tail("a.log", R"(
    format /^(?<at>\S+) (?<n>\d+)$/
    time_key at
    time_format %d/%m/%Y
    utc
    types n:integer
  )") + match("**"));
  CHECK(rig.take_events() == Lines{R"(2024-03-05T00:00:00.000Z t {"n":7})"});
  CHECK(rig.take_log().find("[warn]") == std::string::npos);

  CHECK(rig.errors_in(tail("a.log", "format jsn")) ==
        "test.conf:6:8: there is no parser plugin jsn; did you mean json?");
  CHECK(rig.errors_in(tail("a.log", R"(
    format none
    <parse>
      @type json
    </parse>
  )")) == "no error");
  CHECK(rig.take_log().find("format has no effect beside <parse>") != std::string::npos);
}

TEST_CASE("flat options become a buffer's, a format's and an inject's") {
  Rig rig;
  rig.start(kFeed + match("**", R"(
    @type file
    path $DIR/out
    append true
    time_slice_format %Y%m%d%H
    utc
    flush_interval 5s
    buffer_type memory
    buffer_queue_full_action exception
    retry_limit 3
    format ltsv
    label_delimiter =
    include_time_key true
    time_format %T
    include_tag_key true
    tag_key from
  )"));
  rig.feed("app", {R"({"n":1})"});
  rig.pass(4s);
  CHECK(!std::filesystem::exists(rig.dir / "out.2021010100.log"));
  rig.pass(2s);
  CHECK(rig.dir.read("out.2021010100.log") == "n=1\tfrom=app\ttime=00:00:00\n");
  CHECK(rig.take_log().find("[warn]") == std::string::npos);
}

TEST_CASE("a worker's sources see the top level's rules, then their own, and their own labels") {
  Rig rig;
  for (const char* name : {"0.log", "1.log"}) rig.dir.write(name, "{}\n");
  const auto worker = [](std::string_view number) {
    return section("worker", number,
                   section("source", "", R"(
      @type tail
      path "$DIR/#{worker_id}.log"
      read_from_head
      tag t
      format json
    )") + marker_of_all(fmt::format("in{}", number)) +
                       match("**", "@type relabel\n@label @OUT") +
                       section("label", "@OUT", marker_of_all("out", number) + match("**")));
  };
  const std::string system = R"(<system>
root_dir $DIR/state
workers 2
</system>
)";
  rig.start(system + worker("0") + worker("1") + marker_of_all("top") + kFeed);
  CHECK(rig.take_records() == Lines{R"({"top":"1","in0":"1","out":"0"})", R"({"top":"1","in1":"1","out":"1"})"});
  rig.feed("t", {"{}"});
  CHECK(rig.take_records() == Lines{R"({"top":"1","in0":"1","out":"0"})"});
  CHECK(rig.errors_in(system + section("worker", "1-2", "")) ==
        "test.conf:5:1: there is no worker 2, since they count from 0 and <system> has workers 2");
}

TEST_CASE("the daemon's own log goes to @FLUENT_LOG, or to a match that names it, and not to **") {
  const std::string noisy = kFeed + match("kept");
  const Lines logged{R"(fluent.warn {"message":"[feed] no <match> takes the tag lost"})"};
  for (const std::string& more : {section("label", "@FLUENT_LOG", match("fluent.warn")), match("fluent.**")}) {
    Rig rig;
    rig.start(noisy + more);
    rig.feed("lost", {"{}"});
    CHECK(tagged(rig) == logged);
  }
  Rig rig;
  rig.start(kFeed + marker_of_all("n", "${1 / 0}") + match("**"));
  rig.feed("t", {"{}"});
  CHECK(rig.take_records().empty());
}

TEST_CASE("one load reports unsupported plugins and expressions together, each once") {
  Rig rig;
  const Lines errors = split_lines(rig.errors_in(
      section("source", "", "@type windows_eventlog") +
      section("source", "", "@type forward\nport \"#{Etc.getlogin}\"") +
      section("filter", "**", "@type \"#{ENV.fetch('LAGLINE_UNSET')}\"") + marker_of_all("a", "${Marshal.dump(tag)}") +
      match("**", "@type copy\n" + section("store", "", "@type bigquery") + section("store", "", "@type mongo"))));
  Lines lines;
  for (const std::string& error : errors) lines.push_back(error.substr(10, error.find(':', 10) - 10));
  CHECK_MESSAGE(lines == (Lines{"2", "6", "9", "14", "20", "23"}), errors);
}

TEST_CASE("an error in an output does not hide an unsupported one within it") {
  const std::string gem = "@type mongo";
  for (const std::string& body :
       {"@type copy\ncopy_mode x\n" + section("store", "", gem), "@log_level loud\n" + gem,
        "@type file\npath ${nokey}\n" + section("secondary", "", gem),
        "@type http\nendpoint http://127.0.0.1:1/\ntls_ca_cert_path $DIR/none\n" + section("secondary", "", gem)}) {
    const Lines errors = split_lines(Rig().errors_in(match("**", body)));
    CHECK_MESSAGE(errors.size() == 2, errors);
    CHECK(errors.back().ends_with(
        "no output plugin mongo; lagline loads no gems, but can forward to or from a fluentd that does"));
  }
}

TEST_CASE("what fluentd's stock and old configs write is taken, with a word on what has no effect") {
  Rig rig;
  const std::string secondary = section("secondary", "", "@type file\npath $DIR/failed\ntime_slice_format %Y%m%d");
  CHECK(rig.errors_in(section("source", "", "@type debug_agent\n@log_level WARN") +
                      section("source", "", "@type syslog\ntag s\ninclude_source_host true") +
                      match("**", "@type forward\nexpire_dns_cache nil\nflush_interval 1\n" + secondary +
                                      section("buffer", "", "") + section("server", "", "host 127.0.0.1"))) ==
        "no error");
  const std::string log = rig.take_log();
  CHECK(log.find("debug_agent has no effect") != std::string::npos);
  CHECK(log.find("flush_interval has no effect beside <buffer>") != std::string::npos);
}

TEST_CASE("no store of a copy sees another's changes") {
  Rig rig;
  const std::string printer = R"(
    @type stdout
    include_tag_key true
    format json
  )";
  rig.start(kFeed +
            match("**", "@type copy\n" + section("store", "", printer) + section("store", "", "@type capture")));
  rig.feed("t", {R"({"n":1})"});
  CHECK(rig.take_printed() == "{\"n\":1,\"tag\":\"t\"}\n");
  CHECK(rig.take_records() == Lines{R"({"n":1})"});
}

TEST_CASE("a store that may fail gives way to the next once its buffer is full, and the loss is counted") {
  Rig rig;
  rig.dir.write("blocked", "a file where the folder should be");
  const std::string failing = R"(
    @type file
    @id f
    path $DIR/blocked/out
    <buffer []>
      total_limit_size 20
    </buffer>
  )";
  rig.start(kFeed + match("**", "@type copy\n" + section("store", "ignore_error", failing) +
                                    section("store", "ignore_if_prev_success", "@type capture")));
  rig.feed("t", {R"({"n":"a record that fills the buffer"})"});
  rig.feed("t", {R"({"n":2})"});
  CHECK(rig.take_records() == Lines{R"({"n":2})"});
  CHECK(rig.metric({"dropped_total", R"(plugin_id="f")", "overflow"}) == 1);
}

TEST_CASE("roundrobin shares batches by weight") {
  Rig rig;
  rig.start(kFeed + match("**", "@type roundrobin\n" + section("store", "", "@type capture\nweight 2") +
                                    section("store", "", "@type null")));
  for (int i = 0; i < 9; ++i) rig.feed("t", {"{}"});
  CHECK(rig.take_records().size() == 6);
  CHECK(rig.metric({"records_out_total", R"(type="null")"}) == 3);
}

TEST_CASE("two labels may each have a buffered output to one place") {
  const std::string output = match("**", R"(
    @type null
    <buffer>
    </buffer>
  )");
  CHECK(Rig().errors_in(section("label", "@A", output) + section("label", "@B", output)) == "no error");
}

TEST_CASE("rewrite_tag_filter takes the first rule that fits, and counts what fits none") {
  Rig rig;
  rig.start(
      kFeed +
      match("in.**", "@type rewrite_tag_filter\nremove_tag_prefix in\ncapitalize_regex_backreference true\n" +
                         section("rule", "", "key $.http.code\npattern /^(5)\\d+/\ntag out.$1xx.${tag_parts[1]}") +
                         section("rule", "", "key level\npattern /(WARN|ERROR)/\ntag $1.__TAG__\nlabel @L") +
                         section("rule", "", "key same\npattern /./\ntag in.${tag}") +
                         section("rule", "", "key user\npattern /./\ninvert true\ntag out.anonymous")) +
      match("out.**") + section("label", "@L", match("**")));
  rig.feed("in.web.a", {R"({"http":{"code":503}})", R"({"level":"ERROR"})", R"({"user":""})", R"({"user":"x"})",
                        R"({"http":{"code":500}})", R"({"same":1})"});
  CHECK(tagged(rig) == Lines{R"(out.5xx.a {"http":{"code":503}})", R"(out.5xx.a {"http":{"code":500}})",
                             R"(Error.web.a {"level":"ERROR"})", R"(out.anonymous {"user":""})"});
  CHECK(rig.metric({"dropped_total", "filtered_out"}) == 1);
  CHECK(rig.metric({"dropped_total", "routing_loop"}) == 1);
  CHECK(rig.metric({"records_out_total", "rewrite_tag_filter"}) == 4);
}

TEST_CASE("records that go round in a circle are counted, and do not end the daemon") {
  Rig rig;
  rig.start(kFeed + match("**", "@type relabel\n@label @ROOT"));
  rig.feed("t", {"{}"});
  CHECK(rig.metric({"dropped_total", "routing_loop"}) == 1);
}

TEST_CASE("records feed metrics, which plugins may share") {
  Rig rig;
  const std::string count = section("metric", "", "name hits_total\ndesc d\ntype counter");
  const std::string labels = section("labels", "", "tag ${tag_suffix[-1]}\nuser $.who.name");
  rig.start(kFeed +
            section("filter", "**",
                    "@type prometheus\n" + labels + count +
                        section("metric", "", "name took\ndesc d\ntype histogram\nkey ms\nbuckets 1,10")) +
            match("**", "@type prometheus\n" + labels + count + section("metric", "", R"(
    name size
    desc d
    type summary
    key ms
    <labels>
      user all
    </labels>
  )")));
  rig.feed("a.b", {R"({"who":{"name":"x\"y"},"ms":10})", R"({"ms":"0.5"})", R"({"ms":"slow"})", "{}"});
  CHECK(rig.metric({R"(hits_total{tag="b",user="x\"y"})"}) == 2);
  CHECK(rig.metric({R"(hits_total{tag="b",user=""})"}) == 6);
  CHECK(rig.metric({"took_bucket", R"(le="1")"}) == 1);
  CHECK(rig.metric({"took_bucket", R"(le="10")"}) == 2);
  CHECK(rig.metric({R"(size_sum{tag="b",user="all"})"}) == 10.5);
  CHECK(rig.metric({"events_total", "bad_metric_value"}) == 2);
  CHECK(rig.errors_in(
               match("a", "@type prometheus\n" + count) +
               match("b", "@type prometheus\n" + section("metric", "", "name hits_total\ndesc d\ntype gauge\nkey n")))
            .ends_with("the metric hits_total is defined elsewhere with another type or other buckets"));
}

}  // namespace
}  // namespace lagline::test
