// How a launch shares a login of the host's with a sandbox.
import type { Config } from '../../config/keys.ts';
import { BASE_URL_FORM, isBaseUrl } from '../../shared/base-url.ts';
import { isObject, parseObject } from '../../shared/json.ts';
import type { LoginMode, LoginSource } from '../tokens.ts';
import type { AgentInput, AgentSetup, SignIn } from '../types.ts';

/** What one way to sign in adds to an agent's set-up. With no `source`, it found no credential. */
export type SignedIn = Partial<Omit<AgentSetup, 'signIn' | 'options'>> & Pick<SignIn, 'source' | 'mode' | 'lent'>;

export interface HostLogin {
  agent: string;
  /** Where it lies, as the user knows it. */
  name: string;
  text: string | undefined;
  source: LoginSource;
  /** Unless `SANDY_LOGINS` says otherwise. */
  usual: LoginMode;
  /** Under `lend`, the entries that go in. Absent for a file that holds one login. */
  entries?: string[];
  /** Absent where the broker cannot carry this login. */
  brokered?(text: string): SignedIn;
}

/** The name of an agent's login among its `tokenSources`. */
export const LOGIN_SOURCE = 'login';

const MIN_TOKEN_LENGTH = 12;
/** Whoever has one of these can get new tokens. */
const LASTING = /^(refresh(_?token)?|client_?secret)$/i;

/** The entry of `SANDY_LOGINS` for this agent wins over a bare mode. */
export function loginMode(config: Config, agent: string, usual: LoginMode): LoginMode {
  const entries = config.SANDY_LOGINS ?? [];
  const own = entries.findLast((entry) => entry.startsWith(`${agent}:`))?.slice(agent.length + 1);
  const chosen = (own ?? entries.findLast((entry) => !entry.includes(':'))) as LoginMode | undefined;
  return chosen ?? (usual === 'broker' && !config.SANDY_BROKER ? 'lend' : usual);
}

export function shareLogin({ config, now }: AgentInput, login: HostLogin): SignedIn {
  const { agent, name, text, source, entries } = login;
  const { title, signIn } = source;
  if (!text?.trim()) return {};
  const content = parseObject(text);
  if (!content) return { warnings: [`${name} is damaged, so the sandbox does without it. Run \`${signIn}\`.`] };
  if (Object.keys(content).length === 0) return {};
  const mode = loginMode(config, agent, login.usual);
  const token = source.token(text);
  const hasExpired = (token?.expiresAt ?? Number.POSITIVE_INFINITY) < now.getTime();
  const hostSecrets = Object.fromEntries(tokensIn(content).map((value, index) => [`${agent}:file:${index}`, value]));
  const found = { source: name, mode, hostSecrets };
  if (mode === 'copy') {
    const warning = `The login in ${name} has expired. Renewing it in the sandbox can sign the host out, so run \`${signIn}\` on the host.`;
    const credentials = [`${title} with its refresh token`];
    return { ...found, login: text, credentials, warnings: hasExpired ? [warning] : [] };
  }
  if (!token) return { hostSecrets };
  if (mode === 'lend') {
    const lent = { source: LOGIN_SOURCE, ...(entries && { entries }) };
    return { ...found, lent, login: source.lend(text, entries), credentials: [`the access token of ${title}`] };
  }
  if (login.brokered) return { ...found, ...login.brokered(text) };
  const warning = `The broker cannot carry ${title} here, so the sandbox does without it. SANDY_LOGINS=${agent}:lend lets its access token in.`;
  return { hostSecrets, warnings: [warning] };
}

/** Tries each way in turn until one finds a credential, and keeps the warnings of all that it tried. */
export function firstSignIn<Found extends SignedIn>(ways: (() => Found)[]): Found | SignedIn {
  const warnings: string[] = [];
  for (const way of ways) {
    const found = way();
    warnings.push(...(found.warnings ?? []));
    if (found.source) return { ...found, warnings };
  }
  return { warnings };
}

