// The memory that the daemon publishes, while nobody subscribes, a subscriber stalls, and the broker stalls:
//   node bench/soak.js [FRAMES]
import { soak } from '../test/daemon/soak.js';
import { runScript } from './script.js';

function onSample(name, { cameras, memory_mb: { daemon, vision } }) {
  const frames = cameras.scene.frames + cameras.video.frames;
  console.log(`${name}: ${frames} frames, daemon ${daemon} MB, vision process ${vision} MB`);
}

await runScript((t) => soak(t, { frames: Number(process.argv[2] ?? 3600), fps: 30, onSample }));
