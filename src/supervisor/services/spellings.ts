// On a disk that ignores case or normalises Unicode, a mount may cover only the spelling that it was made with.

import { relative } from 'node:path';
import type { Plan } from '../../plan/types.ts';
import { saveBaseline } from '../../protection/watch/baseline.ts';
import { Originals } from '../../protection/watch/originals.ts';
import type { GuardState } from '../../protection/watch/roots.ts';
import { SandyError } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import * as untrusted from '../../untrusted/index.ts';
import { aliasesOf } from '../../workspace/spellings.ts';
import { sayOnce } from '../hints.ts';
import type { Session } from '../session.ts';

const MAX_NAMED = 8;
const BY_CONTENT =
  'On this disk the sandbox can reach protected files by another spelling of their names. So sandy undoes any change to one while the sandbox runs, yours too, and sandy --accept restores it.';

/** Asks the guest which mounts another spelling bypasses, and watches those files' content. No agent has run yet to lie. */
export async function guardSpellings(session: Session, { guards, baseline }: GuardState): Promise<void> {
  const { plan, context } = session;
  const hidden = guards.masked.map(({ path }) => path);
  // A linked worktree's directory changes as its owner works, and what can run in it has guards of its own.
  const fixed = [...guards.readOnly, ...(guards.overlays ?? [])]
    .map(({ path }) => path)
    .filter((path) => !guards.gitFolders.includes(path));
  const leaks = await reachedOtherwise(session, guards.roots, [...new Set([...fixed, ...guards.copied, ...hidden])]);
  if (leaks.length === 0) return;
  if (leaks.includes(plan.home)) {
    throw new SandyError(
      'unsafe_path',
      `On this disk the sandbox could reach ${plan.home} by another spelling of its name.`,
      'Run sandy in a folder that does not hold SANDY_HOME.',
    );
  }
  const named = (paths: string[]): string =>
    printable(
      paths
        .slice(0, MAX_NAMED)
        .map((path) => relative(plan.workspace.path, path))
        .join(', '),
    ) + (paths.length > MAX_NAMED ? ' and more' : '');
  const readable = hidden.filter((path) => untrusted.statAt(path) && leaks.some((it) => isWithin(it, path)));
  if (readable.length > 0) {
    context.log.warn(
      `On this disk the agent can read hidden files by another spelling of their names: ${named(readable)}. Move them out of the workspace, or use a disk that tells case apart.`,
    );
  }
  const writable = leaks.filter((path) => !hidden.includes(path));
  const tops = writable.filter((path) => !writable.some((it) => it !== path && isWithin(it, path)));
  const tooLarge = tops.filter((path) => !Originals.fits(path));
  if (tooLarge.length > 0)
    context.log.warn(
      `The agent can write these by another spelling, and they are too large to guard by content: ${named(tooLarge)}.`,
    );
  baseline.exposed = tops.filter((path) => !tooLarge.includes(path));
  new Originals(plan.runDir, baseline.exposed).copy();
  saveBaseline(plan.runDir, baseline);
  if (baseline.exposed.length > 0) sayOnce(context, plan, [BY_CONTENT]);
}

/** On most disks no path has another spelling, and the sandbox is not asked. */
async function reachedOtherwise({ plan, link }: Session, roots: string[], paths: string[]): Promise<string[]> {
  const known = new Map<string, string[]>();
  const pairs = paths.flatMap((path) => {
    const root = roots.filter((it) => isWithin(it, path)).sort()[0];
    const target = root && targetOf(plan, root);
    if (!root || !target) return [];
    const inside = (it: string): string => target + it.slice(root.length);
    return aliasesOf(root, path, known).map((alias) => ({
      path,
      pair: [inside(path), inside(alias)] as [string, string],
    }));
  });
  if (pairs.length === 0) return [];
  const { same } = await link.order('compareSpellings', { pairs: pairs.map(({ pair }) => pair) });
  return [...new Set(pairs.filter((_, index) => !Array.isArray(same) || same[index] !== true).map(({ path }) => path))];
}

function targetOf({ mounts }: Plan, source: string): string | undefined {
  return mounts.find((mount) => mount.kind === 'bind' && mount.source === source)?.target;
}
