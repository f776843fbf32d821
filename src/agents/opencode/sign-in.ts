// OpenCode's auth.json has an entry for each provider: a key, or a login.
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { headerValue, LOGIN_SOURCE, type SignedIn, shareLogin, timeOrNone } from '../common/logins.ts';
import type { LoginSource, TokenSource } from '../tokens.ts';
import type { AgentInput } from '../types.ts';

export const HINT =
  'Set a key for Anthropic, OpenAI or Google, run `opencode auth login` on the host for any provider, write ~/.config/opencode/opencode.json, or set SANDY_LOCAL_LLM_HOST.';

const NAME = '~/.local/share/opencode/auth.json';

const LOGIN: LoginSource = {
  kind: 'login',
  title: "OpenCode's login",
  signIn: 'opencode auth login',
  files: ['.local/share/opencode/auth.json'],
  // Of several, the one that lasts longest is the one that the user still uses.
  token: (login) =>
    entriesOf(login)
      .filter(isLendable)
      .map(([, { access, expires }]) => ({ value: String(access), expiresAt: Number(expires) }))
      .sort((one, other) => other.expiresAt - one.expiresAt)[0],
  lend(login, ids = []) {
    const kept = entriesOf(login).filter((entry) => ids.includes(entry[0]) && isLendable(entry));
    return JSON.stringify(Object.fromEntries(kept.map(([id, it]) => [id, { ...it, refresh: '' }])));
  },
};

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN };

/** The logins in the file. `brokerProviders` sees to its keys. */
export function signIn(input: AgentInput): SignedIn {
  const text = input.config.SANDY_OPENCODE_AUTH === 'api_key' ? undefined : input.files.login;
  const idsOf = (wanted: (entry: Entry) => boolean): string[] =>
    entriesOf(text)
      .filter(wanted)
      .map(([id]) => id);
  const entries = idsOf(isLendable);
  const shared = shareLogin(input, { agent: 'opencode', name: NAME, text, source: LOGIN, usual: 'lend', entries });
  if (shared.mode === 'copy') return shared;
  const isKey = ([, { type }]: Entry): boolean => type === 'api' && !input.agentWritable.includes('login');
  const lasting = idsOf((entry) => !isKey(entry) && !isLendable(entry));
  const needsCopy = `OpenCode's sign-in to ${lasting.join(', ')} works only with its lasting token, so the sandbox does without it. SANDY_LOGINS=opencode:copy lets the whole file in.`;
  return {
    ...shared,
    credentials: shared.source ? [`OpenCode's access token for ${entries.join(', ')}`] : [],
    warnings: [...(shared.warnings ?? []), ...(lasting.length > 0 ? [needsCopy] : [])],
  };
}

type Entry = [id: string, entry: JsonObject];

function entriesOf(login: string | undefined): Entry[] {
  return Object.entries(parseObject(login) ?? {}).map(([id, entry]) => [id, asObject(entry)]);
}

/** Copilot's entry holds a GitHub token as its refresh token, and OpenCode signs in with that. */
function isLendable(entry: Entry): boolean {
  const [id, { type, access, refresh, expires }] = entry;
  const isShortLived = headerValue(access) && access !== refresh && timeOrNone(expires);
  return type === 'oauth' && Boolean(isShortLived) && !id.startsWith('github-copilot');
}
