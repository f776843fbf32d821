/** One path segment of a glob, as tokens: a literal character, `?`, `*` or a class such as `[a-z]`. */
type NameGlob = string[];

const TOKEN = /\[[!^]?.[^\]]*\]|./gsu;

/**
 * Tests a path against the globs of `SANDY_HIDE`. As in `.gitignore`, a glob with no slash matches a name at any
 * depth, `*`, `?` and classes stay within a name, and `**` spans folders. Brackets also match themselves, since
 * web frameworks put them in names such as `[id]`.
 */
export function hideMatcher(globs: string[]): (relativePath: string) => boolean {
  const patterns = globs.flatMap((glob) => {
    const trimmed = glob.normalize().replace(/(?<!\/)\/+$/, '');
    const given = trimmed.split('/').filter((name) => name !== '' && name !== '.');
    const names = trimmed.includes('/') ? given : ['**', ...given];
    const readings = glob.includes('[') ? [TOKEN, /./gsu] : [TOKEN];
    return readings.map((token) => names.map((name) => (name === '**' ? name : (name.match(token) ?? []))));
  });
  const matchesName = (glob: string | NameGlob, name: string): boolean =>
    matches([...glob], [...name], '*', matchesCharacter);
  return (path) => {
    // macOS may store an accent as a character of its own.
    const names = path.normalize().split('/');
    return patterns.some((pattern) => matches(pattern, names, '**', matchesName));
  };
}

function matchesCharacter(token: string, character: string): boolean {
  if (token.length < 3) return token === '?' || token === character;
  const [, negation, members = ''] = /^\[([!^](?=..))?(.*)\]$/su.exec(token) ?? [];
  const isMember = [...members.matchAll(/(.)(?:-(.))?/gsu)].some(
    ([, first = '', last = first]) => first <= character && character <= last,
  );
  return isMember === (negation === undefined);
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
