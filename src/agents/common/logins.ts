// What the host can tell about a login file. It never exchanges or renews a token.
import { type JsonObject, parseObject } from '../../shared/json.ts';
import type { AgentInput, AgentSetup } from '../types.ts';

export interface HostLogin {
  text?: string;
  warnings: string[];
}

export interface LoginKind {
  /** As the user knows it, such as `~/.codex/auth.json`. */
  name: string;
  /** The command that makes a new one. */
  renew: string;
  /** When its tokens end, in milliseconds since 1970. What is not a number is passed over. */
  expiries(login: JsonObject): unknown[];
}

/** A login that is an agent's one way in besides a key. */
export interface OnlyLogin extends LoginKind {
  /** What to call it among the credentials that go inside. */
  credential: string;
  /** How to get either. */
  hint: string;
}

const MARGIN_MS = 5 * 60_000;
const MIN_TOKEN_LENGTH = 12;

export function readLogin({ now }: AgentInput, text: string | undefined, kind: LoginKind): HostLogin {
  if (!text?.trim()) return { warnings: [] };
  const login = parseObject(text);
  if (!login) return { warnings: [`${kind.name} is damaged, so the sandbox does without it. Run \`${kind.renew}\`.`] };
  if (Object.keys(login).length === 0) return { warnings: [] };
  const expired = kind.expiries(login).some((end) => typeof end === 'number' && end < now.getTime() + MARGIN_MS);
  const warning = `The login in ${kind.name} has expired. Renewing it in the sandbox can sign the host out, so run \`${kind.renew}\` on the host.`;
  return { text, warnings: expired ? [warning] : [] };
}

/** When the login's last token ends, for choosing between two. 0 if it does not say, and less if there is no login. */
export function expiryOf(text: string | undefined, kind: LoginKind): number {
  const login = parseObject(text);
  return login ? Math.max(0, ...kind.expiries(login).filter((end) => typeof end === 'number')) : -1;
}

export function signInByLogin(
  input: AgentInput,
  found: string | undefined,
  kind: OnlyLogin,
): Pick<AgentSetup, 'secretEnv' | 'login' | 'credentials' | 'signIn' | 'warnings'> {
  const { text, warnings } = readLogin(input, found, kind);
  return {
    secretEnv: {},
    login: text,
    credentials: text ? [kind.credential] : [],
    signIn: { source: text && kind.name, hint: kind.hint },
    warnings,
  };
}

export function jwtExpiry(token: unknown): number | undefined {
  const claims = parseObject(Buffer.from(String(token).split('.')[1] ?? '', 'base64url').toString());
  return typeof claims?.exp === 'number' ? claims.exp * 1000 : undefined;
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
