#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <map>
#include <mutex>

#include "formats/controls.h"
#include "formats/json.h"
#include "formats/record.h"
#include "pipeline/log_settings.h"

namespace lagline {
namespace {

using Sink = std::function<void(std::string_view)>;

constexpr size_t kMaxRememberedLines = 1000;

spdlog::sink_ptr destination_for(const LogSettings& settings) {
  if (settings.path.empty()) return std::make_shared<spdlog::sinks::stderr_sink_st>();
  try {
    if (!settings.rotation) return std::make_shared<spdlog::sinks::basic_file_sink_st>(settings.path);
    return std::make_shared<spdlog::sinks::rotating_file_sink_st>(settings.path, settings.rotation->size,
                                                                  settings.rotation->old_files);
  } catch (const spdlog::spdlog_ex& error) {
    fail("cannot write the log: {}", error.what());
  }
}

std::shared_ptr<spdlog::logger> logger_for(const LogSettings& settings) {
  auto logger = std::make_shared<spdlog::logger>("lagline", destination_for(settings));
  logger->set_pattern("%v");
  logger->flush_on(spdlog::level::info);
  return logger;
}

struct Log {
  std::mutex mutex;
  LogSettings settings;
  std::shared_ptr<spdlog::logger> logger = logger_for(settings);
  Sink plain_sink;
  std::function<void(LogLevel, std::string_view)> listener;
  std::map<std::string, Instant, std::less<>> written_at;

  bool is_repeat(std::string_view text, Instant now) {
    const Duration interval = std::max(settings.ignore_repeats_for, settings.ignore_same_for);
    if (interval == Duration::zero()) return false;
    const auto earlier = written_at.find(text);
    if (earlier != written_at.end() && now - earlier->second <= interval) return true;
    if (settings.ignore_same_for == Duration::zero() || written_at.size() >= kMaxRememberedLines) written_at.clear();
    written_at[std::string(text)] = now;
    return false;
  }

  [[nodiscard]] std::string line_for(std::string_view level, std::string_view text, Instant now) const {
    const std::string time =
        (settings.time_format ? *settings.time_format : usual_time_format).format(Moment::of(now), TimeZone::local());
    if (!settings.as_json) return fmt::format("{} [{}]: {}", time, level, with_controls_escaped(text));
    const std::array<Field, 4> fields{{{"time", Value::text(time)},
                                       {"level", Value::text(level)},
                                       {"message", Value::text(text)},
                                       {"worker_id", Value::integer(0)}}};
    return to_json(Value::object(fields));
  }

  const Strftime usual_time_format{"%F %T.%L %:z"};
};

Log& the_log() {
  static Log log;
  return log;
}

std::atomic<LogLevel> current_level = LogLevel::Info;

}  // namespace

void set_log_level(LogLevel level) { current_level = level; }
LogLevel log_level() { return current_level; }

void apply_log_settings(const LogSettings& settings) {
  const std::lock_guard lock(the_log().mutex);
  the_log().logger = logger_for(settings);
  the_log().settings = settings;
}

void log_to(Sink sink) { the_log().plain_sink = std::move(sink); }

void listen_to_log(std::function<void(LogLevel, std::string_view)> listener) {
  const std::lock_guard lock(the_log().mutex);
  the_log().listener = std::move(listener);
}

void write_log(LogLevel level, std::string_view text) {
  Log& log = the_log();
  const std::string_view level_name = kLogLevelNames[static_cast<size_t>(level)];
  const Instant now = std::chrono::system_clock::now();
  const std::lock_guard lock(log.mutex);
  if (log.is_repeat(text, now)) return;
  if (log.listener) log.listener(level, text);
  if (log.plain_sink) return log.plain_sink(fmt::format("[{}]: {}", level_name, text));
  const std::string line = log.line_for(level_name, text, now);
  if (log.settings.path.empty() && log.settings.write_line) return log.settings.write_line(line);
  log.logger->log(spdlog::level::info, spdlog::string_view_t(line));
}

}  // namespace lagline
