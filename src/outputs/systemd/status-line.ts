import type { CameraState } from '../../common/types/cameras.js';
import type { ConfigHealth, Supervision } from '../../common/types/health.js';
import type { EngineHealth } from '../../common/types/model.js';
import { describeProgress } from '../../engines/progress.js';

export interface Standing {
  supervision: Supervision;
  cameras: CameraState[];
  engine?: EngineHealth | null;
  brokerConnected: boolean;
  config: ConfigHealth;
}

function describeWork({ supervision, cameras, engine, brokerConnected }: Standing): string {
  const building = engine?.progress && `building its engine: ${describeProgress(engine.progress)}`;
  const news = building ?? (engine?.error && `no engine: ${engine.error}`);
  switch (supervision.phase) {
    case 'fetching':
      return building ? `Waiting for the model: ${building}` : 'Fetching the model';
    case 'no_model':
      return `Waiting for the model: ${supervision.reason}`;
    case 'loading':
      return 'Loading the model';
    case 'failing':
      return `Failing: ${supervision.reason}`;
    case 'running': {
      const streaming = cameras.filter((state) => state === 'streaming').length;
      const paused = cameras.filter((state) => state === 'paused').length;
      return (
        `Running ${supervision.model} on ${supervision.backend}; cameras streaming: ${streaming} of ${cameras.length}; ` +
        `${paused > 0 ? `paused: ${paused}; ` : ''}broker ${brokerConnected ? 'connected' : 'away'}${news ? `; ${news}` : ''}`
      );
    }
  }
}

/** The line that `systemctl status` shows. The installer judges a new release by its first word. */
export function statusLine(standing: Standing): string {
  const { refused, needs_restart } = standing.config;
  return [
    describeWork(standing),
    ...(refused === null ? [] : [`not reloaded: ${refused}`]),
    ...(needs_restart.length === 0 ? [] : [`restart to apply ${needs_restart.join(', ')}`]),
  ].join('; ');
}
