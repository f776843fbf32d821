import { basename, join } from 'node:path';
import { sha256 } from '../../shared/hash.ts';
import { printable, shellWord, withoutPasswords } from '../../shared/text.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { GuardRole, Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';
import { headOf, linesOf } from './baseline.ts';

const MAX_LINES_SHOWN = 200;
/** What `git push -u`, LFS and editors write all day. A setting here that could run a program is set aside. */
const ROUTINE = /^(branch\.|lfs\.[^=]*\.(access|locksverify)=)/;
const HOLDS_SECRETS = ['.netrc', '.npmrc', '.pypirc', '.yarnrc.yml', '.envrc', '.mcp.json'];

/** What the operator should review after a run. `replaced` are the paths that were writable for a time. */
export function closingReport(
  { absent, readOnly, opened = [] }: Guards,
  baseline: Baseline,
  replaced: ReadonlySet<string>,
): string[] {
  const appeared = [
    ...absent.filter(({ path, role }) => role === 'report' && hasContent(path)),
    ...opened.flatMap(({ path, names }) =>
      (untrusted.entriesAt(path) ?? [])
        .filter(({ name }) => !names.includes(name))
        .map(({ name }) => ({ path: join(path, name) })),
    ),
  ];
  return [
    ...appeared.map(({ path }) =>
      printable(
        `${path} was created during this run. Review it before a program on the host reads it, or: rm -rf ${shellWord(path)}`,
      ),
    ),
    ...readOnly.filter(({ path }) => replaced.has(path)).flatMap(({ path, role }) => changesTo(path, role, baseline)),
  ];
}

export function hasContent(path: string): boolean {
  if (!untrusted.stampAt(path)) return false;
  const end = untrusted.follow('/', path);
  return end.kind !== undefined && untrusted.entriesAt(end.path)?.length !== 0;
}

/**
 * The lines that changed since the launch, and not just since the host replaced the file: the agent may have written
 * before the watch noticed.
 */
function changesTo(path: string, role: GuardRole, baseline: Baseline): string[] {
  const heading = `${printable(path)} was writable for part of this run.`;
  if (untrusted.textAt(path) === undefined) return untrusted.statAt(path) ? [`${heading} Review all of it.`] : [];
  const before = baseline.mounted[path]?.lines ?? [];
  const now = linesOf(path, role);
  const hashes = new Set(now.map((line) => sha256(line)));
  const known = [...before, ...(baseline.accepted?.[path] ?? [])];
  const added = now.filter((line) => !known.includes(sha256(line)) && !(role === 'config' && ROUTINE.test(line)));
  const removed = role === 'config' ? 0 : before.filter((hash) => !hashes.has(hash)).length;
  if (added.length + removed === 0) return [];
  const masksValues = HOLDS_SECRETS.includes(basename(path));
  const shown = added.slice(0, MAX_LINES_SHOWN).map((whole) => {
    const line = whole.slice(0, 2000);
    const safe = masksValues
      ? line.replace(/((?:token|password|secret|key|auth)\w*["']?[\s:=]+["']?)[\w.+/=-]+/gi, '$1********')
      : line;
    return `\n  + ${printable(withoutPasswords(safe).slice(0, 500))}`;
  });
  return [
    `${heading} Lines new since launch: ${added.length}.${removed ? ` Lines gone: ${removed}.` : ''}${shown.join('')}`,
  ];
}

export function headNotice(env: NodeJS.ProcessEnv, workspace: string, baseline: Baseline): string[] {
  const [before, now] = [baseline.head, headOf(env, workspace)];
  if (!before || before === now) return [];
  const moved = now ? `HEAD moved from ${before} to ${now}.` : `HEAD was ${before}, and is now damaged or gone.`;
  return [printable(moved)];
}
