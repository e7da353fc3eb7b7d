/** Votes fade, so that a wrong class from far away gives way when the object is seen well. */
const MEMORY_S = 10;
const LEAST_VOTES = 0.001;

/** Settles a track's class. Each box votes with its score. */
export class ClassVote {
  private leaderVotes = 0;
  private readonly rivals = new Map<string, number>();

  constructor(public label: string) {}

  add(label: string, score: number, afterS: number): void {
    const fade = Math.exp(-afterS / MEMORY_S);
    this.leaderVotes *= fade;
    if (this.rivals.size > 0) this.fadeRivals(fade);
    if (label === this.label) {
      this.leaderVotes += score;
      return;
    }
    const votes = (this.rivals.get(label) ?? 0) + score;
    if (votes <= this.leaderVotes) {
      this.rivals.set(label, votes);
      return;
    }
    this.rivals.set(this.label, this.leaderVotes).delete(label);
    this.label = label;
    this.leaderVotes = votes;
  }

  private fadeRivals(fade: number): void {
    for (const [rival, votes] of this.rivals) {
      if (votes * fade < LEAST_VOTES) this.rivals.delete(rival);
      else this.rivals.set(rival, votes * fade);
    }
  }
}
