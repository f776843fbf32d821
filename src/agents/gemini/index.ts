import { type LoginKind, readLogin } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { readAnswer } from './answer.ts';
import { userSetup } from './user-setup.ts';

export type GeminiOptions = {
  model?: string;
  skipPermissions: boolean;
  /** Gemini's name for the way to sign in. Absent when the user is to choose. */
  authType?: string;
  extensions: string[];
};

const ADC_PATH = '.config/gcloud/application_default_credentials.json';

export const gemini: Agent = {
  name: 'gemini',
  title: 'Gemini CLI',
  install: { image: 'sandy-gemini-cli', package: '@google/gemini-cli', command: 'gemini' },
  features: ['synthkit_toml', 'extensions'],
  probeOrder: ['GEMINI_API_KEY', 'host_tokens_json', 'host_adc'],
  hosts: [],
  folderFlag: { name: '--include-directories', separator: ',' },
  // biome-ignore format: long lists of short names
  promptSyntax: {
    switches: [
      '--accept-raw-output-risk', '-c', '--continue', '-d', '--debug', '--raw-output', '-s', '--sandbox',
      '--screen-reader', '--skip-trust', '-y', '--yolo',
    ],
    lists: [
      '--admin-policy', '--allowed-mcp-server-names', '--allowed-tools', '-e', '--extensions',
      '--include-directories', '--policy',
    ],
    promptOptions: ['-i', '--prompt-interactive'],
  },
  hostFiles: { login: '.gemini/oauth_creds.json', olderLogin: '.gemini/tokens.json', adc: ADC_PATH },
  folderVariables: {
    GEMINI_SYSTEM_MD: { '.gemini/system.md': '' },
    GEMINI_CLI_HOME: { '.gemini': '.gemini', '.agents': '.agents' },
    CLOUDSDK_CONFIG: { '.config/gcloud': '' },
  },
  login: { stored: 'gemini/oauth_creds.json', path: '.gemini/oauth_creds.json' },
  userSetup,
  plan,
  readAnswer,
  inside: async () => (await import('./inside.ts')).inside,
};

const LOGIN: LoginKind = {
  name: '~/.gemini/oauth_creds.json',
  renew: 'gemini',
  // An access token lasts an hour, and renewing it leaves the host's refresh token as it is.
  expiries: (login) => (login.refresh_token ? [] : [login.expiry_date]),
};
const ADC: LoginKind = { name: `~/${ADC_PATH}`, renew: 'gcloud auth application-default login', expiries: () => [] };

type SignedIn = Partial<AgentSetup> & { source?: string; authType?: string };

function plan(input: AgentInput): AgentSetup {
  const { config } = input;
  const { source, authType, ...signedIn } = signIn(input);
  const options: GeminiOptions = {
    model: config.GEMINI_MODEL,
    skipPermissions: config.SANDY_SKIP_PERMISSIONS,
    authType: authType ?? (input.hasOwnLogin ? 'oauth-personal' : undefined),
    extensions: config.SANDY_GEMINI_EXTENSIONS,
  };
  return {
    secretEnv: {},
    seeds: {},
    warnings: [],
    ...signedIn,
    mounts: [stateFolder(input, 'gemini', '.gemini')],
    env: {
      GEMINI_SANDBOX: 'false',
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
      // Signing in then shows a URL and takes a code. A browser could not call back into the sandbox.
      NO_BROWSER: 'true',
      SANDY_GEMINI_AUTH: config.SANDY_GEMINI_AUTH,
      ...(config.GEMINI_MODEL && { GEMINI_MODEL: config.GEMINI_MODEL }),
      ...(config.GOOGLE_CLOUD_PROJECT && { GOOGLE_CLOUD_PROJECT: config.GOOGLE_CLOUD_PROJECT }),
      ...(config.GOOGLE_CLOUD_LOCATION && { GOOGLE_CLOUD_LOCATION: config.GOOGLE_CLOUD_LOCATION }),
      ...(authType === 'vertex-ai' && { GOOGLE_GENAI_USE_VERTEXAI: 'true' }),
      ...signedIn.env,
    },
    options,
    signIn: { source, hint: `Set GEMINI_API_KEY, or run \`gemini\` or \`${ADC.renew}\` on the host and sign in.` },
  };
}

/** Gemini gets the first credential that its mode allows, and no other. */
function signIn(input: AgentInput): SignedIn {
  const { SANDY_GEMINI_AUTH: mode, GOOGLE_GENAI_USE_VERTEXAI: vertex } = input.config;
  const automatic = vertex ? [vertexKey, defaultCredentials] : [apiKey, login, defaultCredentials];
  const ways = { auto: automatic, api_key: [vertex ? vertexKey : apiKey], oauth: [login], adc: [defaultCredentials] };
  const warnings: string[] = [];
  for (const way of ways[mode]) {
    const found = way(input);
    warnings.push(...(found.warnings ?? []));
    if (found.source) return { ...found, warnings };
  }
  return { warnings };
}

function apiKey({ config, broker }: AgentInput): SignedIn {
  if (!config.GEMINI_API_KEY) return {};
  const [secret, upstream] = [
    'GEMINI_API_KEY',
    config.GOOGLE_GEMINI_BASE_URL ?? 'https://generativelanguage.googleapis.com',
  ];
  const { baseUrl, key } = broker(
    { name: 'gemini', upstream, secret, header: 'x-goog-api-key' },
    config.GEMINI_API_KEY,
  );
  return { source: secret, authType: 'gemini-api-key', secretEnv: { [secret]: key, GOOGLE_GEMINI_BASE_URL: baseUrl } };
}

function vertexKey({ config, broker }: AgentInput): SignedIn {
  if (!config.GOOGLE_API_KEY) return {};
  const [secret, upstream] = ['GOOGLE_API_KEY', config.GOOGLE_GEMINI_BASE_URL ?? 'https://aiplatform.googleapis.com'];
  const { baseUrl, key } = broker(
    { name: 'vertex', upstream, secret, header: 'x-goog-api-key' },
    config.GOOGLE_API_KEY,
  );
  return { source: secret, authType: 'vertex-ai', secretEnv: { [secret]: key, GOOGLE_VERTEX_BASE_URL: baseUrl } };
}

function login(input: AgentInput): SignedIn {
  const { text, warnings } = readLogin(input, input.files.login ?? input.files.olderLogin, LOGIN);
  if (!text) return { warnings };
  return { source: LOGIN.name, authType: 'oauth-personal', login: text, credentials: ["Gemini's login"], warnings };
}

function defaultCredentials(input: AgentInput): SignedIn {
  const { text, warnings } = readLogin(input, input.files.adc, ADC);
  if (!text) return { warnings };
  return {
    source: ADC.name,
    authType: 'vertex-ai',
    // In the sandbox's home, which is gone at exit.
    env: { GOOGLE_APPLICATION_CREDENTIALS: `${input.sandboxHome}/${ADC_PATH}` },
    seeds: { adc: text },
    credentials: ["Google Cloud's default credentials"],
  };
}
