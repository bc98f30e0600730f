#include <random>
#include <set>
#include <thread>

#include "tests/pipeline/ruby/fixture.h"

namespace lagline::test {
namespace {

struct Ruby : RubyFixture {
  [[nodiscard]] std::string result(std::string_view code, std::string_view json = kRecord) const {
    return run(compile(code), json);
  }
  [[nodiscard]] std::string expanded(std::string_view text) const { return run(compile<ruby::Template>(text)); }
  [[nodiscard]] std::string refusal(std::string_view code) const {
    return error_of([&] { static_cast<void>(compile(code)); });
  }
  [[nodiscard]] std::string failure(std::string_view code, std::string_view json = kRecord) const {
    const ruby::Expression expression = compile(code);
    return error_of([&] { run(expression, json); });
  }
};

std::string repeated(std::string_view text, int times) {
  std::string out;
  for (int i = 0; i < times; ++i) out += text;
  return out;
}

TEST_CASE_FIXTURE(Ruby, "an unknown name is refused at load, with its place and the nearest known one") {
  CHECK(refusal("1 + recrod['a']") == "f.conf:3:14: undefined variable or method 'recrod'; did you mean record?");
  CHECK(refusal("hostname") ==
        "f.conf:3:10: undefined variable or method 'hostname'; expected one of record, tag, tag_parts, time");
  CHECK(refusal("Tiem.now") == "f.conf:3:10: unknown constant Tiem; did you mean Time?");
  CHECK(refusal("Time.now.strftme('%F')") ==
        "f.conf:3:19: undefined method 'strftme' for Time; did you mean strftime?");
  CHECK(refusal("1;\n  record['a'].downcas") ==
        "f.conf:4:15: undefined method 'downcas' for any value that a record can hold; did you mean downcase?");
  CHECK(refusal("false && \"#{tag.nope_nope}\"") == "f.conf:3:26: undefined method 'nope_nope' for String");
}

TEST_CASE_FIXTURE(Ruby, "a call that no possible receiver can answer is refused at load") {
  CHECK(refusal("tag.keys") == "f.conf:3:14: undefined method 'keys' for String");
  CHECK(refusal("x = ENV['A']; x.floor") == "f.conf:3:26: undefined method 'floor' for String");
  CHECK(refusal("tag - 1") == "f.conf:3:14: undefined method '-' for String");
  CHECK(refusal("time.strftime('%F')") ==
        "f.conf:3:15: undefined method 'strftime' for EventTime; did you mean Time.at(time).strftime?");
  CHECK(refusal("tag.gsub(/a/)") == "f.conf:3:14: wrong number of arguments for 'gsub' (given 1, expected 2)");
  CHECK(refusal("record.dig") == "f.conf:3:17: wrong number of arguments for 'dig' (given 0, expected 1+)");
  CHECK(refusal("Time.at") == "f.conf:3:15: wrong number of arguments for 'at' (given 0, expected 1..4)");
  CHECK(refusal("ENV") == "f.conf:3:10: this code yields nothing that can be stored or printed");
}

TEST_CASE_FIXTURE(Ruby, "syntax outside the subset is refused at load") {
  CHECK(refusal("tag_parts.first { |x| x }") == "f.conf:3:20: 'first' takes no block");
  CHECK(refusal("tag_parts.map") == "f.conf:3:20: 'map' needs a block");
  CHECK(refusal("record[:a]") == "f.conf:3:17: symbols are not supported; the keys of a record are strings");
  CHECK(refusal("@count") == "f.conf:3:10: no prepare_value sets @count");
  CHECK(refusal("$stdout") == "f.conf:3:10: of the global variables only $~, $1, $2 and so on are supported");
  CHECK(refusal("{1 => 2}") == "f.conf:3:11: the keys of a hash must be strings");
  CHECK(refusal("'a'..'z'") == "f.conf:3:13: only ranges of integers are supported");
  CHECK(refusal("/#{tag}/") == "f.conf:3:10: #{} inside a regular expression is not supported");
  CHECK(refusal("tag = 'x'") == "f.conf:3:10: tag cannot be assigned to");
  CHECK(refusal("1 >> 2") == "f.conf:3:12: unexpected '>>'; expected an operator or the end of the code");
  CHECK(refusal("tag_parts.each { |x| y = x }; y").starts_with("f.conf:3:40: undefined variable or method 'y'"));
  CHECK(refusal("tag.force_encoding('EUC-JP')").starts_with("f.conf:3:14: all text is UTF-8"));
  CHECK(refusal("while true do end") == "f.conf:3:10: unexpected 'while'; expected a value");
  CHECK(refusal("record['a'") == "f.conf:3:20: unexpected end of the code; expected ']'");
  CHECK(refusal("tag + 'a") == "f.conf:3:16: this string is not closed");
  CHECK(refusal("9223372036854775808") == "f.conf:3:10: 9223372036854775808 is not a number, or does not fit 64 bits");
}

TEST_CASE_FIXTURE(Ruby, "a change that Ruby would show through another name is refused at load") {
  for (const char* code : {"h = record; h['a'] = 1", "h = record.dup; h.delete('b')", "tag << 'x'", "tag.upcase!",
                           "h = {}; h = record['a']; h['b'] = 1", "h = [record['a']].first; h['b'] = 1",
                           "record['a'].tap { |a| a['b'] = 1 }", "record['list'].each { |item| item.merge!({}) }",
                           "record.each_with_object(record['a']) { |pair, h| h['b'] = 1 }"}) {
    CHECK_MESSAGE(refusal(code).ends_with("starts as [...] or {...}, can be changed in place"), code);
  }
}

TEST_CASE_FIXTURE(Ruby, "prepared @variables outlive the code that made them, and cannot be changed") {
  prepared = ruby::prepare(
      "require 'ipaddr'; @net = IPAddr.new('10.0.0.0/8'); @word = /l+/; n = 2; @names = {}\n"
      "%w[a b].each { |name| @names[name] = name * n }",
      {"f.conf", 1, 1}, {&host, &clock, zone});
  const ruby::Expression reader = compile("[@net.include?('10.1.1.1'), record['msg'][@word], @names]");
  CHECK(refusal("@nmes") == "f.conf:3:10: no prepare_value sets @nmes; did you mean @names?");
  CHECK(refusal("@net = 1").ends_with("records share no state"));
  CHECK(refusal("@names['c'] = 1").ends_with("can be changed in place"));
  prepared.clear();
  CHECK(run(reader) == R"([true,"ll",{"a":"aa","b":"bb"}])");
}

TEST_CASE_FIXTURE(Ruby, "literal patterns and formats are compiled, and so checked, at load") {
  const std::string bad_pattern = "the regular expression /(/ is not valid: missing closing parenthesis";
  CHECK(refusal("tag =~ /(/") == "f.conf:3:17: " + bad_pattern);
  CHECK(refusal("tag.match?('(')") == "f.conf:3:14: " + bad_pattern);
  CHECK(refusal("Time.strptime(tag, '%f')") ==
        "f.conf:3:15: the time format \"%f\" has the unknown directive %f; a fraction of a second is %N");
}

TEST_CASE_FIXTURE(Ruby, "nesting is bounded, whichever way it is built") {
  for (const std::string_view piece : {"(",   "[",       "!",     "- ",    "not ",   "\"#{",   "1+",
                                       "2**", "x=",      "1?1:",  "if ",   "if 1;",  "begin ", "case ",
                                       "{a:", "record[", "1 if ", "1 or ", "1.tap{", "rand(",  "tag.size.to_s[0]+"}) {
    CHECK_MESSAGE(refusal(repeated(piece, 20'000) + "1").ends_with("the expression is nested too deeply"), piece);
  }
  CHECK(refusal("tag" + repeated(".to_s", 20'000)).ends_with("nested too deeply"));
  CHECK(refusal("if 1;" + repeated("elsif 1;", 20'000)).ends_with("nested too deeply"));
  CHECK(refusal("case 1;" + repeated("when 1;", 20'000)).ends_with("nested too deeply"));
  CHECK(result(repeated("(", 50) + "1" + repeated("+1)", 50)) == "51");
}

TEST_CASE_FIXTURE(Ruby, "a failure at run time names its place and its cause") {
  CHECK(failure("record['x']['y']") == "f.conf:3:21: undefined method '[]' for nil");
  CHECK(failure("record['x']['y'] = 1") == "f.conf:3:27: undefined method '[]=' for nil");
  CHECK(failure("record['msg'] + 1") == "f.conf:3:24: no implicit conversion of Integer into String");
  CHECK(failure("1 + record['msg']") == "f.conf:3:12: String can't be coerced into Integer");
  CHECK(failure("record['n'] / 0") == "f.conf:3:22: divided by 0");
  CHECK(failure("record['n'] > 'a'") == "f.conf:3:22: comparison of Integer with String failed");
  CHECK(failure("ENV.fetch('NOPE')") == "f.conf:3:14: key not found: \"NOPE\"");
  CHECK(failure("record['http'][1, 2]") == "f.conf:3:24: wrong number of arguments for '[]' (given 2, expected 1)");
}

TEST_CASE_FIXTURE(Ruby, "a record cannot make code overflow, exhaust memory or run away") {
  constexpr std::string_view kHuge = R"({"n":9223372036854775807,"least":-9223372036854775808})";
  for (const char* code : {"record['n'] + 1", "record['n'] * 2", "record['least'] / -1", "record['least'].abs",
                           "2 ** record['n']", "record['n'].round(-1)", "'9223372036854775808'.to_i", "1e19.to_i"}) {
    CHECK_MESSAGE(failure(code, kHuge).ends_with("does not fit a 64-bit Integer"), code);
  }
  CHECK(failure("tag * record['n']", kHuge).ends_with("the string would be longer than 64 MiB"));
  CHECK(failure("tag.ljust(record['n'])", kHuge).ends_with("the string would be longer than 64 MiB"));
  CHECK(failure("Time.at(record['n'])", kHuge).ends_with("the time is out of range"));
  CHECK(failure("Time.now - record['least']", kHuge).ends_with("the time is out of range"));
  CHECK(failure("(0..record['n']).map { 1 }", kHuge).ends_with("cannot walk through more than 1000000 numbers"));
  CHECK(failure("a = []; 100_000.times { a << 1 }").ends_with("the block uses more than 64 MiB"));
  CHECK(failure("format(\"%#{record['n']}d\", 1)", kHuge).ends_with("the string would be longer than 64 MiB"));
  CHECK(failure("record['list'][99] = 1").ends_with("index 99 is outside the array"));
  CHECK(failure("('a' * 60 + '!') =~ /^(a|aa)+$/").ends_with("backtracks too much on this text"));
  CHECK(result("[tag[record['n'], record['n']], tag[1, record['n']], tag[1..record['n']]]", kHuge) ==
        R"([null,"pp.web.access","pp.web.access"])");
}

TEST_CASE_FIXTURE(Ruby, "bytes that are not UTF-8, and numbers too long for 64 bits, pass through") {
  CHECK(result(
            R"(s = "a\xFFb"; [s.size, s.upcase == "A\xFFB", s.gsub(/b/, 'c') == "a\xFFc", s[2], s.tr('^a-z', '?')])") ==
        R"([3,true,true,"b","a?b"])");
  CHECK(result("[record['id'], record['id'].to_s]", R"({"id":123456789012345678901234567890})") ==
        R"([123456789012345678901234567890,"123456789012345678901234567890"])");
}

TEST_CASE_FIXTURE(Ruby, "Time.now reads the clock each time") {
  const ruby::Expression stamp = compile("Time.now().strftime('%Y-%m-%dT%H:%M:%S.%L%z')");
  CHECK(run(stamp) == R"("2024-03-05T10:02:03.045+0900")");
  clock.advance(std::chrono::milliseconds(1500));
  CHECK(run(stamp) == R"("2024-03-05T10:02:04.545+0900")");
}

TEST_CASE_FIXTURE(Ruby, "the caller chooses the variables") {
  variables = {ruby::kHostname, ruby::kTagPrefix, ruby::kTagSuffix, ruby::kLocalTime};
  CHECK(result("[hostname, time, time.utc.iso8601(3)]") ==
        R"(["web-1","2021-01-01 09:00:00 +0900","2021-01-01T00:00:00.123Z"])");
  CHECK(result("tag_prefix") == R"(["app","app.web","app.web.access"])");
  CHECK(result("tag_suffix") == R"(["app.web.access","web.access","access"])");
  CHECK(refusal("record['a'] = 1").starts_with("f.conf:3:10: undefined variable or method 'record'"));
}

TEST_CASE_FIXTURE(Ruby, "files are read through the host") {
  CHECK(result("[File.read('/etc/token').chomp, File.exist?('/etc/token'), File.exist?('/x')]") ==
        R"(["secret",true,false])");
  CHECK(failure("File.read('/x')") == "f.conf:3:15: cannot read /x");
}

TEST_CASE_FIXTURE(Ruby, "rand covers its range and no more") {
  const ruby::Expression draw = compile("[rand(2), rand(5..6), rand(7...8), rand.floor].join");
  std::set<std::string> seen;
  for (int round = 0; round < 400; ++round) seen.insert(run(draw));
  CHECK(seen == std::set<std::string>{R"("0570")", R"("0670")", R"("1570")", R"("1670")"});
}

TEST_CASE_FIXTURE(Ruby, "SecureRandom does not repeat itself") {
  CHECK(result("(1..200).flat_map { [SecureRandom.uuid, SecureRandom.hex] }.uniq.size") == "400");
}

TEST_CASE_FIXTURE(Ruby, "changing a record leaves alone the nested values that another record shares") {
  Arena arena;
  const Value original = parse_json(R"({"a":{"b":[1],"c":2}})", arena);
  Record record(arena, {}, original);
  const ruby::Expression change = compile("record['a']['b'][0] = 5; record['a'].delete('c'); record['self'] = record");
  change.evaluate(record, "t");
  CHECK(to_json(record.object()) == R"({"a":{"b":[5]},"self":{"a":{"b":[5]}}})");
  CHECK(to_json(original) == R"({"a":{"b":[1],"c":2}})");
}

TEST_CASE_FIXTURE(Ruby, "threads may share an expression") {
  const ruby::Expression shared =
      compile(R"(x = record['s'].gsub(/\d/, '<\0>'); "#{x.split('').join}#{record['s'].to_i}")");
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(4);
  for (int id = 0; id < 4; ++id) {
    threads[id] = std::jthread([&, id] {
      for (int round = 0; round < 500; ++round) {
        right += run(shared, fmt::format(R"({{"s":"{}"}})", id)) == fmt::format(R"("<{0}>{0}")", id) ? 1 : 0;
      }
    });
  }
  threads.clear();
  CHECK(right == 2000);
}

TEST_CASE_FIXTURE(Ruby, "any jumble of tokens either runs or throws an Error that has a place") {
  const Lines pieces{"record", "tag",  "time",    "Time",   "ENV",     "['n']",  "['list']", "[",    "]", "(",   ")",
                     "{",      "}",    "\"",      "'a'",    "#{",      "${",     "/",        "/a/",  "%", "%w",  "\\",
                     ".",      "&.",   ".now",    ".size",  ".delete", ".first", ".match",   "..",   ",", ";",   "\n",
                     " ",      "=",    "||=",     "==",     "?",       ":",      "-",        "+",    "1", "2.5", "nil",
                     " if ",   " end", "case ",   " when ", "x",       ".map",   ".tap",     "{|x|", "|", "(&:", "<<",
                     "$1",     "@x",   ".merge!", " do ",   "=>",      "format"};
  std::mt19937 random(7);
  int ran = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string code;
    for (size_t count = 1 + random() % 6; count > 0; --count) code += pieces[random() % pieces.size()];
    const std::string error =
        error_of([&] { static_cast<void>(round % 2 == 0 ? result(code) : expanded("${" + code + "}")); });
    ran += error == "no error" ? 1 : 0;
    REQUIRE_MESSAGE((error == "no error" || error.starts_with("f.conf:")), code);
  }
  CHECK(ran > 500);
}

TEST_CASE_FIXTURE(Ruby, "a template keeps the type of a lone placeholder, and is text otherwise") {
  CHECK(expanded("${record['n']}") == "7");
  CHECK(expanded("${record['x']}") == "null");
  CHECK(expanded("${ {'a' => \"#{tag_parts[0]}}\"} }") == R"({"a":"app}"})");
  CHECK(expanded("${record['n']}${record['x']}") == R"("7")");
  CHECK(expanded("${tag} {x}") == R"("app.web.access {x}")");
  CHECK(expanded(R"(at\t"${time}" #{1 + 1} \${tag} $5)") == R"("at\t\"1609459200\" 2 ${tag} $5")");
  CHECK(expanded(R"(1\t#{tag})") == R"("1\\t#{tag}")");
  CHECK(expanded("") == R"("")");
}

TEST_CASE_FIXTURE(Ruby, "a fault in a template is placed within it") {
  const auto refused = [&](std::string_view text) { return error_of([&] { static_cast<void>(expanded(text)); }); };
  CHECK(refused("é ${tag} ${tga}") == "f.conf:3:21: undefined variable or method 'tga'; did you mean tag?");
  CHECK(refused("a ${tag") == "f.conf:3:12: this placeholder has no closing }");
  CHECK(refused("a ${tag +}") == "f.conf:3:19: unexpected '}'; expected a value");
}

}  // namespace
}  // namespace lagline::test
