import { readText, replaceFile } from '../../shared/files.ts';
import { argsForPrompt, splitPrompt, unlessGiven, withPromptLast } from '../arguments.ts';
import { writeNoteBlock, writeSkills } from '../common/instructions.ts';
import { JSON_SETTINGS, updateSettings } from '../common/settings-file.ts';
import { parseSettings } from '../settings.ts';
import type { AgentInside, AgentPlace } from '../types.ts';
import { argsWithSession } from './conversations.ts';
import type { OpenCodeOptions } from './index.ts';
import { API_PORT, notify, state, whyBlocked } from './server.ts';

export const inside: AgentInside = { seed, command, promptCommand, state, whyBlocked, notify };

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
  const { model, skipPermissions, getsNotices } = options as OpenCodeOptions;
  const flags = [...(skipPermissions ? ['--auto'] : []), ...unlessGiven(args, ['--model', '-m'], model)];
  if (mode === 'headless') return ['opencode', 'run', ...flags, ...withPromptLast(splitPrompt(args))];
  return ['opencode', ...flags, ...unlessGiven(args, ['--port'], getsNotices ? API_PORT : undefined), ...args];
}

function promptCommand(place: AgentPlace, conversation: string | undefined): string[] {
  const args = argsForPrompt(place, '--format');
  const resume = conversation ? [`--session=${conversation}`] : [];
  return [...command({ ...place, args }, 'headless'), '--format=json', ...resume];
}
