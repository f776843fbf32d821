import { join } from 'node:path';
import { sha256 } from '../../../shared/hash.ts';
import { isWithin } from '../../../shared/paths.ts';
import { follow } from '../../../untrusted/index.ts';
import { isSystem } from '../system-folders.ts';
import { entriesIn, peek } from './host-files.ts';
import type { Memo } from './memo.ts';
import { programsNamedIn } from './scripts.ts';

/** The programs of a system folder that need something outside the system, as `/usr/bin/google-chrome` needs `/opt`. */
export function programsThatLeave(folder: string, userHome: string, memo: Memo): string[] {
  const staysInside = (path: string): boolean => {
    const { path: end, links } = follow('/', path);
    return [end, ...links.map((link) => link.path)].every((hop) => isSystem(hop) || isWithin('/etc/alternatives', hop));
  };
  // A distribution's own scripts name only its own programs, and there are too many to read.
  const readsScripts = isWithin('/usr/local', folder);
  return memo(`programs-${sha256(folder).slice(0, 16)}`, (watch) => {
    watch(folder);
    watch('/etc/alternatives');
    return entriesIn(folder).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) return staysInside(path) ? [] : [path];
      if (!readsScripts) return [];
      watch(path);
      return programsNamedIn(peek(path).text, userHome).every(staysInside) ? [] : [path];
    });
  });
}
