#include "loop/wake_planner.h"

namespace steadyframe {
namespace {

// A device that worked this shortly before the wake-up would start is still awake.
constexpr Nanos kStillAwake = kMillisecond;
// Several cores are kept running only for a frame whose moment is known this well.
constexpr Nanos kWidestStandBy = kMillisecond;
constexpr Nanos kThreadStart = 200 * kMicrosecond;

}  // namespace

Rest WakePlanner::plan(Nanos now, WakeMode mode, const Outlook& outlook) const {
  if (mode == WakeMode::kOff || outlook.overloaded || !outlook.next) return {Rest::kSleep};
  const Expected& next = *outlook.next;

  if (mode == WakeMode::kWhole && !outlook.surprisePossible) {
    if (const auto rest = planWake(now, WakeMode::kWhole, next)) return *rest;
  }
  if (const auto rest = planWake(now, WakeMode::kTiny, next)) return *rest;

  const Nanos allowance = std::min(next.due - lastArrival_, kSecond) / kTimePerSpinTime;
  const Nanos spinFrom = std::max(next.earliest() - kLead, next.due - allowance);
  const Nanos spinUntil = std::min(next.latest(), next.due + allowance);
  if (now < spinFrom) return {Rest::kSleep, spinFrom};
  if (now >= spinUntil) return {Rest::kSleep, next.latest()};
  const Nanos standByFrom = next.margin <= kWidestStandBy ? next.earliest() - kThreadStart : kNever;
  return now < standByFrom ? Rest{Rest::kSpin, std::min(standByFrom, spinUntil)} : Rest{Rest::kStandBy, spinUntil};
}

std::optional<Rest> WakePlanner::planWake(Nanos now, WakeMode mode, const Expected& next) const {
  const Nanos cost = costOf(mode);
  const Nanos start = next.earliest() - kLead - cost;
  const bool needed = lastActive_ + kStillAwake < start;
  const bool endsInTime = now + cost <= next.earliest();
  const bool affordable = paidUntil_ + cost * kTimePerWakeTime <= next.due;
  if (!needed || !endsInTime || !affordable) return std::nullopt;
  return now < start ? Rest{Rest::kSleep, start} : Rest{Rest::kWake, kNever, mode};
}

Nanos WakePlanner::costOf(WakeMode mode) const {
  return mode == WakeMode::kWhole ? serviceTimes_.quantile(0.75) : tinyCosts_.median();
}

void WakePlanner::frameDone(Nanos arrival, Nanos service, Nanos end) {
  serviceTimes_.add(service);
  // A cost that is too high to pay is never measured again, so it has to fade.
  if (tinyCosts_.median() * kTimePerWakeTime > arrival - lastArrival_) tinyCosts_.add(tinyCosts_.median() / 2);
  lastArrival_ = std::max(lastArrival_, arrival);
  lastActive_ = end;
  paidUntil_ = std::max(paidUntil_, arrival);
}

void WakePlanner::wakeDone(WakeMode mode, Nanos start, Nanos end, const Expected& forFrame) {
  if (mode == WakeMode::kTiny) tinyCosts_.add(end - start);
  lastActive_ = end;
  paidUntil_ = std::max(paidUntil_ + (end - start) * kTimePerWakeTime, forFrame.due);
}

}  // namespace steadyframe
