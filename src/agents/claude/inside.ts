import { closeSync, openSync, readdirSync, readSync } from 'node:fs';
import { basename } from 'node:path';
import { ifExists } from '../../shared/errors.ts';
import { AGENTS_DIR } from '../../shared/layout.ts';
import { argsForPrompt, hasFlag, splitPrompt, withPromptLast } from '../arguments.ts';
import type { AgentInside, AgentPlace } from '../types.ts';
import { notify, state, transcriptsDir } from './inbox.ts';
import type { ClaudeOptions } from './index.ts';
import { send } from './input-box.ts';
import { refreshMarketplaces } from './plugins.ts';
import { seed } from './seed.ts';
import { withoutOwnSandbox } from './settings.ts';
import { keepStateFile, saveStateFile } from './state-file.ts';
import { follow } from './transcript.ts';

/** Room for a long piped prompt, which comes before the record that says how Claude was started. */
const HEAD_BYTES = 4 << 20;

export const inside: AgentInside = {
  prepare: keepStateFile,
  finish: saveStateFile,
  seed,
  backgroundSetup: refreshMarketplaces,
  command,
  promptCommand,
  state,
  notify,
  send,
  follow,
  acpCommand: ({ args }) => ({
    argv: [`${AGENTS_DIR}/claude-acp/bin/claude-agent-acp`, ...args],
    env: { CLAUDE_CODE_EXECUTABLE: `${AGENTS_DIR}/claude/bin/claude` },
  }),
};

function command(place: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { resume, remote } = place.options as ClaudeOptions;
  const flags = flagsOf(place);
  if (remote) return ['claude', 'remote-control', '--name', `sandy: ${basename(place.workspace)}`, ...place.args];
  if (mode === 'headless') return ['claude', ...flags, '--print', ...withPromptLast(splitPrompt(place.args))];
  const chosen = hasFlag(place.args, '--continue', '-c', '--resume', '-r', '--session-id', '--from-pr');
  const continues = resume && !chosen && hasConversation(place);
  return ['claude', ...flags, ...(continues ? ['--continue'] : []), ...place.args];
}

function promptCommand(place: AgentPlace, conversation: string | undefined): string[] {
  // A chat channel has one reader, the agent in the pane.
  const flags = flagsOf(place).filter((flag) => !hasFlag([flag], '--channels'));
  const resume = conversation ? [`--resume=${conversation}`] : [];
  return ['claude', ...flags, ...argsForPrompt(place, '--output-format'), '--print', '--output-format=json', ...resume];
}

function flagsOf(place: AgentPlace): string[] {
  return [...withoutOwnSandbox(place), ...(place.options as ClaudeOptions).flags];
}

/** `--continue` exits at once when there is nothing to continue, and it passes over headless conversations. */
function hasConversation(place: AgentPlace): boolean {
  const folder = transcriptsDir(place);
  const isInteractive = (name: string): boolean => !headOf(`${folder}/${name}`).includes('"entrypoint":"sdk');
  const entries = ifExists(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.some((entry) => entry.isFile() && entry.name.endsWith('.jsonl') && isInteractive(entry.name));
}

function headOf(path: string): Buffer {
  const [descriptor, head] = [openSync(path, 'r'), Buffer.alloc(HEAD_BYTES)];
  try {
    return head.subarray(0, readSync(descriptor, head));
  } finally {
    closeSync(descriptor);
  }
}
