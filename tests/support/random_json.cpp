#include "tests/support/random_json.h"

namespace lagline::test {
namespace {

std::string random_json_text(std::mt19937_64& random) {
  static const Lines pieces{"a",
                            "b",
                            "word ",
                            "0123456789abcdef",
                            "é",
                            "語",
                            "\xFF",
                            "\\n",
                            "\\\"",
                            "\\\\",
                            "\\/",
                            "\\u00e9",
                            "\\u0000",
                            "\\u12",
                            "\\ud83d",
                            "\\ude00",
                            "\\ud83d\\ude00",
                            "\\x",
                            "\t"};
  std::string text = "\"";
  const size_t kinds = random() % 4 == 0 ? pieces.size() : 4;
  for (size_t left = random() % 4; left > 0; --left) text += pieces[random() % kinds];
  return text + '"';
}

std::string random_json_number(std::mt19937_64& random) {
  const auto digits = [&] { return std::to_string(random() >> (random() % 64)); };
  std::string text = one_of(random, {"", "", "-"}) + digits();
  if (random() % 2 == 0) text += one_of(random, {".", ".0", ".00"}) + digits();
  if (random() % 8 == 0) text += one_of(random, {"e", "E-", "e+"}) + std::to_string(random() % 400);
  return text;
}

std::string random_object(std::mt19937_64& random, const Lines& keys, int depth) {
  std::string text = "{";
  for (const std::string& usual : keys) {
    if (random() % 20 == 0) continue;
    const std::string key = random() % 40 == 0 ? one_of(random, keys) : usual;
    text += (text.size() > 1 ? "," : "") + key + (random() % 20 == 0 ? " : " : ":");
    const bool nests = usual.size() % 3 == 0 && depth < 12 && random() % keys.size() < 2;
    text += nests ? random_object(random, keys, depth + 1) : random_json(random, 2);
  }
  return text + '}';
}

}  // namespace

std::string one_of(std::mt19937_64& random, const Lines& choices) { return choices[random() % choices.size()]; }

std::string random_json(std::mt19937_64& random, int depth) {
  const auto blank = [&] { return random() % 8 == 0 ? one_of(random, {" ", "\t", "\r\n"}) : ""; };
  const uint64_t kind = depth == 0 ? 5 + random() % 4 : random() % (depth < 3 ? 7 : 5);
  if (kind < 2) return random_json_text(random);
  if (kind < 4) return random_json_number(random);
  if (kind == 4) return one_of(random, {"true", "false", "null"});
  const bool is_array = kind == 5;
  std::string text = is_array ? "[" : "{";
  for (size_t left = random() % 6; left > 0; --left) {
    if (!is_array) text += blank() + random_json_text(random) + blank() + ':';
    text += blank() + random_json(random, depth + 1) + blank() + (left > 1 ? "," : "");
  }
  return text + (is_array ? ']' : '}');
}

Lines random_log_lines(std::mt19937_64& random, size_t count) {
  std::vector<Lines> shapes(1 + random() % 3);
  for (Lines& keys : shapes) {
    for (size_t left = random() % 6; left > 0; --left) keys.push_back(random_json_text(random));
  }
  Lines lines;
  while (lines.size() < count) lines.push_back(random_object(random, shapes[random() % shapes.size()], 0));
  return lines;
}

}  // namespace lagline::test
