/**
 * Tests a path against the globs of `SANDY_HIDE`. As in `.gitignore`, a glob with no slash matches a name at any
 * depth, `*` and `?` stay within a name, and `**` spans folders.
 */
export function hideMatcher(globs: string[]): (relativePath: string) => boolean {
  const patterns = globs.map((glob) => {
    const trimmed = glob.replace(/(?<!\/)\/+$/, '');
    const names = trimmed.split('/').filter((name) => name !== '' && name !== '.');
    return (trimmed.includes('/') ? names : ['**', ...names]).map((name) => (name === '**' ? name : [...name]));
  });
  const matchesName = (glob: string | string[], name: string): boolean =>
    matches([...glob], [...name], '*', (wanted, given) => wanted === '?' || wanted === given);
  return (path) => patterns.some((pattern) => matches(pattern, path.split('/'), '**', matchesName));
}

/** Not a regular expression: a workspace chooses these globs, and could make one take for ever. */
function matches<P>(pattern: P[], items: string[], star: P, fits: (part: P, item: string) => boolean): boolean {
  let [part, item, lastStar, resume] = [0, 0, -1, 0];
  while (item < items.length) {
    if (pattern[part] === star) [lastStar, resume] = [part++, item];
    else if (part < pattern.length && fits(pattern[part] as P, items[item] as string))
      [part, item] = [part + 1, item + 1];
    else if (lastStar < 0) return false;
    else [part, item] = [lastStar + 1, ++resume];
  }
  return pattern.slice(part).every((rest) => rest === star);
}
