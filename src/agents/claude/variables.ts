// The variables by which Claude Code signs in, from sandy's settings and from the host's settings.json.
import type { Config } from '../../config/keys.ts';
import { asObject } from '../../shared/json.ts';
import { headerValue, type SignedIn } from '../common/logins.ts';
import { parseSettings, readHostSettings } from '../settings.ts';
import type { AgentInput } from '../types.ts';

/** Inside, these would carry a key past the broker, or send the agent somewhere else with it. */
export const SIGN_IN_VARIABLES: string[] = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_AUTH_TOKEN',
  'ANTHROPIC_BASE_URL',
  'ANTHROPIC_CUSTOM_HEADERS',
  'CLAUDE_CODE_API_KEY_HELPER_TTL_MS',
  'CLAUDE_CODE_OAUTH_TOKEN',
  'CLAUDE_CODE_OAUTH_REFRESH_TOKEN',
  'CLAUDE_CODE_USE_BEDROCK',
  'CLAUDE_CODE_SKIP_BEDROCK_AUTH',
  'ANTHROPIC_BEDROCK_BASE_URL',
  'AWS_BEARER_TOKEN_BEDROCK',
  'CLAUDE_CODE_USE_VERTEX',
  'CLAUDE_CODE_SKIP_VERTEX_AUTH',
  'ANTHROPIC_VERTEX_BASE_URL',
  'CLAUDE_CODE_USE_FOUNDRY',
  'CLAUDE_CODE_SKIP_FOUNDRY_AUTH',
  'ANTHROPIC_FOUNDRY_API_KEY',
  'ANTHROPIC_FOUNDRY_AUTH_TOKEN',
  'ANTHROPIC_FOUNDRY_BASE_URL',
  'ANTHROPIC_FOUNDRY_RESOURCE',
];

/** The keys of settings.json that name a command which fetches a credential on the host. */
export const SIGN_IN_SETTINGS: string[] = ['apiKeyHelper', 'awsAuthRefresh', 'awsCredentialExport', 'gcpAuthRefresh'];

/** They are no secret, and go inside with the other settings. */
const PLACE_VARIABLES = ['AWS_REGION', 'AWS_DEFAULT_REGION', 'CLOUD_ML_REGION', 'ANTHROPIC_VERTEX_PROJECT_ID'];

const NAMES_PLACE = /ANTHROPIC_(\w+_)?BASE_URL|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)/;
const SIGNS_IN = /"(ANTHROPIC_|CLAUDE_CODE_(USE|OAUTH)_|AWS_BEARER_)/;
const CREDENTIAL = /_(KEY|TOKEN|HEADERS)$|^AWS_BEARER_/;

export const ANTHROPIC_URL = 'https://api.anthropic.com';
export const SETTINGS_NAME = '~/.claude/settings.json';

/** What one source sets: variables by name, and `SIGN_IN_SETTINGS` by key. */
export type Variables = Record<string, string | undefined>;

export interface Sources {
  /** The environment and sandy's config files. */
  own: Variables;
  settings: Variables;
  /** The names of all variables that the user puts inside by their own choice. */
  passedIn: string[];
  /** Why no credential may be sent at all: the host's settings name a place that sandy cannot follow. */
  problem?: string;
  warnings: string[];
}

/** Where requests go, and what was set for that place. */
export interface Gateway {
  /** Absent for the provider's own origin. */
  url?: string;
  isFromSettings: boolean;
  headers: Record<string, string>;
  /** The sources whose credentials belong there, best first. */
  sources: Variables[];
}

