import type { Channel } from '../types.ts';

export const OFFICIAL_MARKETPLACE = 'claude-plugins-official';

/** A channel's plugin, as Claude Code names it. */
export function pluginOf({ name, marketplace = OFFICIAL_MARKETPLACE }: Channel): string {
  return `${name}@${marketplace}`;
}
