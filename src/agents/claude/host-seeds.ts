import { asObject, type JsonObject } from '../../shared/json.ts';
import { readHostSettings } from '../settings.ts';
import type { AgentInput } from '../types.ts';

/** These would carry a key past the broker, or send the agent somewhere else with it. */
const SIGN_IN_VARIABLES = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_AUTH_TOKEN',
  'ANTHROPIC_BASE_URL',
  'CLAUDE_CODE_OAUTH_TOKEN',
];

/** The host's own Claude settings, less its keys and what it knows of other projects. */
export function hostSeeds({ files }: AgentInput): { seeds: Record<string, string>; warnings: string[] } {
  const warnings: string[] = [];
  const read = (text: string | undefined, path: string): JsonObject => {
    const { settings = {}, warning } = readHostSettings(text, path);
    if (warning) warnings.push(warning);
    return settings;
  };
  const settings = read(files.settings, '~/.claude/settings.json');
  if (settings.env) settings.env = without(asObject(settings.env), SIGN_IN_VARIABLES);
  const state = without(read(files.state, '~/.claude.json'), [
    'projects',
    'githubRepoPaths',
    'primaryApiKey',
    'customApiKeyResponses',
  ]);
  return { seeds: { settings: JSON.stringify(settings), state: JSON.stringify(state) }, warnings };
}

function without(object: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}
