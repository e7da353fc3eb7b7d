#include "base/thread_priority.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <memory>

namespace steadyframe {
namespace {

// All are far below the kernel's interrupt threads, at 50. Node.js's own need only be ahead of ordinary programs.
constexpr int kHelperPriority = 1;
// The detector runs longest and may spin, so it is below the other threads on a frame's way.
constexpr int kDetectorPriority = 10;
constexpr int kCapturePriority = 11;
constexpr int kPublishingPriority = 12;
constexpr int kGovernorPriority = 13;
constexpr int kHighNice = -10;
// From Linux 6.12 on, a thread with a shorter slice than the running one takes its core as soon as it wakes.
constexpr Nanos kTimeSlice = 100 * kMicrosecond;

constexpr Nanos kCheckInterval = 200 * kMillisecond;
// The kernel stops a real-time thread that has used 95% of a second for the rest of it.
constexpr double kMaxThreadShare = 0.94;
// Publishing needs far less. More means that something else, such as a flood of requests, keeps the threads busy.
constexpr double kMaxPublishingShare = 0.5;
constexpr double kMaxShareOfCores = 0.75;
// A demoted thread gets less time than it needs, so only a trial shows whether the overload has ended.
constexpr Nanos kMinDemotion = 2 * kSecond;
constexpr Nanos kMaxDemotion = 60 * kSecond;

pid_t callingThread() {
  return static_cast<pid_t>(syscall(SYS_gettid));
}

std::set<pid_t> listThreads() {
  std::set<pid_t> threads;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/task"), closedir);
  while (const dirent* const entry = folder ? readdir(folder.get()) : nullptr) {
    if (const pid_t thread = atoi(entry->d_name)) threads.insert(thread);
  }
  return threads;
}

std::string nameOf(pid_t thread) {
  std::string name;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/comm"), name);
  return name;
}

// The clock that pthread_getcpuclockid returns, for a thread that is known only by its id.
Nanos cpuTimeOf(pid_t thread) {
  timespec time{};
  clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6), &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

// Returns the limit, which is raised as far as this process may.
template <class Resource>
rlim_t raiseLimit(Resource resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(resource, &limit);
  return limit.rlim_max;
}

bool setPolicy(pid_t thread, int policy, int priority) {
  sched_param parameters{};
  parameters.sched_priority = priority;
  return sched_setscheduler(thread, policy, &parameters) == 0;
}

// glibc has no wrapper for sched_setattr before 2.41.
void setFairPolicy(pid_t thread, int nice, bool resetsOnFork) {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attributes{sizeof attributes, SCHED_OTHER, resetsOnFork, nice, 0, kTimeSlice, 0, 0};
  syscall(SYS_sched_setattr, thread, &attributes, 0);
}

int allowedCores() {
  cpu_set_t cores;
  return sched_getaffinity(getpid(), sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

PriorityGovernor::PriorityGovernor(Priority wanted, Scope scope)
    : scope_(scope), caller_(callingThread()), normalNice_(getpriority(PRIO_PROCESS, caller_)), highNice_(normalNice_) {
  if (wanted == Priority::kNormal) return;
  earlier_ = listThreads();
  status_.withinLimit = raiseLimit(RLIMIT_RTPRIO) >= kGovernorPriority || geteuid() == 0;
  raiseLimit(RLIMIT_NICE);
  for (int nice = kHighNice; nice < highNice_; ++nice) {
    if (setpriority(PRIO_PROCESS, caller_, nice) == 0) highNice_ = nice;
  }
  if (highNice_ < normalNice_) status_.priority = Priority::kHigh;
  // The governor's thread inherits this priority, so that it is never below those that it governs.
  if (wanted == Priority::kRealTime && setPolicy(caller_, SCHED_FIFO, kGovernorPriority)) status_.priority = wanted;
  if (status_.priority == Priority::kNormal) return;
  const std::lock_guard lock(mutex_);
  thread_ = std::thread([this] { run(); });
  apply(caller_, status_.priority);
}

PriorityGovernor::~PriorityGovernor() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  stopped_.notify();
  thread_.join();
}

PriorityStatus PriorityGovernor::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void PriorityGovernor::run() {
  pthread_setname_np(pthread_self(), "priority");
  const Priority best = status().priority;
  for (Notifier::Epoch epoch = stopped_.epoch(); !stopping_; epoch = stopped_.epoch()) {
    const Priority priority = update(usesTooMuch(), best);
    if (scope_ == Scope::kLaterThreads) setSessionNice(priority == Priority::kHigh ? highNice_ : 0);
    for (auto& [id, thread] : threads_) {
      // A thread that has only just started has its creator's priority, and may not have set its name or policy yet.
      if (thread.priority == priority || thread.cpuTimes.size() < 2) continue;
      apply(id, priority);
      thread.priority = priority;
    }
    stopped_.sleep(epoch, monotonicNow() + kCheckInterval);
  }
}

// Called on the governor's thread.
bool PriorityGovernor::governs(pid_t thread) const {
  if (thread == callingThread() || sched_getscheduler(thread) == SCHED_BATCH) return false;
  return scope_ == (earlier_.count(thread) ? Scope::kEarlierThreads : Scope::kLaterThreads);
}

// Also brings the list of threads up to date.
bool PriorityGovernor::usesTooMuch() {
  // The list is empty if no file can be opened.
  std::set<pid_t> governed{caller_};
  for (const pid_t id : listThreads()) {
    if (governs(id)) governed.insert(id);
  }
  for (auto known = threads_.begin(); known != threads_.end();) {
    known = governed.count(known->first) ? std::next(known) : threads_.erase(known);
  }
  const auto span = [](const CpuTimes& times) { return times.back(0) - times.back(times.size() - 1); };
  checkTimes_.add(monotonicNow());
  const double elapsed = std::max(span(checkTimes_), kSecond);
  double total = 0, busiest = 0;
  for (const pid_t id : governed) {
    CpuTimes& times = threads_[id].cpuTimes;
    times.add(cpuTimeOf(id));
    const double share = std::max<Nanos>(0, span(times)) / elapsed;
    total += share;
    busiest = std::max(busiest, share);
  }
  if (scope_ == Scope::kEarlierThreads) return total > kMaxPublishingShare;
  return busiest > kMaxThreadShare || total > kMaxShareOfCores * allowedCores();
}

Priority PriorityGovernor::update(bool starving, Priority best) {
  const Nanos now = monotonicNow();
  const std::lock_guard lock(mutex_);
  if (starving && !status_.demoted) {
    const bool recurs = now < demotedUntil_ + kMaxDemotion;
    demotionLength_ = recurs ? std::clamp(2 * demotionLength_, kMinDemotion, kMaxDemotion) : kMinDemotion;
    demotedUntil_ = now + demotionLength_;
    ++status_.demotions;
  }
  status_.demoted = starving || now < demotedUntil_;
  // Even at high priority, a busy thread takes nine tenths of a core that it shares.
  return status_.priority = status_.demoted ? Priority::kNormal : best;
}

// Where the kernel shares the CPU between sessions, a thread's nice value counts only within its own. As a service, the
// daemon leads a session of its own. The kernel takes ten changes a second, so one that fails is tried again.
void PriorityGovernor::setSessionNice(int nice) {
  if (nice == sessionNice_ || getsid(0) != getppid()) return;
  if (std::ofstream("/proc/self/autogroup") << nice << std::flush) sessionNice_ = nice;
}

void PriorityGovernor::apply(pid_t thread, Priority priority) const {
  const int flags = scope_ == Scope::kEarlierThreads ? SCHED_RESET_ON_FORK : 0;
  if (priority == Priority::kRealTime) {
    setPolicy(thread, SCHED_FIFO | flags, realTimePriorityOf(thread));
  } else {
    setFairPolicy(thread, priority == Priority::kHigh ? highNice_ : normalNice_, flags != 0);
  }
}

// ONNX Runtime's threads keep the name of the thread that started them. So does its worker, before Node.js 22.
int PriorityGovernor::realTimePriorityOf(pid_t thread) const {
  if (scope_ == Scope::kEarlierThreads) return thread == caller_ ? kPublishingPriority : kHelperPriority;
  // It passes results on, which must not wait for a network.
  if (thread == caller_) return kCapturePriority;
  const std::string name = nameOf(thread);
  return name == nameOf(caller_) || name.rfind("frame-", 0) == 0 ? kDetectorPriority : kCapturePriority;
}

}  // namespace steadyframe