export function readSources({
  config,
  files,
  agentWritable,
}: Pick<AgentInput, 'config' | 'files' | 'agentWritable'>): Sources {
  const { settings: all } = readHostSettings(files.settings, SETTINGS_NAME);
  const names = [...SIGN_IN_VARIABLES, ...PLACE_VARIABLES];
  const own = pick({ ...config, AWS_DEFAULT_REGION: files.defaultRegion }, names);
  // Claude's other file can be huge, and seldom has an `env`.
  const inState = pick(asObject(SIGNS_IN.test(files.state ?? '') && parseSettings(files.state)?.env), names);
  const inSettings = { ...pick(asObject(all?.env), names), ...pick(all ?? {}, SIGN_IN_SETTINGS) };
  const passedIn = [...(config.SANDY_EXTRA_ENV ?? []), ...Object.keys(asObject(all?.env))];
  const sources: Sources = { own, settings: {}, passedIn, warnings: [] };
  if (!all && NAMES_PLACE.test(files.settings ?? ''))
    sources.problem = `${SETTINGS_NAME} names a provider and is damaged`;
  for (const [id, name, values] of [
    ['state', '~/.claude.json', inState],
    ['settings', SETTINGS_NAME, inSettings],
  ] as const) {
    const ignored = Object.keys(values).filter((variable) => !PLACE_VARIABLES.includes(variable));
    if (!agentWritable.includes(id)) Object.assign(sources.settings, values);
    else if (ignored.length > 0) {
      sources.warnings.push(
        `${name} lies in a workspace, where an agent can write it, so sandy ignores its ${ignored.join(', ')}. Set such variables in ~/.sandy/.secrets.`,
      );
      if (NAMES_PLACE.test(ignored.join())) sources.problem = `${name} names a provider and lies in a workspace`;
    }
  }
  return NAMES_PLACE.test(Object.keys(own).join()) ? { ...sources, problem: undefined } : sources;
}

function pick(from: Config | Record<string, unknown>, names: string[]): Variables {
  const set = Object.entries(from).filter(([name, value]) => names.includes(name) && (value ?? '') !== '');
  return Object.fromEntries(set.map(([name, value]) => [name, String(value).trim()]));
}

/**
 * A source that names another URL keeps its credentials, since they belong there. Of two URLs, that in the settings wins
 * as it does on the host, unless the other comes with a credential.
 */
export function gatewayOf({ own, settings }: Sources, urlOf: (source: Variables) => string | undefined): Gateway {
  const bare = (text: string | undefined): string | undefined => text?.replace(/\/+$/, '');
  const isOwnWhole = urlOf(own) !== undefined && Object.keys(own).some((name) => CREDENTIAL.test(name));
  const isFromSettings = urlOf(settings) !== undefined && !isOwnWhole && bare(urlOf(own)) !== bare(urlOf(settings));
  const url = urlOf(isFromSettings ? settings : own);
  const sources = (isFromSettings ? [settings, own] : [own, settings]).filter(
    (source) => bare(urlOf(source) ?? url) === bare(url),
  );
  return { url, isFromSettings, sources, headers: parseHeaders(firstValue(sources, 'ANTHROPIC_CUSTOM_HEADERS')) };
}

export function firstValue(sources: Variables[], name: string): string | undefined {
  return sources.find((source) => source[name])?.[name];
}

export function isOn(value: string | undefined): boolean {
  return /^(1|true|yes|on)$/i.test(value ?? '');
}

/** Those that frame a request are the proxy's own. */
const FRAMING = ['host', 'connection', 'content-length', 'transfer-encoding', 'upgrade', 'expect'];

/** `Name: value` on each line. The names come back in lower case. */
export function parseHeaders(text = ''): Record<string, string> {
  const headers = text.split(/\r?\n/).flatMap((line) => {
    const [, name = '', rest] = /^\s*([\w!#$%&'*+.^`|~-]+)\s*:(.*)$/.exec(line) ?? [];
    const value = headerValue(rest);
    return value && !FRAMING.includes(name.toLowerCase()) ? [[name.toLowerCase(), value]] : [];
  });
  return Object.fromEntries(headers);
}

/** For requests that do not pass the broker: the agent gets the URL and the headers themselves. */
export function withoutBroker(
  { url, headers }: Pick<Gateway, 'url' | 'headers'>,
  variable = 'ANTHROPIC_BASE_URL',
): SignedIn {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  return {
    secretEnv: {
      ...(url && { [variable]: url }),
      ...(lines.length > 0 && { ANTHROPIC_CUSTOM_HEADERS: lines.join('\n') }),
    },
    directUpstreams: url ? [url] : [],
    credentials: lines.length > 0 ? ['ANTHROPIC_CUSTOM_HEADERS'] : [],
  };
}
