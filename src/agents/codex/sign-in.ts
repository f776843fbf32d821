import { parseObject } from '../../shared/json.ts';
import type { Mount } from '../../shared/mounts.ts';
import { firstSignIn, headerValue, keyOverLogin, LOGIN_SOURCE, type SignedIn, shareLogin } from '../common/logins.ts';
import type { TokenSource } from '../tokens.ts';
import type { Agent, AgentInput } from '../types.ts';
import type { Endpoints } from './endpoints.ts';
import { LOGIN, placeholderLogin } from './login.ts';

export const HINT = 'Set OPENAI_API_KEY, run `codex login` on the host, or sign in with a device code in the sandbox.';

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN };

const LOGIN_NAME = '~/.codex/auth.json';
const CHATGPT_URL = 'https://chatgpt.com/backend-api';

/** A login's token also opens the user's ChatGPT conversations and cloud tasks, so the broker adds it to these alone. */
const MODEL_PATHS = [
  'POST /responses',
  'POST /responses/compact',
  'GET /models',
  'POST /alpha/search',
  'POST /images/*',
];
const ACCOUNT_PATHS = ['GET /wham/usage', 'GET /wham/config/bundle'];

/** The TOML parser is loaded only for a file that may move a credential. */
export const lookUpSignIn: NonNullable<Agent['lookUp']> = async ({ files, env, agentWritable }) => {
  const execKey = headerValue(env.CODEX_API_KEY);
  if (!files.config || !/base_url|requires_openai_auth/.test(files.config)) return { execKey };
  const { readEndpoints } = await import('./endpoints.ts');
  return { execKey, endpoints: JSON.stringify(readEndpoints(files.config, env, agentWritable.includes('config'))) };
};

export function signIn(input: AgentInput): SignedIn {
  const { config, files, agentWritable } = input;
  const way = config.SANDY_CODEX_AUTH;
  const host: Endpoints = files.endpoints ? JSON.parse(files.endpoints) : { warnings: [] };
  const ownKey = way === 'oauth' ? undefined : config.OPENAI_API_KEY;
  // A base URL in sandy's settings is for the key beside it, unless Codex is going to call a provider of the user's.
  const ownUrl = host.provider ? undefined : config.OPENAI_BASE_URL;
  if (host.problem && !(ownKey && ownUrl)) {
    const warning = `Codex gets no key or login of the host's, since ${host.problem}. Mend that, or set OPENAI_API_KEY and OPENAI_BASE_URL.`;
    return { warnings: [warning] };
  }
  const saved = parseObject(files.login) ?? {};
  const isKey = saved.auth_mode ? saved.auth_mode === 'apikey' : Boolean(saved.OPENAI_API_KEY);
  const savedKey = isKey && !agentWritable.includes('login') ? headerValue(saved.OPENAI_API_KEY) : undefined;
  const found = firstSignIn([
    () => withKey(input, host, 'OPENAI_API_KEY', ownKey, ownUrl ?? host.forVariable ?? host.models),
    () => withKey(input, host, `the key in ${LOGIN_NAME}`, savedKey, host.models),
    () => (way === 'api_key' || isKey ? {} : withLogin(input, host)),
    () => (way === 'oauth' ? {} : withKey(input, host, 'CODEX_API_KEY', files.execKey, host.models)),
  ]);
  const hints =
    found.source === 'OPENAI_API_KEY' && saved.tokens && way === 'auto' ? [keyOverLogin('Codex', found.source)] : [];
  const warnings = [...host.warnings, ...(found.warnings ?? [])];
  // A token that is inside, or a sign-in that is made there, goes where it would on the host.
  return { ...(found.mounts ? {} : withoutBroker(host)), ...found, warnings, hints };
}

function withKey(
  { broker }: AgentInput,
  { provider }: Endpoints,
  secret: string,
  value: string | undefined,
  upstream = 'https://api.openai.com/v1',
): SignedIn {
  if (!value) return {};
  const route = { name: 'openai', upstream, secret, header: 'authorization' };
  const { baseUrl, key } = broker(route, value, provider?.headers);
  return {
    source: secret,
    mounts: settingsFiles({ models: baseUrl, provider }),
    // Codex reads neither. They are for the programs that it runs.
    secretEnv: { OPENAI_API_KEY: key, OPENAI_BASE_URL: baseUrl },
    login: JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: key }),
  };
}

function withLogin(input: AgentInput, host: Endpoints): SignedIn {
  const shared = shareLogin(input, {
    agent: 'codex',
    name: LOGIN_NAME,
    text: input.files.login,
    source: LOGIN,
    usual: 'broker',
    brokered: (text) => brokered(input, host, text),
  });
  const { provider } = host;
  const isInside = shared.source && shared.mode !== 'broker';
  if (!isInside || !input.config.SANDY_BROKER || Object.keys(provider?.headers ?? {}).length === 0) return shared;
  const warning = `The broker adds the headers of the model provider ${provider?.name}, and passes on no login from inside. Set SANDY_LOGINS=codex:broker.`;
  return { ...shared, warnings: [...(shared.warnings ?? []), warning] };
}

function brokered({ broker }: AgentInput, host: Endpoints, login: string): SignedIn {
  const { provider, models = `${CHATGPT_URL}/codex`, account = CHATGPT_URL } = host;
  const route = (name: string, upstream: string, paths: string[], headers?: Record<string, string>) =>
    broker(
      { name, upstream, paths, secret: `${name}:token`, header: 'authorization', token: LOGIN_SOURCE },
      '',
      headers,
    );
  const { baseUrl, key } = route('chatgpt', models, MODEL_PATHS, provider?.headers);
  // Codex tells ChatGPT's layout of paths from another by this part of the URL, so it has to be in the broker's too.
  const [, root = account, layout = ''] = /^(.*)(\/backend-api)\/?$/.exec(account) ?? [];
  const paths = ACCOUNT_PATHS.map((path) =>
    layout ? path.replace(' ', ` ${layout}`) : path.replace('wham', 'api/codex'),
  );
  const accountUrl = `${route('chatgpt-account', root, paths).baseUrl}${layout}/`;
  return {
    mounts: settingsFiles({ models: baseUrl, account: accountUrl, provider }),
    login: placeholderLogin(login, key),
  };
}

function withoutBroker({ models, account, provider }: Endpoints): SignedIn {
  // A provider's own base URL comes in with the user's settings.
  const mounts = settingsFiles({ models: provider ? undefined : models, account });
  return { mounts, directUpstreams: [models ?? [], account ?? []].flat() };
}

/** They lie outside the sandbox's state, so that the addresses end with the run. A JSON string is a TOML string. */
function settingsFiles({ models, account, provider }: Omit<Endpoints, 'warnings'>): Mount[] {
  const file = (name: string, values: Record<string, string | undefined>): Mount[] => {
    const lines = Object.entries(values).flatMap(([key, url]) => (url ? `${key} = ${JSON.stringify(url)}\n` : []));
    const content = lines.join('');
    return content ? [{ kind: 'file', role: 'generated', target: `/etc/codex/${name}`, content }] : [];
  };
  return [
    ...file('config.toml', { openai_base_url: models, chatgpt_base_url: account }),
    // Only this layer outranks the user's own config.toml, which has the provider's real address.
    ...file(
      'managed_config.toml',
      provider ? { [`model_providers.${JSON.stringify(provider.name)}.base_url`]: models } : {},
    ),
  ];
}
