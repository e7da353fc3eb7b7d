import { type Box, iou } from './boxes.js';
import { ClassVote } from './class-vote.js';
import { Motion } from './motion-model.js';
import type { Observation } from './observations.js';
import { Spot } from './rest-position.js';

// What a pair of track and box is worth, in the units of `Motion.surpriseAt`. A pair needs a gain above 0.
const GAIN = { base: 9, ofOverlap: 6.3 };
const PARKED_GAIN = { base: 6.3, ofOverlap: 4.9 };
const COST = {
  turn: 1.2,
  missed: 2,
  missedEachS: 0.1,
  /** For a parked object that was missed: to be back on its spot, and to be anywhere else. */
  hidden: 2.8,
  movedWhileHidden: 3.7,
  unconfirmed: 3,
  otherClass: 1.5,
  lowScore: 1.8,
  fallInScore: 5.4,
};
/** Echoes carry a track while it passes behind another, but cost more the longer it has had nothing else. */
const ECHO = { cost: 30, costEachS: 100, mostS: 1.5, ofEvidence: 80 };
/** A box that overlaps the one before by more than this can always follow it, however long the frames take. */
const SURE_IOU = 0.5;
/** The speed is forgotten only when a turn explains a box better by this much. */
const TURN_MARGIN = 3.3;
const PARKED_SPEED_SHARE = 0.24;
const USUAL_SCORE_WEIGHT = 0.3;

/** High scores confirm a track in two frames. Low ones do it by lasting. */
const EVIDENCE = { toConfirm: 1, scorePower: 3.3, eachS: 0.99, mostStepS: 0.25, lostByCrowding: 0.46 };

/** A track is given up once it is missed for longer than both a time and a number of frames. */
const KEEP = { seconds: 1.3, frames: 2 };
const KEEP_UNCONFIRMED = { seconds: 0.1, frames: 1 };
const KEEP_PARKED = { timesItsStay: 2, mostS: 10 };
/** Frames may stop for this long, or for so many of their usual steps, before a moving track is too old to match. */
const STALL = { seconds: 3, steps: 4 };
/** Or a faint false box would hold a track, and its zone, for ever. */
const MOST_WEAK_ONLY_S = 30;

/** All that is known of one object, from its first box on. */
export class Track {
  readonly firstBox: Box;
  /** The box that it took in the last frame in which it took one. */
  last: Observation;
  isConfirmed = false;
  private motion: Motion;
  /** The other possibility: that it has just turned, stopped or started, so that its speed says nothing. */
  private turned: Motion;
  private readonly spot: Spot;
  private readonly vote: ClassVote;
  private evidence: number;
  private usualScore: number;
  private misses = 0;
  private unseenS = 0;
  private unpublishedS = 0;
  private onEchoesS = 0;

  constructor(first: Observation) {
    const { box, score, crowding, detection } = first;
    this.firstBox = box;
    this.last = first;
    this.motion = new Motion(box);
    this.turned = new Motion(box);
    this.spot = new Spot(box);
    this.vote = new ClassVote(detection.label);
    this.vote.add(detection.label, score, 0);
    this.evidence = score ** EVIDENCE.scorePower - EVIDENCE.lostByCrowding * crowding;
    this.usualScore = score;
  }

  get label(): string {
    return this.vote.label;
  }

  get isParked(): boolean {
    return this.spot.isParked;
  }

  get isSeen(): boolean {
    return this.misses === 0;
  }

  get takesWeak(): boolean {
    return this.unpublishedS <= MOST_WEAK_ONLY_S;
  }

  get fromX(): number {
    return this.isSeen ? Math.min(this.motion.fromX, this.turned.fromX) : this.motion.fromX;
  }

  get toX(): number {
    return this.isSeen ? Math.max(this.motion.toX, this.turned.toX) : this.motion.toX;
  }

  get isLost(): boolean {
    return this.misses > (this.isConfirmed ? KEEP : KEEP_UNCONFIRMED).frames && this.unseenS > this.keepS;
  }

  isStaleAfter(seconds: number, usualStepS: number): boolean {
    return seconds > Math.max(this.keepS, STALL.seconds, STALL.steps * usualStepS);
  }

