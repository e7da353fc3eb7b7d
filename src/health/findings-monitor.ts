import type { Log } from '../common/log/log.js';
import type { BoardReading } from '../common/types/board.js';
import type { FindingCandidate } from '../common/types/findings.js';
import { ActiveFindings, type FindingChange } from './active-findings.js';
import { Diagnosis, type DiagnosisOptions, type Observation } from './diagnosis.js';
import { blindCameras, failedZeroCopy, lostCameras } from './rules/camera.js';
import { cappedCameras } from './rules/detections-capped.js';

export interface FindingsMonitorOptions extends Omit<DiagnosisOptions, 'stands'> {
  log: Log;
  /** What other parts of the daemon know to be wrong with themselves. */
  troubles(reading: BoardReading | null): FindingCandidate[];
  onChange(change: FindingChange): void;
}

/** Gathers the candidates from the diagnosis and from other parts, and raises and clears their findings. */
export class FindingsMonitor {
  readonly findings = new ActiveFindings();
  readonly diagnosis: Diagnosis;
  private reading: BoardReading | null = null;
  private diagnosed: FindingCandidate[] = [];

  constructor(private readonly options: FindingsMonitorOptions) {
    this.diagnosis = new Diagnosis({ ...options, stands: (cause) => this.findings.has(cause) });
  }

  reconfigure(settings: FindingsMonitorOptions['settings']): void {
    this.diagnosis.settings = settings;
  }

  /** Returns whether a finding was raised or cleared. */
  observe(observation: Observation): boolean {
    this.reading = observation.reading;
    this.diagnosed = this.diagnosis.judge(observation);
    return this.review(observation.reading.atMs);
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
