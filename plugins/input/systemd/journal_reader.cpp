#include "plugins/input/systemd/journal_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "formats/error.h"
#include "pipeline/os/glob.h"

namespace lagline::systemd {
namespace {

constexpr size_t kLargestEntry = 16 << 20;

/// libsystemd returns an errno with a minus.
int checked(int result, std::string_view folder) {
  if (result >= 0) return result;
  errno = -result;
  fail_with_errno("read the journal in", folder);
}

/// A field that an entry has several times becomes an array, as it does in journalctl's JSON.
void add_field(Record& record, std::string_view key, Value value) {
  const Value* earlier = record.find(key);
  if (earlier == nullptr) return record.append(key, value);
  const std::span<const Value> before = earlier->is_array() ? earlier->items() : std::span(earlier, 1);
  auto* items = record.arena().allocate<Value>(before.size() + 1);
  std::construct_at(std::uninitialized_copy(before.begin(), before.end(), items), value);
  record.set(key, Value::array({items, before.size() + 1}));
}

}  // namespace

JournalReader::JournalReader(std::string folder)
    : folder_(std::move(folder)),
      opened_folder_(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      journal_(nullptr, sd_journal_close) {
  if (!opened_folder_) fail_with_errno("read the journal in", folder_);
  sd_journal* opened = nullptr;
  checked(sd_journal_open_directory(&opened, folder_.c_str(), 0), folder_);
  journal_.reset(opened);
  // By default a compressed field is cut at 64 KiB.
  checked(sd_journal_set_data_threshold(opened, kLargestEntry + 1), folder_);
  changes_ = std::max(sd_journal_get_fd(opened), -1);
  refresh();
}

std::string JournalReader::last_cursor() {
  checked(sd_journal_seek_tail(journal_.get()), folder_);
  return checked(sd_journal_previous(journal_.get()), folder_) > 0 ? cursor() : "";
}

JournalReader::Seek JournalReader::start_after(const std::string& cursor, const Matches& matches) {
  const Seek outcome = cursor.empty() ? Seek::Found : look_for(cursor);
  for (const std::vector<std::string>& terms : matches) {
    for (const std::string& term : terms)
      checked(sd_journal_add_match(journal_.get(), term.data(), term.size()), folder_);
    checked(sd_journal_add_disjunction(journal_.get()), folder_);
  }
  if (outcome != Seek::Foreign) already_read_ = cursor;
  checked(already_read_.empty() ? sd_journal_seek_head(journal_.get())
                                : sd_journal_seek_cursor(journal_.get(), cursor.c_str()),
          folder_);
  return outcome;
}

JournalReader::Seek JournalReader::look_for(const std::string& cursor) {
  if (sd_journal_seek_cursor(journal_.get(), cursor.c_str()) < 0) return Seek::Foreign;
  if (next()) return sd_journal_test_cursor(journal_.get(), cursor.c_str()) > 0 ? Seek::Found : Seek::Deleted;
  // After a journal was wiped and the clock set back, all new entries would seem to have been read.
  return last_cursor().empty() ? Seek::Deleted : Seek::Foreign;
}

void JournalReader::refresh() {
  if (changes_ >= 0) checked(sd_journal_process(journal_.get()), folder_);
}

bool JournalReader::is_stale() const {
  struct stat opened {};
  struct stat named {};
  return changes_ < 0 || ::fstat(opened_folder_.get(), &opened) != 0 || ::stat(folder_.c_str(), &named) != 0 ||
         opened.st_dev != named.st_dev || opened.st_ino != named.st_ino;
}

bool JournalReader::next() {
  if (checked(sd_journal_next(journal_.get()), folder_) == 0) return false;
  if (already_read_.empty()) return true;
  return sd_journal_test_cursor(journal_.get(), std::exchange(already_read_, {}).c_str()) <= 0 || next();
}

std::string JournalReader::cursor() const {
  char* text = nullptr;
  checked(sd_journal_get_cursor(journal_.get(), &text), folder_);
  return std::unique_ptr<char, void (*)(void*)>(text, std::free).get();
}

Instant JournalReader::time() const {
  uint64_t micros = 0;
  checked(sd_journal_get_realtime_usec(journal_.get(), &micros), folder_);
  if (micros > INT64_MAX / 1000) fail("its time is after the year 2261");
  return instant_from_nanos(static_cast<int64_t>(micros) * 1000);
}

size_t JournalReader::read_fields(Record& record) const {
  size_t room = kLargestEntry;
  size_t left_out = 0;
  const void* data = nullptr;
  size_t size = 0;
  sd_journal_restart_data(journal_.get());
  while (checked(sd_journal_enumerate_data(journal_.get(), &data, &size), folder_) > 0) {
    if (size > room) {
      ++left_out;
      continue;
    }
    room -= size;
    const std::string_view field = record.arena().copy({static_cast<const char*>(data), size});
    const std::string_view key = field.substr(0, field.find('='));
    add_field(record, key, Value::text(field.substr(std::min(key.size() + 1, size))));
  }
  return left_out;
}

std::vector<std::string> faults_of_journal_files(const std::string& folder) {
  std::vector<std::string> faults;
  for (const std::string& path : expand_glob(escape_glob(folder) + "/{,*/}*.journal")) {
    if (path.find('@', path.rfind('/')) != std::string::npos) continue;  // archived
    std::array<const char*, 2> paths{path.c_str(), nullptr};
    sd_journal* opened = nullptr;
    const int error = -sd_journal_open_files(&opened, paths.data(), 0);
    sd_journal_close(opened);
    // These two are what a file gives while it is being created or rotated.
    if (error <= 0 || error == ENODATA || error == ENOENT) continue;
    errno = error;
    const std::string cause = error == EPROTONOSUPPORT ? "its format needs a newer libsystemd" : errno_text();
    faults.push_back(fmt::format("cannot read {}: {}{}", path, cause,
                                 error == EACCES ? "; add lagline's user to the group systemd-journal" : ""));
  }
  return faults;
}

}  // namespace lagline::systemd
