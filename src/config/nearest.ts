/** The candidate that `word` most likely meant, if one is close. Case and the kind of separator do not count. */
export function nearest(word: string, candidates: readonly string[], maxEdits = 3): string | undefined {
  const plain = (text: string): string => text.toUpperCase().replace(/[.-]/g, '_');
  const typed = plain(word);
  let best: string | undefined;
  let limit = Math.min(maxEdits, Math.ceil(typed.length / 4));
  for (const candidate of candidates) {
    if (candidate === `SANDY_${typed}`) return candidate;
    if (Math.abs(candidate.length - typed.length) > limit) continue;
    const edits = editDistance(typed, plain(candidate), limit);
    if (edits <= limit) [best, limit] = [candidate, edits - 1];
  }
  return best;
}

/** Gives up once it is past `limit`. */
function editDistance(from: string, to: string, limit: number): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < to.length; j++) {
      next.push(Math.min((row[j] ?? 0) + Number(from[i] !== to[j]), (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
    if (Math.min(...row) > limit) break;
  }
  return row[to.length] ?? 0;
}
