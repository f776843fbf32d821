import { readText, replaceFile } from '../../shared/files.ts';
import { argsForPrompt, unlessGiven, withResumeAndPromptLast, withResumeAs } from '../arguments.ts';
import { writeNoteBlock, writeSkills } from '../common/instructions.ts';
import { JSON_SETTINGS, updateSettings } from '../common/settings-file.ts';
import { subcommandAt } from '../prompt.ts';
import { parseSettings } from '../settings.ts';
import type { AgentInside, AgentPlace } from '../types.ts';
import { argsWithSession } from './conversations.ts';
import { follow, readOutput } from './events.ts';
import { type OpenCodeOptions, opencode } from './index.ts';
import { API_PORT, notify, send, state, whyBlocked } from './server.ts';

export const inside: AgentInside = {
  seed,
  command,
  promptCommand,
  state,
  whyBlocked,
  notify,
  send,
  follow,
  readOutput,
  acpCommand,
};

async function seed(place: AgentPlace): Promise<string[]> {
  const { home, note, skills, seeds } = place;
  place.args = await argsWithSession(place);
  const folder = `${home}/.config/opencode`;
  writeNoteBlock(`${folder}/AGENTS.md`, note);
  writeSkills(`${folder}/skills`, skills);
  const paths = [`${folder}/opencode.json`, `${folder}/opencode.jsonc`];
  const warnings = paths.flatMap((path) => updateSettings(path, JSON_SETTINGS, (own) => own));
  const isBlank = (path: string): boolean =>
    Object.keys(parseSettings(readText(path)) ?? {}).every((key) => key === '$schema');
  if (seeds.config && paths.every(isBlank)) replaceFile(`${folder}/opencode.json`, seeds.config);
  return warnings;
}

function command({ args, options }: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { model, skipPermissions } = options as OpenCodeOptions;
  const flags = [...(skipPermissions ? ['--auto'] : []), ...unlessGiven(args, ['--model', '-m'], model)];
  if (mode === 'headless') {
    const at = subcommandAt(args, opencode, 'headless');
    const rest = at === undefined ? withResumeAndPromptLast(args, resumeFlag) : args.toSpliced(at, 1);
    return ['opencode', 'run', ...flags, ...rest];
  }
  if (subcommandAt(args, opencode, 'plain') !== undefined) return ['opencode', ...args];
  const given = withResumeAs(args, resumeFlag);
  return ['opencode', ...flags, ...unlessGiven(args, ['--port'], API_PORT), ...given];
}

function resumeFlag(id?: string): string[] {
  return [id ? `--session=${id}` : '--continue'];
}

/** `opencode acp` takes no flag for the model. */
function acpCommand({ args, env, options }: AgentPlace): { argv: string[]; env: Record<string, string> } {
  const { model } = options as OpenCodeOptions;
  const settings = JSON.stringify({ ...parseSettings(env.OPENCODE_CONFIG_CONTENT), model });
  return { argv: ['opencode', 'acp', ...args], env: { OPENCODE_CONFIG_CONTENT: settings } };
}

function promptCommand(place: AgentPlace, conversation: string | undefined): string[] {
  const args = argsForPrompt(place, '--format');
  const resume = conversation ? [`--session=${conversation}`] : [];
  return [...command({ ...place, args }, 'headless'), '--format=json', ...resume];
}