export function keyOverLogin(title: string, key: string): string {
  return `${title} uses ${key}, which is billed per use, and not your login. SANDY_${title.toUpperCase()}_AUTH=oauth chooses the login.`;
}

/** For a base URL that the agent's own CLI reads. If it is no URL, the key must not go to the vendor in its place. */
export function refusalOf(url: string | undefined, name: string): SignedIn | undefined {
  if (url === undefined || isBaseUrl(url)) return undefined;
  return { warnings: [`The key stays on the host, since ${name} is not ${BASE_URL_FORM}, or lies in a workspace.`] };
}

/** Adds a way to sign in to the rest of an agent's set-up. */
export function withSignIn(
  setup: Pick<AgentSetup, 'mounts' | 'env' | 'options'> & Partial<AgentSetup>,
  { source, mode, lent, ...added }: SignedIn,
  hint: string,
): AgentSetup {
  return {
    ...setup,
    mounts: [...setup.mounts, ...(added.mounts ?? [])],
    env: { ...setup.env, ...added.env },
    secretEnv: { ...setup.secretEnv, ...added.secretEnv },
    seeds: { ...setup.seeds, ...added.seeds },
    hostSecrets: { ...setup.hostSecrets, ...added.hostSecrets },
    login: added.login,
    directUpstreams: [...(setup.directUpstreams ?? []), ...(added.directUpstreams ?? [])],
    credentials: [...(added.credentials ?? []), ...(setup.credentials ?? [])],
    warnings: [...(setup.warnings ?? []), ...(added.warnings ?? [])],
    hints: added.hints,
    signIn: { source, hint, ...(mode && { mode }), ...(lent && { lent }) },
  };
}

/** Of several copies of a login, the one whose token lasts longest. The first wins a tie. */
export function latestLogin({ token }: LoginSource, copies: (string | undefined)[]): string | undefined {
  const rank = (text: string): number => (token(text) ? (token(text)?.expiresAt ?? 0) : -1);
  return copies.filter((text): text is string => Boolean(text)).sort((one, other) => rank(other) - rank(one))[0];
}

/** A copy with no refresh token or client secret, at any depth. */
export function withoutRefreshTokens(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutRefreshTokens);
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(([name]) => !LASTING.test(name));
  return Object.fromEntries(kept.map(([name, inner]) => [name, withoutRefreshTokens(inner)]));
}

/** The refresh tokens in a login, at any depth. */
export function refreshTokensIn(value: unknown, depth = 0): string[] {
  if (typeof value !== 'object' || value === null || depth > 8) return [];
  return Object.entries(value).flatMap(([name, inner]) =>
    /^refresh(_?token)?$/i.test(name) && typeof inner === 'string' && inner ? inner : refreshTokensIn(inner, depth + 1),
  );
}

/** The value, if it is a text that can stand in an HTTP header. */
export function headerValue(value: unknown): string | undefined {
  return typeof value === 'string' && /^[ -~]+$/.test(value.trim()) ? value.trim() : undefined;
}

export function timeOrNone(value: unknown): number | undefined {
  return typeof value === 'number' && value > 0 ? value : undefined;
}

export function jwtClaims(token: unknown): Record<string, unknown> {
  return parseObject(Buffer.from(String(token).split('.')[1] ?? '', 'base64url').toString()) ?? {};
}

/** The values in a login or a settings file that are named like credentials. */
export function tokensIn(value: unknown, name = '', depth = 0): string[] {
  if (typeof value === 'string') {
    const isNamed = /(token|key|secret|password|authorization|^access|^refresh)$/i.test(name);
    return isNamed && value.length >= MIN_TOKEN_LENGTH && !/^\{\w+:|^sandy-placeholder/.test(value) ? [value] : [];
  }
  if (typeof value !== 'object' || value === null || depth > 8) return [];
  return Object.entries(value).flatMap(([key, inner]) => tokensIn(inner, key, depth + 1));
}
