#include "plugins/input/systemd/cursor_file.h"

#include <fcntl.h>

#include <filesystem>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/os/text_file.h"

namespace lagline::systemd {

void CursorFile::describe(Schema<CursorFile>& s) {
  s.option("@type", &CursorFile::type_).one_of({"local"}).defaults_to("local").help("The one kind there is.");
  s.option("path", &CursorFile::path_).help("A file that ends in .json, or a folder for worker0/storage.json.");
  s.option("persistent", &CursorFile::is_persistent_)
      .defaults_to("false")
      .help("Write the file each second, and not each ten.");
}

void CursorFile::configure(const Setup& setup) {
  reporter_ = &setup.reporter();
  if (path_ && path_->empty()) path_.reset();
  if (!path_) return;
  if (!path_->ends_with(".json")) *path_ += "/worker0/storage.json";
  setup.claim("the storage " + *path_, "give each source a path of its own");
}

std::optional<std::string> CursorFile::read(const std::string& root_dir, const std::string& id) const {
  const std::string path = path_.value_or(fmt::format("{}/worker0/{}/storage.json", root_dir, id));
  if (std::error_code unknown; !std::filesystem::exists(path, unknown) && !unknown) return std::nullopt;
  const std::string text = read_text_file(path);
  Arena arena;
  const Result<Value> saved = JsonReader().read(text, arena);
  const Value cursor = member(*saved, "journal");
  if (cursor.is_text() && cursor.as_text().starts_with("s=")) {
    reporter_->log(LogLevel::Info, "going on from the cursor in {}", path);
    return std::string(cursor.as_text());
  }
  if (!trim(text).empty() && *saved != Value::object({})) {
    reporter_->count_event("storage_error", 1, [&] {
      return fmt::format(R"({} is not like {{"journal":"s=..."}}, so read_from_head decides where to start)", path);
    });
  }
  return std::nullopt;
}

void CursorFile::note_committed(const std::string& cursor) {
  const std::lock_guard lock(mutex_);
  committed_ = cursor;
}

void CursorFile::update(Duration uptime) {
  if (uptime < due_) return;
  due_ = uptime + std::chrono::seconds(is_persistent_ ? 1 : 10);
  write();
}

void CursorFile::write() try {
  std::unique_lock lock(mutex_);
  const std::string cursor = committed_;
  lock.unlock();
  if (!path_ || cursor == written_) return;
  std::error_code shows_below;
  std::filesystem::create_directories(std::filesystem::path(*path_).parent_path(), shows_below);
  const std::string draft = *path_ + ".new";
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file) fail_with_errno("write", *path_);
  const Field field{"journal", Value::text(cursor)};
  write_all(file.get(), to_json(Value::object({&field, 1})), *path_);
  if (std::rename(draft.c_str(), path_->c_str()) != 0) fail_with_errno("write", *path_);
  written_ = cursor;
} catch (const Error& error) {
  reporter_->count_event("storage_error", 1, [&] { return error.cause(); });
}

}  // namespace lagline::systemd
