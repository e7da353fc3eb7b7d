/** A box that scores above this but is not published may still continue a track. */
export const LEAST_WEAK_SCORE = 0.1;
