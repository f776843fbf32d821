import { gitConfigVariables } from '../shared/git/config-text.ts';
import { SCRATCH_DIR } from '../shared/layout.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

type Setting = [key: string, value: string];

/** The user's settings, and what lets git do its ordinary work with a read-only config. */
export function planGitDefaults({ facts: { protection, sandbox } }: PlanInput): PlanPart {
  if (!protection) return {};
  const { identity, jujutsu, signs, settings, files, warnings } = protection.git;
  const fileSetting = ({ key }: { key: string }): Setting => [key, gitFilePath(key)];
  // The signing key stays on the host.
  const unsigned = (signs ? ['commit.gpgSign', 'tag.gpgSign'] : []).map((key): Setting => [key, 'false']);
  const own: Setting[] = [...files.map(fileSetting), ['user.name', identity.name], ['user.email', identity.email]];
  return {
    // A task's config is its own to write.
    gitConfig:
      sandbox.task !== undefined
        ? [...settings, ...own]
        : [
            // `simple` and `upstream` need a recorded upstream, and the read-only config cannot record one.
            ['push.default', 'current'],
            ...settings.filter(([key, value]) => key !== 'push.default' || !['simple', 'upstream'].includes(value)),
            ...own,
            // Recording an upstream would fail half-way through a switch.
            ['branch.autoSetupMerge', 'false'],
            // `info/refs` is read-only.
            ['repack.updateServerInfo', 'false'],
            // Other worktrees look deleted from here, and their reflogs cannot be locked.
            ['gc.worktreePruneExpire', 'never'],
            ['gc.reflogExpire', 'never'],
            ['gc.reflogExpireUnreachable', 'never'],
          ],
    env: {
      JJ_USER: jujutsu.name,
      JJ_EMAIL: jujutsu.email,
      // Only the environment outranks the repository's own config.
      ...gitConfigVariables([...unsigned, ...files.filter(({ isLocal }) => isLocal).map(fileSetting)]),
    },
    warnings,
  };
}

/** Where the sandbox has the user's file that this key names. */
export function gitFilePath(key: string): string {
  return `${SCRATCH_DIR}/git/${key}`;
}
