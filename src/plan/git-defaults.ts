import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** What lets git do its ordinary work with a read-only config. The guest's `bin/git` supplies missing upstreams. */
export function planGitDefaults({ facts: { protection } }: PlanInput): PlanPart {
  if (!protection) return {};
  const { identity, signs } = protection.git;
  return {
    gitConfig: [
      ['user.name', identity.name],
      ['user.email', identity.email],
      // Recording an upstream would fail half-way through a switch.
      ['branch.autoSetupMerge', 'false'],
      ['push.default', 'current'],
      // Other worktrees look deleted from here, and their reflogs cannot be locked.
      ['gc.worktreePruneExpire', 'never'],
      ['gc.reflogExpire', 'never'],
      ['gc.reflogExpireUnreachable', 'never'],
    ],
    // The signing key stays on the host. Only the environment outranks the repository's own config.
    env: signs
      ? {
          GIT_CONFIG_COUNT: '2',
          GIT_CONFIG_KEY_0: 'commit.gpgSign',
          GIT_CONFIG_VALUE_0: 'false',
          GIT_CONFIG_KEY_1: 'tag.gpgSign',
          GIT_CONFIG_VALUE_1: 'false',
        }
      : {},
  };
}
