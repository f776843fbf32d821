import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { ifExists } from '../../shared/errors.ts';
import { hasFlag, splitPrompt, withPromptLast } from '../arguments.ts';
import type { AgentInside, AgentPlace } from '../types.ts';
import { notify, state, transcriptsDir } from './inbox.ts';
import type { ClaudeOptions } from './index.ts';
import { refreshMarketplaces } from './plugins.ts';
import { seed } from './seed.ts';

export const inside: AgentInside = { seed, chores: refreshMarketplaces, command, state, notify };

function command(place: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { flags, resume, remote } = place.options as unknown as ClaudeOptions;
  if (remote) return ['claude', 'remote-control', '--name', `sandy: ${basename(place.workspace)}`, ...place.args];
  if (mode === 'headless') return ['claude', ...flags, '--print', ...withPromptLast(splitPrompt(place.args))];
  const chosen = hasFlag(place.args, '--continue', '-c', '--resume', '-r', '--session-id', '--from-pr');
  const continues = resume && !chosen && hasConversation(place);
  return ['claude', ...flags, ...(continues ? ['--continue'] : []), ...place.args];
}

/** `--continue` exits at once when there is nothing to continue. */
function hasConversation(place: AgentPlace): boolean {
  return ifExists(() => readdirSync(transcriptsDir(place)))?.some((name) => name.endsWith('.jsonl')) ?? false;
}
