import { SandyError } from '../shared/errors.ts';
import { claude } from './claude/index.ts';
import { codex } from './codex/index.ts';
import { gemini } from './gemini/index.ts';
import { grok } from './grok/index.ts';
import { opencode } from './opencode/index.ts';
import type { Agent } from './types.ts';

/** `all` stands for as many of the first as fit on a screen. */
export const AGENTS: Agent[] = [claude, gemini, codex, opencode, grok];

const MAX_AGENTS = 4;

export function agentNamed(name: string): Agent {
  const agent = AGENTS.find((candidate) => candidate.name === name);
  if (agent) return agent;
  throw new SandyError(
    'invalid_setting',
    `There is no agent named "${name}".`,
    `Choose from ${AGENTS.map((known) => known.name).join(', ')}.`,
  );
}

export function agentsWith(feature: string): Agent[] {
  return AGENTS.filter(({ features }) => features.includes(feature));
}

/** The agents that `SANDY_AGENT` names, in its order. */
export function selectAgents(names: string[]): Agent[] {
  if (names.join() === 'all') return AGENTS.slice(0, MAX_AGENTS);
  if (names.join() === 'both') {
    const pair = AGENTS.slice(0, 2).map(({ name }) => name);
    throw new SandyError(
      'invalid_setting',
      '"both" no longer names any agents.',
      `List them with commas: --agent ${pair.join()}`,
    );
  }
  if (names.length === 0 || names.length > MAX_AGENTS || new Set(names).size < names.length) {
    throw new SandyError(
      'invalid_setting',
      `"${names.join(',')}" is not a usable list of agents.`,
      `Name one to ${MAX_AGENTS} agents, each once.`,
    );
  }
  return names.map(agentNamed);
}
