#include "pipeline/os/process.h"

#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

Descriptor open_to_write(const std::string& path, int how) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | how, 0644));
  if (!file) fail_with_errno("write", path);
  return file;
}

gid_t group_id(const std::string& name) {
  if (const group* entry = ::getgrnam(name.c_str())) return entry->gr_gid;
  if (const std::optional<int64_t> number = parse_integer(name)) return static_cast<gid_t>(*number);
  fail("there is no group {}", printable(name));
}

}  // namespace

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  // A limit on file size is then a failed write like any other: reported, and tried again.
  std::signal(SIGXFSZ, SIG_IGN);
  // Tailing holds a descriptor for each file, and the usual soft limit is only 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Batches come and go all the time. By default their pages would go back to the kernel and fault in again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Each thread's own heap would keep that much, and memory would grow with the cores whatever memory_limit says.
  mallopt(M_ARENA_MAX, 1);
}

void switch_user(const std::string& user, const std::string& group) {
  if (user.empty()) {
    if (!group.empty() && ::setgid(group_id(group)) != 0) fail_with_errno("change to group", group);
    return;
  }
  const std::optional<int64_t> number = parse_integer(user);
  const passwd* account = number ? ::getpwuid(static_cast<uid_t>(*number)) : ::getpwnam(user.c_str());
  if (account == nullptr) fail("there is no user {}", printable(user));
  const gid_t gid = group.empty() ? account->pw_gid : group_id(group);
  if (account->pw_uid == ::geteuid() && gid == ::getegid()) return;
  if (::initgroups(account->pw_name, gid) != 0 || ::setgid(gid) != 0 || ::setuid(account->pw_uid) != 0) {
    fail_with_errno("change to user", user);
  }
  // The default root_dir lies under it.
  ::setenv("HOME", account->pw_dir, 1);
}

Daemonizer::Daemonizer(std::string pid_file) : pid_file_(std::move(pid_file)) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("start", "in the background");
  const Descriptor from_child(ends[0]);
  to_parent_ = Descriptor(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) fail_with_errno("start", "in the background");
  if (child > 0) {
    to_parent_ = Descriptor();
    char ready = 0;
    ::_exit(::read(from_child.get(), &ready, 1) == 1 ? 0 : 1);
  }
  ::setsid();
}

Daemonizer::~Daemonizer() {
  if (!to_parent_) ::unlink(pid_file_.c_str());
}

void Daemonizer::report_ready(const std::string& log_path) {
  if (!to_parent_) return;
  write_all(open_to_write(pid_file_, O_TRUNC).get(), fmt::format("{}\n", ::getpid()), pid_file_);
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  ::dup2(nothing.get(), STDIN_FILENO);
  redirect_output(log_path);
  write_all(std::exchange(to_parent_, Descriptor()).get(), "!", "the starting process");
}

void Daemonizer::redirect_output(const std::string& log_path) {
  const Descriptor file = open_to_write(log_path.empty() ? "/dev/null" : log_path, O_APPEND);
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(file.get(), standard);
}

}  // namespace lagline
