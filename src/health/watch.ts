import type { Log } from '../common/log/log.js';
import type { BoardReading } from '../common/types/board.js';
import type { FindingCandidate } from '../common/types/findings.js';
import { ThermalGuard } from '../control/thermal-guard.js';
import type { RateLimits } from '../vision/protocol.js';
import { ActiveFindings, type FindingChange } from './active-findings.js';
import { blindCameras, failedZeroCopy, lostCameras } from './causes/camera.js';
import { cappedCameras } from './causes/detections-capped.js';
import { Diagnosis, type DiagnosisOptions, type Observation, runsOnGpu } from './diagnosis.js';

export interface WatchOptions extends Omit<DiagnosisOptions, 'stands'> {
  log: Log;
  /** What other parts of the daemon know to be wrong with themselves. */
  troubles(reading: BoardReading | null): FindingCandidate[];
  restrain(restraint: RateLimits): void;
  onChange(change: FindingChange): void;
}

/** Joins the diagnosis, the findings that stand and the thermal guard. */
export class Watch {
  readonly findings = new ActiveFindings();
  readonly diagnosis: Diagnosis;
  readonly guard: ThermalGuard;
  private reading: BoardReading | null = null;
  private diagnosed: FindingCandidate[] = [];

  constructor(private readonly options: WatchOptions) {
    const { settings, cameras, log, restrain } = options;
    this.diagnosis = new Diagnosis({ ...options, stands: (cause) => this.findings.has(cause) });
    this.guard = new ThermalGuard({ enabled: settings.latency.thermal_guard, cameras, log, apply: restrain });
  }

  reconfigure(settings: WatchOptions['settings']): void {
    this.diagnosis.settings = settings;
    this.guard.setEnabled(settings.latency.thermal_guard);
  }

  /** Says whether there is news. */
  observe(observation: Omit<Observation, 'guarded'>): boolean {
    const { reading, vision } = observation;
    this.reading = reading;
    this.diagnosed = this.diagnosis.judge({ ...observation, guarded: this.guard.active });
    const stepped = this.guard.update(reading, { onGpu: runsOnGpu(vision), wakes: vision?.wake.mode !== 'off' });
    return this.review(reading.atMs) || stepped;
  }

  /** Takes in what needs no new reading, such as a lost camera. Says whether a finding was raised or cleared. */
  review(nowMs: number): boolean {
    const { cameras, troubles, log, onChange } = this.options;
    const isOfRemoved = ({ camera }: FindingCandidate): boolean => camera !== null && !cameras.has(camera);
    const isOfPaused = ({ camera }: FindingCandidate): boolean =>
      camera !== null && cameras.get(camera)?.state === 'paused';
    this.findings.hasten(
      (suspicion) => isOfRemoved(suspicion) || isOfPaused(suspicion) || suspicion.cause === 'config_refused',
    );
    const diagnosed = this.diagnosed.filter((suspicion) => !isOfRemoved(suspicion));
    const suspicions = [
      ...diagnosed,
      ...lostCameras(cameras, nowMs),
      ...cappedCameras(cameras, nowMs),
      ...failedZeroCopy(cameras),
      ...blindCameras(cameras, nowMs),
      ...troubles(this.reading),
    ];
    const changes = this.findings.update(suspicions, nowMs);
    for (const change of changes) {
      const { cause, evidence, remedy } = change.finding;
      onChange(change);
      // Cameras and the store log their own news.
      if (cause === 'camera_lost' || cause === 'storage') continue;
      if (change.type === 'finding_raised') log.warn(`${cause}: ${evidence} ${remedy}`);
      else log.info(`${cause} has cleared`);
    }
    return changes.length > 0;
  }
}
