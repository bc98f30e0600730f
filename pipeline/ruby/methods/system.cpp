// The methods of ENV, File, Dir, Process, Socket and JSON, and require and raise.
#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

Object environment_variable(const Call& c) {
  const std::optional<std::string_view> value = c.environment.host->environment_variable(c[0].to_str());
  return value ? string(*value) : Object();
}

Object fetch_environment_variable(const Call& c) {
  const Object value = environment_variable(c);
  if (value.truthy()) return value;
  if (!c.has(1)) fail("key not found: \"{}\"", printable(c[0].to_str()));
  return c[1].stored(c.arena);
}

std::string_view without_trailing_slashes(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

std::string_view parent_of(std::string_view written) {
  const std::string_view path = without_trailing_slashes(written);
  const size_t slash = path.rfind('/');
  const std::string_view parent =
      slash == std::string_view::npos ? "" : without_trailing_slashes(path.substr(0, slash));
  return !parent.empty() ? parent : written.starts_with('/') ? "/" : ".";
}

Object dirname(const Call& c) {
  std::string_view path = c[0].to_str();
  const int64_t levels = c.has(1) ? c[1].to_int() : 1;
  if (levels < 0) fail("negative level: {}", levels);
  for (int64_t left = std::min<int64_t>(levels, std::ssize(path) + 1); left > 0; --left) path = parent_of(path);
  return string(path.empty() ? "." : path);
}

std::string_view last_name_in(std::string_view path) {
  const std::string_view trimmed = without_trailing_slashes(path);
  return trimmed.empty() ? path.substr(0, 1) : trimmed.substr(trimmed.rfind('/') + 1);
}

/// Dots at the start of a name make it hidden, and start no extension.
std::string_view extension_of(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot < name.find_first_not_of('.') ? "" : name.substr(dot);
}

Object basename(const Call& c) {
  std::string_view name = last_name_in(c[0].to_str());
  const std::string_view suffix = !c.has(1) ? "" : c[1].to_str() == ".*" ? extension_of(name) : c[1].to_str();
  if (name != suffix && name.ends_with(suffix)) name.remove_suffix(suffix.size());
  return string(name);
}

Object join_paths(const Call& c) {
  std::vector<Value> written;
  for (const Object& part : c.arguments)
    written.push_back(part.is(Type::Array) ? part.value() : Value::text(part.to_str()));
  const Value parts = flattened(written, -1, c.arena);
  return build_string(c.arena, [&](std::string& out) {
    const size_t start = out.size();
    for (const Value& item : parts.items()) {
      const Object part = item;
      const std::string_view so_far = std::string_view(out).substr(start);
      if (part.to_str().starts_with('/')) {
        out.resize(start + without_trailing_slashes(so_far).size());
      } else if (&item != parts.items().data() && !so_far.ends_with('/')) {
        out += '/';
      }
      out += part.to_str();
    }
  });
}

Object read_file(const Call& c) {
  const Keywords keywords(c, 3, {"encoding", "mode"});
  const Call& given = keywords.rest;
  if (keywords["encoding"].truthy()) operate(c[0], "force_encoding", keywords["encoding"], c);
  if (const Object mode = keywords["mode"]; mode.truthy() && mode.to_str() != "r")
    fail("File.read takes no mode but 'r'");
  const int64_t length = given.has(1) && given[1].truthy() ? given[1].to_int() : INT64_MAX;
  const int64_t offset = given.has(2) && given[2].truthy() ? given[2].to_int() : 0;
  if (length < 0 || offset < 0) fail("negative length or offset");
  const std::string whole = c.environment.host->read_file(c[0].to_str());
  if (offset >= std::ssize(whole) && length != INT64_MAX && length != 0) return {};
  return string(c.arena.copy(std::string_view(whole).substr(std::min<size_t>(offset, whole.size()), length)));
}

Object raise_error(const Call& c) {
  if (!c.has(0)) fail("unhandled exception");
  fail("{}", printable(c[0].is(Type::Exception) ? c[0].value().as_text() : c[0].to_str()));
}

Object parse_json(const Call& c) {
  // A symbol is a string here, so the keys already are what this asks for.
  const Keywords keywords(c, 1, {"symbolize_names"});
  thread_local JsonReader reader;
  const Result<Value> value = reader.read(c[0].to_str(), c.arena);
  if (!value) fail("invalid JSON: {}", value.reason());
  return *value;
}

Object load_json(const Call& c) { return c[0].is(Type::Nil) || c[0].to_str().empty() ? Object() : parse_json(c); }

Object generate_json(const Call& c) {
  return build_string(c.arena, [&](std::string& out) { append_json(out, c[0].stored(c.arena)); });
}

}  // namespace

void define_system_methods(MethodTables& tables) {
  tables.define(Type::Env, {
                               {"[]", 1, Type::String | Type::Nil, environment_variable},
                               {"fetch", {1, 2}, kData, fetch_environment_variable},
                               {"key? has_key? include?", 1, Type::Boolean,
                                [](const Call& c) { return boolean(environment_variable(c).truthy()); }},
                           });
  tables.define_with_block(Type::Env, {{"fetch", 1, kStorable, [](const Call& c) {
                                          const Object value = environment_variable(c);
                                          return value.truthy() ? value : c.block(c[0]);
                                        }}});
  tables.define(Type::File, {
                                {"read", {1, 4}, Type::String | Type::Nil, read_file},
                                {"exist?", 1, Type::Boolean,
                                 [](const Call& c) { return boolean(c.environment.host->file_exists(c[0].to_str())); }},
                                {"join", {0, Arity::kMany}, Type::String, join_paths},
                                {"dirname", {1, 2}, Type::String, dirname},
                                {"basename", {1, 2}, Type::String, basename},
                                {"extname", 1, Type::String,
                                 [](const Call& c) { return string(extension_of(last_name_in(c[0].to_str()))); }},
                            });
  tables.define(Type::Dir, {{"pwd getwd", 0, Type::String, [](const Call& c) {
                               return string(c.arena.copy(c.environment.host->working_directory()));
                             }}});
  tables.define(Type::Socket,
                {{"gethostname", 0, Type::String, [](const Call& c) { return string(c.environment.host->name()); }}});
  tables.define(Type::Process,
                {{"pid", 0, Type::Integer, [](const Call& c) { return integer(c.environment.host->process_id()); }}});
  tables.define(Type::Kernel, {
                                  // Whatever a library would add is either built in, or refused where the code uses it.
                                  {"require", 1, Type::Boolean, [](const Call&) { return boolean(false); }},
                                  {"raise", {0, 1}, Type::Nil, raise_error},
                              });
  tables.define(Type::Json, {
                                {"parse", {1, 2}, kData, parse_json},
                                {"load", 1, kData, load_json},
                                {"generate dump", 1, Type::String, generate_json},
                            });
}

}  // namespace lagline::ruby
