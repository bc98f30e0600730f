#include "plugins/output/cloudwatch_logs/log_service.h"

#include "pipeline/buffer/bisect.h"

namespace lagline::cloudwatch {
namespace {

constexpr std::string_view kNotFound = "ResourceNotFoundException";
constexpr std::string_view kInvalid = "InvalidParameterException";

/// A reply of 200 may still refuse the first and the last events of a batch.
void mark_rejected(const Value& rejected, std::span<const Event> events, Chunk& chunk) {
  const auto index = [&](std::string_view name, int64_t otherwise) {
    const Value found = member(rejected, name);
    return found.is_integer() ? std::clamp<int64_t>(found.as_integer(), 0, std::ssize(events)) : otherwise;
  };
  const auto refuse = [&](std::span<const Event> some, std::string_view why) {
    for (const Event& event : some) chunk.mark_refused(event.place, fmt::format("CloudWatch Logs answers {}", why));
  };
  refuse(events.first(index("expiredLogEventEndIndex", 0)), "that it is past the group's retention");
  refuse(events.first(index("tooOldLogEventEndIndex", 0)), "that it is too old");
  refuse(events.subspan(index("tooNewLogEventStartIndex", std::ssize(events))), "that it is too new");
}

}  // namespace

void LogService::describe(Schema<LogService>& s) {
  using Self = LogService;
  s.option("auto_create_stream", &Self::auto_create_).defaults_to("false").help("Create missing streams and groups.");
  s.option("max_events_per_batch", &Self::max_events_)
      .defaults_to("10000")
      .at_least("1")
      .at_most("10000")
      .help("Events in a call.");
  s.include(&Self::client_);
  s.option("aws_ecs_authentication", &Self::use_container_)
      .defaults_to("false")
      .help("As <instance_profile_credentials>.");
  s.option("aws_use_sts", &Self::use_sts_).defaults_to("false").help("Assume the role that aws_sts_role_arn names.");
  s.include(&Self::role_);
}

void StsOptions::describe(Schema<StsOptions>& s) {
  s.option<std::string>("aws_sts_role_arn", &Role::arn).help("With the next five, as in <assume_role_credentials>.");
  s.option<std::string>("aws_sts_session_name", &Role::session_name).help("As role_session_name.");
  s.option<std::string>("aws_sts_external_id", &Role::external_id).help("As external_id.");
  s.option<std::string>("aws_sts_policy", &Role::policy).help("As policy.");
  s.option<std::optional<int64_t>>("aws_sts_duration_seconds", &Role::duration_seconds).help("As duration_seconds.");
  s.option<std::string>("aws_sts_endpoint_url", &Role::sts_endpoint).help("As sts_endpoint_url.");
}

void LogService::configure(const Setup& setup) {
  if (use_sts_ && role_.arn.empty()) fail_at(setup.where("aws_use_sts"), "aws_use_sts needs aws_sts_role_arn");
  if (!use_sts_ && !role_.arn.empty()) {
    setup.warn(setup.where("aws_sts_role_arn"), "aws_sts_role_arn has no effect without aws_use_sts");
  }
  if (use_sts_) client_.credentials.assume_role = aws::AssumedRole{role_};
  if (use_container_) client_.credentials.instance_profile.emplace();
  client_.configure(setup, aws::kCloudWatchLogs);
  reporter_ = &setup.reporter();
}

void LogService::put(const Stream& stream, std::vector<Event> events, Chunk& chunk) {
  std::ranges::stable_sort(events, {}, &Event::millis);
  std::vector<uint64_t> places;
  for (const Event& event : events) places.push_back(event.place);
  const auto send = [&](uint64_t first, uint64_t count) -> std::optional<std::string> {
    try {
      put_batch(stream, std::span(events).subspan(first, count), chunk);
      return std::nullopt;
    } catch (const aws::ServiceError& error) {
      if (error.name == kInvalid) return error.what();
      if (error.name != kNotFound && error.name != "AccessDeniedException") throw;
      throw Postponed(fmt::format("for {}, {}", stream.title(), error.what()));
    }
  };
  send_in_parts(chunk, batch_sizes(events), send, places);
}

std::vector<uint64_t> LogService::batch_sizes(std::span<const Event> events) const {
  constexpr int64_t kLongestSpan = to_millis(std::chrono::hours(24));
  std::vector<uint64_t> sizes;
  while (!events.empty()) {
    size_t count = 1;
    for (size_t bytes = events.front().size(); count < std::min<size_t>(events.size(), max_events_); ++count) {
      bytes += events[count].size();
      if (bytes > kLargestBatch || events[count].millis - events.front().millis >= kLongestSpan) break;
    }
    sizes.push_back(count);
    events = events.subspan(count);
  }
  return sizes;
}

void LogService::put_batch(const Stream& stream, std::span<const Event> events, Chunk& chunk) {
  Arena arena;
  std::vector<Value> list;
  for (const Event& event : events) {
    const std::array<Field, 2> fields{
        {{"timestamp", Value::integer(event.millis)}, {"message", Value::text(event.message)}}};
    list.push_back(Value::object(arena.copy<Field>(fields)));
  }
  const std::array<Field, 3> request{{{"logGroupName", Value::text(stream.group)},
                                      {"logStreamName", Value::text(stream.name)},
                                      {"logEvents", Value::array(list)}}};
  Value reply;
  try {
    reply = call("PutLogEvents", request, arena, chunk);
  } catch (const aws::ServiceError& error) {
    if (error.name != kNotFound || !auto_create_) throw;
    create(stream, chunk);
    reply = call("PutLogEvents", request, arena, chunk);
  }
  mark_rejected(member(reply, "rejectedLogEventsInfo"), events, chunk);
}

/// It looks nothing up first, since the calls for that are throttled soonest.
void LogService::create(const Stream& stream, Chunk& chunk) {
  Arena arena;
  const std::array<Field, 2> request{
      {{"logGroupName", Value::text(stream.group)}, {"logStreamName", Value::text(stream.name)}}};
  const auto create_stream = [&] {
    try {
      call("CreateLogStream", request, arena, chunk);
      return true;
    } catch (const aws::ServiceError& error) {
      if (error.name != kNotFound) throw;
      return false;
    }
  };
  const std::lock_guard lock(mutex_);
  try {
    if (!unfinished_groups_.contains(stream.group) && create_stream()) return;
    create_group(stream, chunk);
    create_stream();
  } catch (const aws::ServiceError& error) {
    if (error.is_throttling() || error.blames_credentials()) throw;
    throw Postponed(fmt::format("{} cannot be created: {}", stream.title(), error.what()));
  }
}

void LogService::create_group(const Stream& stream, Chunk& chunk) {
  Arena arena;
  std::vector<Field> tags;
  for (const auto& [name, value] : stream.tags) tags.push_back({name, Value::text(value)});
  std::vector<Field> request{{"logGroupName", Value::text(stream.group)}};
  if (!tags.empty()) request.push_back({"tags", Value::object(tags)});
  unfinished_groups_.insert(stream.group);
  call("CreateLogGroup", request, arena, chunk);
  if (stream.retention_days) {
    request = {request.front(), {"retentionInDays", Value::integer(*stream.retention_days)}};
    try {
      call("PutRetentionPolicy", request, arena, chunk);
    } catch (const aws::ServiceError& error) {
      if (error.name != kInvalid) throw;
      reporter_->count_event("retention_refused", 1, [&] {
        return fmt::format("the group {} keeps its events for ever: {}", stream.group, error.what());
      });
    }
  }
  unfinished_groups_.erase(stream.group);
}

Value LogService::call(std::string_view operation, std::span<const Field> request, Arena& arena, Chunk& chunk) const {
  for (aws::Retries retries(chunk, *reporter_);;) {
    try {
      return client_.call(operation, Value::object(request), arena, [&] { return chunk.is_cancelled(); });
    } catch (const aws::ServiceError& error) {
      if (error.name == "ResourceAlreadyExistsException") return {};
      if (!error.is_throttling() && error.name != "OperationAbortedException") throw;
      retries.wait_after(error, 1);
    }
  }
}

}  // namespace lagline::cloudwatch
