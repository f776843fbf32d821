import { parseEnv } from 'node:util';
import type { Config } from '../../config/keys.ts';
import { BASE_URL_FORM, isBaseUrl } from '../../shared/base-url.ts';
import { parseObject } from '../../shared/json.ts';
import {
  firstSignIn,
  headerValue,
  keyOverLogin,
  LOGIN_SOURCE,
  loginMode,
  refusalOf,
  type SignedIn,
  shareLogin,
  timeOrNone,
} from '../common/logins.ts';
import { ADC_PATH, findGcloud, GCLOUD, isVertexPlace, vertexOrigin, vertexRoute } from '../common/vertex.ts';
import type { LoginSource, TokenSource } from '../tokens.ts';
import type { Agent, AgentInput } from '../types.ts';

/** `authType` is Gemini's name for the way. */
export type GeminiSignIn = SignedIn & { authType?: string };

export const HINT =
  'Set GEMINI_API_KEY in your environment or in ~/.gemini/.env, or run `gemini` or `gcloud auth application-default login` on the host and sign in.';

const ENV_FILE = '~/.gemini/.env';
// biome-ignore format: a long list of short names
const SAVED_VARIABLES = [
  'GEMINI_API_KEY', 'GOOGLE_GEMINI_BASE_URL', 'GOOGLE_GENAI_USE_VERTEXAI', 'GOOGLE_API_KEY', 'GOOGLE_CLOUD_PROJECT',
  'GOOGLE_CLOUD_LOCATION',
] as const;

const LOGIN: LoginSource = {
  kind: 'login',
  title: "Gemini's login",
  signIn: 'gemini',
  files: ['.gemini/oauth_creds.json', '.gemini/tokens.json'],
  token(login) {
    const { access_token, expiry_date } = parseObject(login) ?? {};
    const value = headerValue(access_token);
    return value ? { value, expiresAt: timeOrNone(expiry_date) } : undefined;
  },
  lend(login) {
    // With an expiry, Gemini would try to renew the token itself, and give up.
    const { access_token, token_type, scope } = parseObject(login) ?? {};
    return JSON.stringify({ access_token, token_type, scope });
  },
  renewal: {
    argv: ['gemini', '--list-sessions'],
    env: { GOOGLE_GENAI_USE_GCA: 'true', GOOGLE_CLOUD_ACCESS_TOKEN: undefined, NO_BROWSER: 'true' },
    obeys: ['.gemini/settings.json', '.gemini/.env', '.gemini/extensions'],
  },
};

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN, gcloud: GCLOUD };

/** The same token opens the user's Google Cloud projects. */
const PATHS = [
  ...['generateContent', 'streamGenerateContent', 'countTokens', 'loadCodeAssist', 'onboardUser'],
  ...['retrieveUserQuota', 'listExperiments', 'fetchAdminControls'],
].map((method) => `POST /v1internal:${method}`);

export const lookUpSignIn: NonNullable<Agent['lookUp']> = async ({ files, env }) => ({
  gcloud: files.adc && findGcloud(env),
  vertexUrl: env.GOOGLE_VERTEX_BASE_URL || undefined,
});

/** Gemini gets the first credential that its mode allows, and no other. */
export function signIn(given: AgentInput): GeminiSignIn {
  const { saved, warnings } = savedVariables(given);
  const { GEMINI_API_KEY: savedKey, GOOGLE_GEMINI_BASE_URL: savedUrl, ...rest } = saved;
  // As in Gemini itself, the file fills in what the environment leaves unset.
  const set = Object.entries(given.config).filter(([, value]) => value !== undefined);
  const config: Config = { ...given.config, ...rest, GOOGLE_GEMINI_BASE_URL: savedUrl, ...Object.fromEntries(set) };
  const input = { ...given, config };
  const fromFile = (): GeminiSignIn =>
    withKey(input, `GEMINI_API_KEY in ${ENV_FILE}`, savedKey, savedUrl ?? config.GOOGLE_GEMINI_BASE_URL);
  const { SANDY_GEMINI_AUTH: mode, GOOGLE_GENAI_USE_VERTEXAI: vertex } = config;
  // Someone with both a login and a saved key has chosen between them in Gemini's own dialog.
  const prefersKey = /"selectedType"\s*:\s*"gemini-api-key"/.test(input.files.settings ?? '');
  const ways = {
    auto: vertex
      ? [vertexKey, defaultCredentials]
      : [apiKey, ...(prefersKey ? [fromFile, login] : [login, fromFile]), defaultCredentials],
    api_key: vertex ? [vertexKey] : [apiKey, fromFile],
    oauth: [login],
    adc: [defaultCredentials],
  };
  const found = firstSignIn(ways[mode].map((way) => () => way(input)));
  const isOverLogin = mode === 'auto' && found.source === 'GEMINI_API_KEY' && input.files.login && !prefersKey;
  const hints = isOverLogin ? [keyOverLogin('Gemini', 'GEMINI_API_KEY')] : [];
  return { ...found, hints, warnings: [...warnings, ...(found.warnings ?? [])] };
}

/** The variables in Gemini's own `.env` that choose a credential, and where it goes. */
function savedVariables({ files, agentWritable }: AgentInput): { saved: Partial<Config>; warnings: string[] } {
  const written = parseEnv(files.dotEnv ?? '') as Record<string, string | undefined>;
  const values = SAVED_VARIABLES.map((name) => [name, headerValue(written[name])]).filter(([, value]) => value);
  const { GOOGLE_GENAI_USE_VERTEXAI: vertex, ...saved } = Object.fromEntries(values);
  const ignored = (why: string) => ({
    saved: {},
    warnings: [`Gemini does not sign in with ${ENV_FILE}, since ${why}.`],
  });
  if (values.length > 0 && agentWritable.includes('dotEnv'))
    return ignored('it lies in a workspace, where an agent can write it');
  if (saved.GOOGLE_GEMINI_BASE_URL && !isBaseUrl(saved.GOOGLE_GEMINI_BASE_URL))
    return ignored(`its GOOGLE_GEMINI_BASE_URL is not ${BASE_URL_FORM}`);
  return { saved: { ...saved, GOOGLE_GENAI_USE_VERTEXAI: vertex === 'true' }, warnings: [] };
}

