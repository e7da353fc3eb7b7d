/** Votes decay, so that a wrong class given to a distant object is replaced once the object is seen well. */
const TIME_CONSTANT_S = 10;
const MIN_VOTES = 0.001;

/** Decides a track's class. Each detection votes with its score. */
export class ClassVote {
  private leaderVotes = 0;
  private readonly otherVotes = new Map<string, number>();

  constructor(public label: string) {}

  add(label: string, score: number, elapsedS: number): void {
    const decay = Math.exp(-elapsedS / TIME_CONSTANT_S);
    this.leaderVotes *= decay;
    if (this.otherVotes.size > 0) this.decayOthers(decay);
    if (label === this.label) {
      this.leaderVotes += score;
      return;
    }
    const votes = (this.otherVotes.get(label) ?? 0) + score;
    if (votes <= this.leaderVotes) {
      this.otherVotes.set(label, votes);
      return;
    }
    this.otherVotes.set(this.label, this.leaderVotes).delete(label);
    this.label = label;
    this.leaderVotes = votes;
  }

  private decayOthers(decay: number): void {
    for (const [label, votes] of this.otherVotes) {
      if (votes * decay < MIN_VOTES) this.otherVotes.delete(label);
      else this.otherVotes.set(label, votes * decay);
    }
  }
}
