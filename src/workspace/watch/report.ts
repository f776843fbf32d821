import { basename, join } from 'node:path';
import { sha256 } from '../../shared/hash.ts';
import { printable, shellWord, withoutPasswords } from '../../shared/text.ts';
import { entriesAt, statAt, textAt } from '../../untrusted/absolute.ts';
import { follow } from '../../untrusted/index.ts';
import type { Guards, Role } from '../guards.ts';
import { type Baseline, headOf, linesOf } from './baseline.ts';

const MAX_LINES_SHOWN = 200;
const HOLDS_SECRETS = ['.netrc', '.npmrc', '.pypirc', '.yarnrc.yml', '.envrc', '.mcp.json'];

/** What the operator should review after a run. `unmounted` are the paths that lost their protection. */
export function closingReport(
  { absent, readOnly, opened = [] }: Guards,
  baseline: Baseline,
  unmounted: ReadonlySet<string>,
): string[] {
  const appeared = [
    ...absent.filter(({ path, role }) => role === 'report' && hasContent(path)),
    ...opened.flatMap(({ path, names }) =>
      (entriesAt(path) ?? [])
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
    ...readOnly.filter(({ path }) => unmounted.has(path)).map(({ path, role }) => changesTo(path, role, baseline)),
  ];
}

export function hasContent(path: string): boolean {
  const end = follow('/', path);
  return end.kind !== undefined && entriesAt(end.path)?.length !== 0;
}

/** Since launch, not since the replacement: the agent may have been quicker than the watch. */
function changesTo(path: string, role: Role, baseline: Baseline): string {
  const heading = `${printable(path)} lost its protection during this run.`;
  if (textAt(path) === undefined) return `${heading} ${statAt(path) ? 'Review all of it.' : 'It is gone.'}`;
  const before = baseline.mounted[path]?.lines ?? [];
  const now = linesOf(path, role);
  const hashes = new Set(now.map((line) => sha256(line)));
  const added = now.filter((line) => !before.includes(sha256(line)));
  const removed = before.filter((hash) => !hashes.has(hash)).length;
  const masksValues = HOLDS_SECRETS.includes(basename(path));
  const shown = added.slice(0, MAX_LINES_SHOWN).map((whole) => {
    const line = whole.slice(0, 2000);
    const safe = masksValues
      ? line.replace(/((?:token|password|secret|key|auth)\w*["']?[\s:=]+["']?)[\w.+/=-]+/gi, '$1********')
      : line;
    return `\n  + ${printable(withoutPasswords(safe).slice(0, 500))}`;
  });
  return `${heading} Lines new since launch: ${added.length}. Lines gone: ${removed}.${shown.join('')}`;
}

export function headNotice(env: NodeJS.ProcessEnv, workspace: string, baseline: Baseline): string[] {
  const [before, now] = [baseline.head, headOf(env, workspace)];
  if (!before || before === now) return [];
  const moved = now ? `HEAD moved from ${before} to ${now}.` : `HEAD was ${before}, and is now damaged or gone.`;
  return [printable(moved)];
}
