// The least that any program could do for the benchmark: read each line, parse it with RapidJSON and no handler,
// append a stamp's worth of text, and write it out. Usage: bench_floor INPUT OUTPUT. Prints the number of lines.
#include <rapidjson/reader.h>

#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  constexpr size_t kChunkSize = 1 << 20;
  constexpr std::string_view kStamp = ",\"ts_aggr\":\"2021-01-01T00:00:00.000+0000\"}\n";
  std::ifstream input(argv[1], std::ios::binary);
  std::ofstream output(argv[2], std::ios::binary);
  rapidjson::Reader reader;
  rapidjson::BaseReaderHandler<> no_handler;
  std::string chunk(kChunkSize, '\0');
  std::string text;
  size_t lines = 0;

  for (size_t kept = 0; input.read(&chunk[kept], static_cast<std::streamsize>(kChunkSize - kept)).gcount() > 0;) {
    const std::string_view filled(chunk.data(), kept + input.gcount());
    size_t start = 0;
    for (size_t end = 0; (end = filled.find('\n', start)) != std::string_view::npos; start = end + 1) {
      text.append(filled.substr(start, end - start - 1)).append(kStamp);
      chunk[end] = '\0';
      rapidjson::InsituStringStream line(&chunk[start]);
      if (!reader.Parse<rapidjson::kParseInsituFlag>(line, no_handler).IsError()) ++lines;
    }
    output << text;
    text.clear();
    kept = filled.size() - start;
    std::char_traits<char>::move(chunk.data(), &chunk[start], kept);
  }
  std::printf("%zu\n", lines);
  return output.flush() ? 0 : 1;
}
