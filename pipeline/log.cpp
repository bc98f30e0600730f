#include "pipeline/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "formats/error.h"

namespace lagline {
namespace {

using Sink = std::function<void(std::string_view)>;

Sink stamping(spdlog::sink_ptr destination) {
  auto logger = std::make_shared<spdlog::logger>("lagline", std::move(destination));
  logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %z %v");
  logger->flush_on(spdlog::level::info);
  return [logger](std::string_view line) { logger->log(spdlog::level::info, spdlog::string_view_t(line)); };
}

Sink& current_sink() {
  static Sink sink = stamping(std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return sink;
}

std::atomic<LogLevel> current_level = LogLevel::Info;

}  // namespace

void set_log_level(LogLevel level) { current_level = level; }
LogLevel log_level() { return current_level; }

void log_to_file(const std::string& path) {
  try {
    current_sink() = stamping(std::make_shared<spdlog::sinks::basic_file_sink_mt>(path));
  } catch (const spdlog::spdlog_ex& error) {
    fail("cannot write the log: {}", error.what());
  }
}

void log_to(Sink sink) { current_sink() = std::move(sink); }

void write_log(LogLevel level, std::string_view text) {
  current_sink()(fmt::format("[{}]: {}", kLogLevelNames[static_cast<size_t>(level)], text));
}

}  // namespace lagline