  advance(seconds: number): void {
    this.unseenS += seconds;
    this.unpublishedS += seconds;
    this.onEchoesS += seconds;
    this.motion.predict(seconds);
    if (this.isSeen) this.turned.predict(seconds);
  }

  overlapWith(box: Box): number {
    return iou(this.motion.box, box);
  }

  gainFrom(sighting: Observation): number {
    const { box, score, detection } = sighting;
    const surprise = Math.min(this.motion.surpriseAt(sighting), this.surpriseIfTurned(sighting));
    if (surprise === Number.POSITIVE_INFINITY) return 0;
    let gain = GAIN.base + GAIN.ofOverlap * this.overlapWith(box) - surprise;
    if (!this.isSeen) gain -= this.isParked ? COST.movedWhileHidden : COST.missed + COST.missedEachS * this.unseenS;
    if (this.isParked && this.spot.fit(box) !== 'none') {
      const overlap = iou(this.spot.box, box);
      gain = Math.max(gain, PARKED_GAIN.base + PARKED_GAIN.ofOverlap * overlap ** 2 - (this.isSeen ? 0 : COST.hidden));
    }
    if (!this.isConfirmed) gain -= COST.unconfirmed;
    if (detection.label !== this.label) gain -= COST.otherClass;
    gain -= COST.lowScore * (1 - score) + COST.fallInScore * Math.max(0, this.usualScore - score);
    if (this.isSeen) gain = Math.max(gain, iou(this.last.box, box) - SURE_IOU);
    return gain - sighting.echo * (ECHO.cost + ECHO.costEachS * Math.min(this.onEchoesS, ECHO.mostS));
  }

  /** `mayBePasser`: the box of a parked object may be that of one which is passing it. */
  see(sighting: Observation, mayBePasser: boolean): void {
    const { box, score, detection } = sighting;
    const fit = this.spot.fit(box);
    if (fit === 'whole') this.spot.stay(box, this.unseenS);
    if (this.isParked && (fit === 'part' || mayBePasser)) this.holdOnSpot();
    else {
      this.move(sighting);
      if (fit !== 'whole') this.spot.stray(box, this.unseenS);
    }
    if (sighting.isPublished) this.gatherEvidence(sighting);
    this.vote.add(detection.label, score, this.unseenS);
    this.usualScore += USUAL_SCORE_WEIGHT * (score - this.usualScore);
    this.turned.restart(box);
    if (sighting.echo === 0) this.onEchoesS = 0;
    this.last = sighting;
    this.misses = this.unseenS = 0;
  }

  miss(): void {
    this.misses++;
    if (this.isParked) this.holdOnSpot();
  }

  smoothBox(): Box {
    return this.motion.smooth(this.last.box);
  }

  private get keepS(): number {
    if (!this.isConfirmed) return KEEP_UNCONFIRMED.seconds;
    return this.isParked ? Math.min(KEEP_PARKED.timesItsStay * this.spot.stillS, KEEP_PARKED.mostS) : KEEP.seconds;
  }

  private surpriseIfTurned(sighting: Observation): number {
    return this.isSeen ? this.turned.surpriseAt(sighting) + COST.turn : Number.POSITIVE_INFINITY;
  }

  private move(sighting: Observation): void {
    if (this.surpriseIfTurned(sighting) + TURN_MARGIN < this.motion.surpriseAt(sighting)) {
      [this.motion, this.turned] = [this.turned, this.motion];
    }
    this.motion.correct(sighting);
  }

  /** What covers a parked object must give it no speed, or it would leave with that. */
  private holdOnSpot(): void {
    this.motion.restart(this.spot.box, PARKED_SPEED_SHARE);
  }

  private gatherEvidence({ score, echo }: Observation): void {
    this.unpublishedS = 0;
    if (this.isConfirmed) return;
    const evidence = score ** EVIDENCE.scorePower + EVIDENCE.eachS * Math.min(this.unseenS, EVIDENCE.mostStepS);
    this.evidence += evidence * Math.max(0, 1 - ECHO.ofEvidence * echo);
    this.isConfirmed = this.evidence >= EVIDENCE.toConfirm;
  }
}
