#include "plugins/input/monitoring/plugin_status.h"

#include "formats/secrets.h"
#include "formats/text.h"
#include "pipeline/buffer/figures.h"
#include "plugins/input/tail/tail_stats.h"

namespace lagline {
namespace {

Value config_of(const Section& section, Arena& arena) {
  Record config(arena, {});
  for (const Parameter& each : section.parameters) {
    config.set_text(arena.copy(without_joined_value(each.key)),
                    names_a_secret(each.key) ? std::string(kSecretMask) : without_credentials(each.value));
  }
  return config.object();
}

void write_buffer(const BufferFigures& buffer, Record& out) {
  std::vector<Value> timekeys;
  for (const int64_t timekey : buffer.timekeys) timekeys.push_back(Value::integer(timekey));
  out.set("buffer_queue_length", Value::count(buffer.queue_length));
  out.set("buffer_timekeys", Value::array(out.arena().copy<Value>(timekeys)));
  out.set("buffer_total_queued_size", Value::count(buffer.stage_bytes + buffer.queue_bytes));
  out.set("buffer_stage_length", Value::count(buffer.stage_length));
  out.set("buffer_stage_byte_size", Value::count(buffer.stage_bytes));
  out.set("buffer_queue_byte_size", Value::count(buffer.queue_bytes));
  out.set("buffer_available_buffer_space_ratios", Value::real(buffer.available_percent));
  if (timekeys.empty()) return;
  out.set("buffer_oldest_timekey", timekeys.front());
  out.set("buffer_newest_timekey", timekeys.back());
}

void write_output(const Reporter& plugin, const BufferGauge* gauge, StatusDetail detail, Record& out) {
  const Reporter::Counts counts = plugin.counts();
  const BufferFigures figures = gauge != nullptr ? gauge->figures() : BufferFigures();
  if (gauge != nullptr) write_buffer(figures, out);
  out.set("retry_count", Value::count(figures.sends.retry_count));
  out.set("emit_records", Value::count(counts.in));
  out.set("emit_size", Value::count(figures.emit_size));
  out.set("emit_count", Value::count(counts.batches_in));
  out.set("write_count", Value::count(figures.sends.write_count));
  out.set("rollback_count", Value::count(figures.sends.rollback_count));
  out.set("slow_flush_count", Value::count(figures.sends.slow_flush_count));
  out.set("flush_time_count", Value::integer(to_millis(figures.sends.flush_time)));
  if (!detail.retry) return;
  Record retry(out.arena(), {});
  if (figures.retry) {
    const Strftime as_in_ruby("%F %T %z");
    retry.set_text("start", as_in_ruby.format(Moment::of(figures.retry->start), TimeZone::local()));
    retry.set("steps", Value::integer(figures.retry->steps));
    retry.set_text("next_time", as_in_ruby.format(Moment::of(figures.retry->next_time), TimeZone::local()));
  }
  out.set("retry", retry.object());
}

}  // namespace

void write_plugin_status(const Reporter& plugin, const ComponentRegistry& components, StatusDetail detail,
                         Record& out) {
  const auto written = components.sections.find(&plugin);
  const bool has_section = written != components.sections.end();
  const bool is_output = plugin.category() == "output" && written->second.find_section("store") == nullptr;
  out.set_text("plugin_id", plugin.id());
  out.set_text("plugin_category", plugin.category());
  out.set_text("type", plugin.type());
  if (detail.config) out.set("config", has_section ? config_of(written->second, out.arena()) : Value::object({}));
  out.set("output_plugin", Value::boolean(is_output));
  if (is_output) return write_output(plugin, components.buffer_of(plugin), detail, out);

  out.set("retry_count", {});
  out.set("emit_records", Value::count(plugin.counts().out));
  out.set("emit_size", Value::count(0));
  if (const auto* tail = tail_of(plugin, components)) {
    const TailStats figures = tail->figures();
    out.set("opened_file_count", Value::count(figures.opened));
    out.set("closed_file_count", Value::count(figures.closed));
    out.set("rotated_file_count", Value::count(figures.rotated));
    out.set("throttled_log_count", Value::count(figures.throttled));
  }
}

}  // namespace lagline
