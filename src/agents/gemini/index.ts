import { withSignIn } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import { ADC_PATH } from '../common/vertex.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { readAnswer } from './answer.ts';
import { HINT, lookUpSignIn, signIn, TOKEN_SOURCES } from './sign-in.ts';
import { userSetup } from './user-setup.ts';

export type GeminiOptions = {
  model?: string;
  skipPermissions: boolean;
  /** Gemini's name for the way to sign in. Absent when the user is to choose. */
  authType?: string;
  extensions: string[];
};

export const gemini: Agent = {
  name: 'gemini',
  title: 'Gemini CLI',
  install: { image: 'sandy-gemini-cli', package: '@google/gemini-cli', command: 'gemini' },
  features: ['synthkit_toml', 'extensions', 'acp'],
  probeOrder: ['GEMINI_API_KEY', 'host_tokens_json', 'host_adc'],
  hosts: [],
  folderFlag: { name: '--include-directories', separator: ',' },
  lacksContinue: true,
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
  subcommands: {
    headless: [],
    plain: ['extension', 'extensions', 'hook', 'hooks', 'mcp', 'models', 'skill', 'skills'],
  },
  hostFiles: {
    login: '.gemini/oauth_creds.json',
    olderLogin: '.gemini/tokens.json',
    adc: ADC_PATH,
    dotEnv: '.gemini/.env',
    settings: '.gemini/settings.json',
  },
  folderVariables: {
    GEMINI_SYSTEM_MD: { '.gemini/system.md': '' },
    GEMINI_CLI_HOME: { '.gemini': '.gemini', '.agents': '.agents' },
    CLOUDSDK_CONFIG: { '.config/gcloud': '' },
  },
  login: { stored: 'gemini/oauth_creds.json', path: '.gemini/oauth_creds.json' },
  tokenSources: TOKEN_SOURCES,
  lookUp: lookUpSignIn,
  userSetup,
  plan,
  readAnswer,
  inside: async () => (await import('./inside.ts')).inside,
};

function plan(input: AgentInput): AgentSetup {
  const { config } = input;
  const { authType, ...signedIn } = signIn(input);
  const options: GeminiOptions = {
    model: config.GEMINI_MODEL,
    skipPermissions: config.SANDY_SKIP_PERMISSIONS,
    authType: authType ?? (input.hasOwnLogin ? 'oauth-personal' : undefined),
    extensions: config.SANDY_GEMINI_EXTENSIONS,
  };
  const setup = {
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
    },
    options,
  };
  return withSignIn(setup, signedIn, HINT);
}
