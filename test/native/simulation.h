#pragma once

#include <algorithm>

#include "check.h"
#include "loop/wake_planner.h"

// The scheduler and the wake planner on a simulated clock, driven as the frame loop drives them.
namespace steadyframe {

constexpr Nanos periodOf(double fps) {
  return static_cast<Nanos>(kSecond / fps);
}

struct Stream {
  double fps = 30;
  Nanos from = kSecond;
  Nanos length = 20 * kSecond;
  Nanos jitter = 0;
  double lostShare = 0;
};

inline std::vector<Nanos> arrivalsOf(check::Random& random, std::initializer_list<Stream> streams) {
  std::vector<Nanos> arrivals;
  for (const Stream& stream : streams) {
    for (Nanos beat = 0; beat < stream.length; beat += periodOf(stream.fps)) {
      const Nanos arrival = stream.from + beat + static_cast<Nanos>(random.real(-1, 1) * stream.jitter);
      if (random.real(0, 1) >= stream.lostShare) arrivals.push_back(arrival);
    }
  }
  return arrivals;
}

struct SimulatedCamera {
  std::vector<Nanos> arrivals;
  CameraPolicy policy{};
  std::vector<Nanos> triggers{};
};

class Simulation {
 public:
  static constexpr Nanos kTinyCost = 50 * kMicrosecond;
  static constexpr Nanos kDozesAfter = 8 * kMillisecond;

  struct Served {
    CameraId camera;
    Nanos arrival;
    Nanos wait;
    bool foundAwake;
  };

  Simulation(const std::vector<SimulatedCamera>& cameras, Nanos service, WakeMode mode) {
    for (const SimulatedCamera& camera : cameras) {
      const CameraId id = scheduler.addCamera(camera.policy);
      for (const Nanos at : camera.arrivals) news_.push_back({at, id, false});
      for (const Nanos at : camera.triggers) news_.push_back({at, id, true});
    }
    std::sort(news_.begin(), news_.end(), [](const News& a, const News& b) { return a.at > b.at; });
    const Nanos start = now_ = news_.back().at;
    for (size_t steps = 0;; ++steps) {
      CHECK_THAT(steps, <, 1000000u);
      takeNews();
      if (const std::optional<Job> job = scheduler.take()) {
        served.push_back({job->camera, job->arrival, now_ - job->arrival, now_ - lastWork_ < kDozesAfter});
        lastWork_ = now_ += service;
        planner_.frameDone(job->arrival, service, now_);
      } else if (news_.empty()) {
        break;
      } else {
        rest(service, mode);
      }
    }
    length = now_ - start;
  }

  // Of the frames that arrived from this moment on.
  double shareFoundAwake(Nanos from) const {
    double awake = 0, all = 0;
    for (const Served& frame : served) {
      all += frame.arrival >= from;
      awake += frame.arrival >= from && frame.foundAwake;
    }
    return awake / all;
  }

  size_t servedOf(CameraId camera) const {
    return std::count_if(served.begin(), served.end(), [&](const Served& frame) { return frame.camera == camera; });
  }

  Scheduler scheduler;
  std::vector<Served> served;
  std::vector<Nanos> wakeUps;
  size_t framesDelayedByWholeWakeUps = 0;
  Nanos wakeTime = 0;
  Nanos spinTime = 0;
  Nanos standByTime = 0;
  Nanos length = 0;

 private:
  struct News {
    Nanos at;
    CameraId camera;
    bool isTrigger;
  };

  void takeNews() {
    for (; !news_.empty() && news_.back().at <= now_; news_.pop_back()) {
      const News& news = news_.back();
      if (news.isTrigger) {
        scheduler.trigger(news.camera, 0);
      } else {
        scheduler.arrive(news.camera, std::make_shared<FrameView>(), news.at);
      }
    }
  }

  void rest(Nanos service, WakeMode mode) {
    const Outlook outlook = scheduler.outlook(now_);
    const Rest rest = planner_.plan(now_, mode, outlook);
    const Nanos start = now_;
    if (rest.kind == Rest::kWake) {
      lastWork_ = now_ += rest.mode == WakeMode::kWhole ? service : kTinyCost;
      planner_.wakeDone(rest.mode, start, now_, *outlook.next);
      wakeUps.push_back(start);
      wakeTime += now_ - start;
      framesDelayedByWholeWakeUps += rest.mode == WakeMode::kWhole && news_.back().at < now_;
      return;
    }
    // A rest that has already ended would make the real loop run flat out.
    CHECK_THAT(rest.until, >, now_);
    now_ = std::min(rest.until, news_.back().at);
    if (rest.kind != Rest::kSleep) spinTime += now_ - start;
    if (rest.kind == Rest::kStandBy) standByTime += now_ - start;
  }

  std::vector<News> news_;  // The next is last.
  WakePlanner planner_;
  Nanos now_ = 0;
  Nanos lastWork_ = 0;
};

}  // namespace steadyframe
