// OpenCode's auth.json has an entry for each provider: a key, or a login.
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { headerValue, LOGIN_SOURCE, loginMode, type SignedIn, shareLogin, timeOrNone } from '../common/logins.ts';
import type { LoginSource, TokenSource } from '../tokens.ts';
import type { AgentInput } from '../types.ts';

export const HINT =
  "Set a provider's API key, run `opencode auth login`, write ~/.config/opencode/opencode.json, or set SANDY_LOCAL_LLM_HOST.";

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
    const kept = entriesOf(login).filter((entry) => ids.includes(entry[0]) && (!isLogin(entry) || isLendable(entry)));
    return JSON.stringify(
      Object.fromEntries(kept.map(([id, it]) => [id, 'refresh' in it ? { ...it, refresh: '' } : it])),
    );
  },
};

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN };

/** `brokered` are the providers whose keys the broker holds. */
export function signIn(input: AgentInput, brokered: string[]): SignedIn {
  const text = input.config.SANDY_OPENCODE_AUTH === 'api_key' ? undefined : input.files.login;
  const mode = loginMode(input.config, 'opencode', 'lend');
  const rest = entriesOf(text).filter(([id]) => !brokered.includes(id));
  const idsOf = (entries: Entry[]): string[] => entries.map(([id]) => id);
  const keys = idsOf(rest.filter((entry) => !isLogin(entry)));
  const lent = idsOf(rest.filter(isLendable));
  const lasting = idsOf(rest.filter((entry) => isLogin(entry) && !isLendable(entry)));
  const entries = [...keys, ...lent];
  const shared = shareLogin(input, { agent: 'opencode', name: NAME, text, source: LOGIN, usual: 'lend', entries });
  if (mode === 'copy') return shared;
  const needsCopy = `OpenCode's login to ${lasting.join(', ')} works only with its lasting token, so the sandbox does without it. SANDY_LOGINS=opencode:copy lets the whole file in.`;
  return {
    ...shared,
    ...(!shared.source && keys.length > 0 && { source: NAME, login: LOGIN.lend(text ?? '', keys) }),
    credentials: [
      ...(shared.source ? [`OpenCode's access token for ${lent.join(', ')}`] : []),
      ...(keys.length > 0 ? [`OpenCode's key for ${keys.join(', ')}`] : []),
    ],
    warnings: [...(shared.warnings ?? []), ...(lasting.length > 0 ? [needsCopy] : [])],
  };
}

type Entry = [id: string, entry: JsonObject];

function entriesOf(login: string | undefined): Entry[] {
  return Object.entries(parseObject(login) ?? {}).map(([id, entry]) => [id, asObject(entry)]);
}

function isLogin([, { type }]: Entry): boolean {
  return type === 'oauth';
}

/** Copilot's entry holds a GitHub token as its refresh token, and OpenCode signs in with that. */
function isLendable(entry: Entry): boolean {
  const [id, { access, refresh, expires }] = entry;
  const isShortLived = headerValue(access) && access !== refresh && timeOrNone(expires);
  return isLogin(entry) && Boolean(isShortLived) && !id.startsWith('github-copilot');
}
