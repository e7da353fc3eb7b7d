#pragma once

#include "loop/frame_loop.h"

// Plays pictures from memory through the frame loop, as cameras would deliver them, and records the timings.
// Warm-up, the choice of wake-up and the benchmark all measure this way. Each call blocks until it is done.
namespace steadyframe {

struct ReplayStep {
  Remedy remedy = Remedy::kGraph;
  WakeMode wake = WakeMode::kOff;
  size_t frames = 0;
};

// One camera, whose next frame comes `gap` after the last one's boxes.
struct GapReplay {
  std::vector<ReplayStep> steps;
  Nanos gap = 0;
  bool busyGap = false;
};

// Several cameras, each on its own steady clock, whether or not the detector keeps up.
struct CameraReplay {
  size_t cameras = 1;
  Nanos period = 0;
  size_t framesEach = 0;
  WakeMode wake = WakeMode::kOff;
};

struct ReplaySample {
  Nanos arrival;
  Nanos total;
  StageTimes stages;
  size_t detections;
};

struct ReplayRecord {
  std::vector<ReplaySample> samples;
  uint64_t dropped = 0;
};

ReplayRecord replay(FrameLoop& loop, const std::vector<Frame>& pictures, const GapReplay& plan);
ReplayRecord replay(FrameLoop& loop, const std::vector<Frame>& pictures, const CameraReplay& plan);

// The floor: the network alone, back to back, from launch to finish on the host's clock.
std::vector<Nanos> timeBareNetwork(FrameLoop& loop, size_t runs);

}  // namespace steadyframe
