import { readdirSync } from 'node:fs';
import { ifExists } from '../../shared/errors.ts';
import { hasFlag } from '../arguments.ts';
import type { AgentInside, AgentPlace } from '../types.ts';
import { notify, state, transcriptsDir } from './inbox.ts';
import type { ClaudeOptions } from './index.ts';
import { refreshMarketplaces } from './plugins.ts';
import { seed } from './seed.ts';

export const inside: AgentInside = { seed, chores: refreshMarketplaces, command, state, notify };

function command(place: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { flags, resume } = place.options as unknown as ClaudeOptions;
  const chosen = hasFlag(place.args, '--continue', '-c', '--resume', '-r', '--session-id', '--from-pr');
  const continues = mode === 'interactive' && resume && !chosen && hasConversation(place);
  const args = place.args.map((arg) => (arg === '--prompt' ? '--print' : arg));
  return ['claude', ...flags, ...(continues ? ['--continue'] : []), ...args];
}

/** `--continue` exits at once when there is nothing to continue. */
function hasConversation(place: AgentPlace): boolean {
  return ifExists(() => readdirSync(transcriptsDir(place)))?.some((name) => name.endsWith('.jsonl')) ?? false;
}
