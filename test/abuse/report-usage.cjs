// Preloaded by capped.js, which reads descriptor 3.
const { writeSync } = require('node:fs');

process.on('exit', () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  writeSync(3, JSON.stringify({ peakMb: Math.round(maxRSS / 1024), cpuS: (userCPUTime + systemCPUTime) / 1e6 }));
});