function apiKey(input: AgentInput): GeminiSignIn {
  return withKey(input, 'GEMINI_API_KEY', input.config.GEMINI_API_KEY, input.config.GOOGLE_GEMINI_BASE_URL);
}

function withKey(
  { broker }: AgentInput,
  secret: string,
  value: string | undefined,
  upstream = 'https://generativelanguage.googleapis.com',
): GeminiSignIn {
  if (!value) return {};
  const { baseUrl: url, key } = broker({ name: 'gemini', upstream, secret, header: 'x-goog-api-key' }, value);
  return {
    source: secret,
    authType: 'gemini-api-key',
    secretEnv: { GEMINI_API_KEY: key, GOOGLE_GEMINI_BASE_URL: url },
  };
}

/** A gateway in front of Vertex AI. One that an agent may have named reads as no URL. */
function vertexUrl({ files, agentWritable }: AgentInput): string | undefined {
  const saved =
    (parseEnv(files.dotEnv ?? '') as Record<string, string | undefined>).GOOGLE_VERTEX_BASE_URL || undefined;
  return files.vertexUrl ?? (saved && agentWritable.includes('dotEnv') ? '' : saved);
}

function vertexKey(input: AgentInput): GeminiSignIn {
  const { config, broker } = input;
  if (!config.GOOGLE_API_KEY) return {};
  const refusal = refusalOf(vertexUrl(input), 'GOOGLE_VERTEX_BASE_URL');
  if (refusal) return refusal;
  const [secret, upstream] = [
    'GOOGLE_API_KEY',
    vertexUrl(input) ?? config.GOOGLE_GEMINI_BASE_URL ?? vertexOrigin('global'),
  ];
  const { baseUrl: url, key } = broker(
    { name: 'vertex', upstream, secret, header: 'x-goog-api-key' },
    config.GOOGLE_API_KEY,
  );
  return { source: secret, authType: 'vertex-ai', secretEnv: { [secret]: key, GOOGLE_VERTEX_BASE_URL: url } };
}

function login(input: AgentInput): GeminiSignIn {
  const shared = shareLogin(input, {
    agent: 'gemini',
    name: '~/.gemini/oauth_creds.json',
    text: input.files.login ?? input.files.olderLogin,
    source: LOGIN,
    usual: 'lend',
    brokered() {
      const route = {
        name: 'code-assist',
        upstream: 'https://cloudcode-pa.googleapis.com',
        secret: 'code-assist:token',
      };
      const { baseUrl: url, key } = input.broker(
        { ...route, header: 'authorization', token: LOGIN_SOURCE, paths: PATHS },
        '',
      );
      // A placeholder in the login file would be checked with Google, and refused.
      return { secretEnv: { GOOGLE_GENAI_USE_GCA: 'true', GOOGLE_CLOUD_ACCESS_TOKEN: key, CODE_ASSIST_ENDPOINT: url } };
    },
  });
  const env = shared.lent && { SANDY_LENT_LOGIN: `${input.sandboxHome}/.gemini/oauth_creds.json` };
  return { ...shared, env, authType: 'oauth-personal' };
}

function defaultCredentials(input: AgentInput): GeminiSignIn {
  const { config, files, broker, sandboxHome } = input;
  const [source, authType] = [`~/${ADC_PATH}`, 'vertex-ai'];
  if (!files.adc?.trim()) return {};
  if (!parseObject(files.adc))
    return { warnings: [`${source} is damaged, so the sandbox does without it. ${GCLOUD.fix}`] };
  if (loginMode(config, 'gemini', 'lend') === 'copy') {
    // In the sandbox's home, which is gone at exit.
    const env = { GOOGLE_APPLICATION_CREDENTIALS: `${sandboxHome}/${ADC_PATH}` };
    return {
      source,
      authType,
      mode: 'copy',
      env,
      seeds: { adc: files.adc },
      credentials: ["Google Cloud's default credentials"],
    };
  }
  const { GOOGLE_CLOUD_PROJECT: project, GOOGLE_CLOUD_LOCATION: region = '' } = config;
  if (!isVertexPlace(project, region))
    return { warnings: [`To use ${source}, Gemini needs a valid GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION.`] };
  if (!files.gcloud) {
    const warning = `The host has no gcloud to get tokens from ${source}. Install it, or let that whole file in with SANDY_LOGINS=gemini:copy.`;
    return { warnings: [warning] };
  }
  const refusal = refusalOf(vertexUrl(input), 'GOOGLE_VERTEX_BASE_URL');
  if (refusal) return refusal;
  const version = `v1beta1/projects/${project}`;
  const { baseUrl: url, key } = broker(
    vertexRoute('vertex', vertexUrl(input) ?? vertexOrigin(region), `/${version}`, 'google'),
    '',
  );
  return {
    source,
    authType,
    mode: 'broker',
    // Given a key, Gemini leaves the project out of each path. Only the API's version can put it back.
    secretEnv: {
      GOOGLE_API_KEY: key,
      GOOGLE_VERTEX_BASE_URL: url,
      GOOGLE_GENAI_API_VERSION: `${version}/locations/${region}`,
    },
  };
}
