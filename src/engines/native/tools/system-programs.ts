import { join } from 'node:path';
import { sha256 } from '../../../shared/hash.ts';
import { isWithin } from '../../../shared/paths.ts';
import * as untrusted from '../../../untrusted/index.ts';
import { isSystem } from '../system-folders.ts';
import { entriesIn, peek } from './host-files.ts';
import type { SurveyCache } from './survey-cache.ts';

/** The programs of a system folder that need something outside the system, as `/usr/bin/google-chrome` needs `/opt`. */
export function programsNeedingOutsideFiles(folder: string, userHome: string, cached: SurveyCache): string[] {
  const staysInside = (path: string): boolean => {
    const { path: end, links } = untrusted.follow('/', path);
    return [end, ...links.map((link) => link.path)].every((hop) => isSystem(hop) || isWithin('/etc/alternatives', hop));
  };
  // A distribution's own scripts name only its own programs, and there are too many to read.
  const readsScripts = isWithin('/usr/local', folder);
  return cached(`programs-${sha256(folder).slice(0, 16)}`, (dependOn) => {
    dependOn(folder);
    dependOn('/etc/alternatives');
    return entriesIn(folder).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) return staysInside(path) ? [] : [path];
      if (!readsScripts) return [];
      dependOn(path);
      return programsNamedIn(peek(path).text, userHome).every(staysInside) ? [] : [path];
    });
  });
}

const SHEBANG = /^#![ \t]*(\/\S+)/;
/** What a wrapper hands over to, also in the `'''exec'` form with which pip and uv get round a long shebang. */
const EXEC = /^[ \t]*(?:'''exec'|exec)[ \t]+(?:"([^"\n]+)"|'([^'\n]+)'|(\S+))/gm;
const SHELL = /^#!.*\b(ba|da|z|k)?sh\b/;

/** The programs that a script names by their full paths: its interpreter, and what it `exec`s. */
export function programsNamedIn(script: string, userHome: string): string[] {
  const handedTo = SHELL.test(script)
    ? [...script.matchAll(EXEC)].map((found) => found[1] ?? found[2] ?? found[3])
    : [];
  return [SHEBANG.exec(script)?.[1], ...handedTo]
    .map((path = '') => path.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => userHome))
    .filter((path) => path.startsWith('/') && !path.includes('$'));
}
