// What the agent wrote in an overlay is only in the sandbox's directory: no checkpoint has it.

import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import type { Context } from '../../host/context.ts';
import { pendingChanges, savedPlaces } from '../../protection/pending.ts';
import { printable, shellWord } from '../../shared/text.ts';
import { BESIDE_OVERLAY, sandboxDir } from '../../store/layout.ts';
import * as untrusted from '../../untrusted/index.ts';

const MAX_LISTED = 30;

/** Names the work in the overlays of a stopped sandbox, before they are deleted. */
export function warnOfOverlayWork({ env, home, log }: Context, name: string, workspace: string): void {
  const { overlays } = savedPlaces(sandboxDir(home, name), workspace);
  const files = pendingChanges(env, { workTrees: [], overlays }, 'stopped', ({ message }) => log.warn(message))
    .filter(({ wanted }) => wanted)
    .map(({ path }) => `\n  ${printable(relative(workspace, path))}`);
  if (files.length > 0) {
    const more = files.length > MAX_LISTED ? `\n  and ${files.length - MAX_LISTED} more` : '';
    log.warn(
      `${name} holds changes that you have not accepted, and they would be lost:${files.slice(0, MAX_LISTED).join('')}${more}\n` +
        howToKeep(workspace),
    );
  }
  for (const conflicts of overlays.map(({ store }) => BESIDE_OVERLAY.conflicts(store))) {
    if (untrusted.statAt(conflicts))
      log.warn(
        `The agent's versions of files that you changed too would be lost. To keep them, copy ${conflicts} first.`,
      );
  }
}

export function howToKeep(workspace: string): string {
  const first = existsSync(workspace) ? 'first run in' : 'first make the directory again, and run in';
  return `To keep them, ${first} ${shellWord(workspace)}: sandy --accept`;
}
