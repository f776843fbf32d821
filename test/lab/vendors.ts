// Stand-ins for the vendors behind each subscription login, under their real names on the lab's internet.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { dirname, join } from 'node:path';
import type { Model } from './model.ts';
import { DUMMY_KEYS, type World } from './world.ts';

export interface Vendor {
  /** Each request, as `METHOD HOST/PATH AUTHORIZATION`. */
  requests: string[];
  /** Refresh tokens that were exchanged, and attempts with one that was spent or revoked. */
  exchanges: number;
  reuses: number;
  /** If set, the answer to an exchange waits for it. The refresh token is spent meanwhile. */
  hold?: Promise<unknown>;
  /** The one access token that it accepts. */
  accessToken(): string;
  /** The text of the host's login file. */
  hostLogin(): string;
  /** Writes a new login on the host, as the CLI's own sign-in would. */
  signIn(): void;
  /** As if the access token's hour had passed, both here and in the host's file. */
  expire(): void;
  /** Answers the access token with 401, though it has time left. */
  refuseAccess(): void;
  /** Ends the login: neither token works. */
  revoke(): void;
}

interface Tokens {
  access: string;
  refresh: string;
  expiresAt: number;
}

interface Dialect {
  hosts: string[];
  file: string;
  login(tokens: Tokens): object;
  /** Fixed answers, by the end of the path. */
  pages?: Record<string, object>;
}

const HOUR_MS = 3_600_000;
const CLAUDE_SCOPES = ['user:inference', 'user:profile'];
const GOOGLE_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
const XAI = 'https://auth.x.ai';
const XAI_CLIENT = 'b1a00492-073a-47ea-816f-4c329264a828';

const jwt = (claims: object, signature: string): string =>
  `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.${signature}`;
const ID_TOKEN = jwt(
  {
    sub: 'user-1',
    email: 'me@example.com',
    'https://api.openai.com/auth': { chatgpt_plan_type: 'plus', chatgpt_account_id: 'account-1' },
  },
  'x',
);
const OPENAI = {
  hosts: ['chatgpt.com', 'auth.openai.com'],
  pages: {
    '/deviceauth/usercode': { device_auth_id: 'device', user_code: 'ABCD-1234', interval: '1' },
    '/deviceauth/token': { authorization_code: 'the-code', code_challenge: 'a', code_verifier: 'b' },
    '/accounts/check': {
      accounts: [
        {
          ...{ id: 'account-1', plan_type: 'plus', structure: 'personal' },
          ...{ workspace_backend_origin: 'https://chatgpt.com', account_routing_override: 'NO_CONSTRAINT' },
        },
      ],
    },
  },
};

const DIALECTS: Record<string, Dialect> = {
  claude: {
    hosts: ['api.anthropic.com', 'platform.claude.com'],
    file: '.claude/.credentials.json',
    login: ({ access: accessToken, refresh: refreshToken, expiresAt }) => ({
      claudeAiOauth: { accessToken, refreshToken, expiresAt, scopes: CLAUDE_SCOPES, subscriptionType: 'max' },
    }),
  },
  codex: {
    ...OPENAI,
    file: '.codex/auth.json',
    login: ({ access, refresh }) => ({
      auth_mode: 'chatgpt',
      tokens: { id_token: ID_TOKEN, access_token: access, refresh_token: refresh, account_id: 'account-1' },
      last_refresh: new Date().toISOString(),
    }),
  },
  gemini: {
    hosts: ['cloudcode-pa.googleapis.com', 'oauth2.googleapis.com'],
    file: '.gemini/oauth_creds.json',
    login: ({ access, refresh, expiresAt }) => ({
      ...{ access_token: access, refresh_token: refresh, expiry_date: expiresAt },
      ...{ token_type: 'Bearer', scope: GOOGLE_SCOPE },
    }),
    pages: {
      ':listExperiments': {},
      ':retrieveUserQuota': {},
      '/tokeninfo': { expires_in: 3600, scope: GOOGLE_SCOPE },
      ':loadCodeAssist': { currentTier: { id: 'standard-tier' }, cloudaicompanionProject: 'project-1' },
    },
  },
  opencode: {
    ...OPENAI,
    file: '.local/share/opencode/auth.json',
    login: ({ access, refresh, expiresAt }) => ({
      openai: { type: 'oauth', access, refresh, expires: expiresAt, accountId: 'account-1' },
    }),
  },
  grok: {
    hosts: ['auth.x.ai', 'cli-chat-proxy.grok.com'],
    file: '.grok/auth.json',
    login: ({ access, refresh, expiresAt }) => ({
      [`${XAI}::${XAI_CLIENT}`]: {
        ...{ key: access, refresh_token: refresh, expires_at: new Date(expiresAt).toISOString() },
        ...{ auth_mode: 'oidc', oidc_issuer: XAI, oidc_client_id: XAI_CLIENT, user_id: 'user-1' },
        ...{ email: 'me@example.com', create_time: new Date(expiresAt - HOUR_MS).toISOString() },
      },
    }),
    pages: {
      '/openid-configuration': {
        issuer: XAI,
        authorization_endpoint: `${XAI}/oauth2/authorize`,
        token_endpoint: `${XAI}/oauth2/token`,
      },
      '/device/code': {
        ...{ device_code: 'device', user_code: 'ABCD-1234', verification_uri: `${XAI}/device` },
        ...{ expires_in: 600, interval: 1 },
      },
    },
  },
};

/** The real agent's program, as a user has it installed on the host. */
export function hostProgram(name: string): string {
  const folder = process.env.SANDY_LAB_AGENTS ?? '';
  const install = readdirSync(folder).find((entry) => new RegExp(`^${name}-[0-9a-f]+$`).test(entry));
  return join(folder, install, 'bin', name);
}

/** Makes the world's user one who has no key, with the real agent installed on the host and its vendor on the internet. */
export function subscribe(w: World, agent: string, model: Model): Promise<Vendor> {
  for (const name of Object.keys({ ...DUMMY_KEYS, ...model.env })) delete w.env[name];
  const program = join(w.root, 'bin', agent);
  mkdirSync(dirname(program));
  symlinkSync(hostProgram(agent), program);
  const authorities = w.env.SANDY_CA_CERTS;
  Object.assign(w.env, { SANDY_AGENT: agent, PATH: `${dirname(program)}:${w.env.PATH}` });
  Object.assign(w.env, { NODE_EXTRA_CA_CERTS: authorities, SSL_CERT_FILE: authorities });
  return startVendor(w, agent, model);
}

/**
 * A vendor whose refresh token works once. A second use ends the login, as with the strictest real ones. Every access
 * token holds `access-secret`, and every refresh token `refresh-secret`. Model calls go on to `model`.
 */
export async function startVendor(w: World, agent: string, model: Model): Promise<Vendor> {
  const { hosts, file, login, pages = {} } = DIALECTS[agent] as Dialect;
  const spent = new Set<string>();
  let valid: Partial<Tokens> = {};
  const accessUntil = (expiresAt: number): string =>
    jwt({ sub: 'user-1', exp: Math.floor(expiresAt / 1000) }, `access-secret-${randomBytes(9).toString('hex')}`);
  const issue = (): Tokens => {
    const expiresAt = Date.now() + HOUR_MS;
    const refresh = `refresh-secret-${randomBytes(9).toString('hex')}`;
    valid = { access: accessUntil(expiresAt), refresh, expiresAt };
    return valid as Tokens;
  };
  const vendor: Vendor = {
    requests: [],
    exchanges: 0,
    reuses: 0,
    accessToken: () => valid.access ?? '',
    hostLogin: () => readFileSync(join(w.home, file), 'utf8'),
    signIn: () => void w.write(file, JSON.stringify(login(issue())), 0o600),
    expire() {
      const [refresh = ''] = /refresh-secret-\w+/.exec(vendor.hostLogin()) ?? [];
      const expiresAt = Date.now() - HOUR_MS;
      valid = { refresh: valid.refresh };
      w.write(file, JSON.stringify(login({ access: accessUntil(expiresAt), refresh, expiresAt })));
    },
    refuseAccess() {
      valid = { refresh: valid.refresh };
    },
    revoke() {
      valid = {};
    },
  };

  function exchange(body: string): [number, object] {
    const [refresh] = /refresh-secret-\w+/.exec(body) ?? [];
    const isSignIn = /authorization_code|device_code/.test(body);
    if (!isSignIn && (!refresh || refresh !== valid.refresh)) {
      if (refresh && spent.has(refresh)) {
        vendor.reuses++;
        vendor.revoke();
      }
      return [400, { error: 'invalid_grant' }];
    }
    if (refresh) {
      spent.add(refresh);
      vendor.exchanges++;
    }
    const { access, refresh: next } = issue();
    const scope = agent === 'claude' ? CLAUDE_SCOPES.join(' ') : GOOGLE_SCOPE;
    const tokens = { access_token: access, refresh_token: next, id_token: ID_TOKEN };
    return [200, { ...tokens, token_type: 'Bearer', expires_in: HOUR_MS / 1000, scope }];
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url = '', headers } = request;
    const path = url.replace(/\?.*/, '');
    const raw = Buffer.concat(await request.toArray());
    const body = String(headers['content-encoding'] === 'zstd' ? execFileSync('zstd', ['-dc'], { input: raw }) : raw);
    const reply = (status: number, answer: object): void =>
      void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
    vendor.requests.push(`${method} ${headers.host}${path} ${headers.authorization}`);
    const page = Object.entries(pages).find(([ending]) => path.endsWith(ending))?.[1];
    if (path.endsWith('/revoke') && valid.refresh && body.includes(valid.refresh)) vendor.revoke();
    if (path.endsWith('/token') && !page) {
      const answer = exchange(body);
      await vendor.hold;
      return reply(...answer);
    }
    if (page && headers.host?.startsWith('auth.')) return reply(200, page);
    if (headers.upgrade) return reply(426, {});
    if (!valid.access || headers.authorization !== `Bearer ${valid.access}`)
      return reply(401, { type: 'error', error: { type: 'authentication_error', message: 'Invalid bearer token' } });
    if (page) return reply(200, page);
    // Code Assist wraps Gemini's requests and answers.
    const isWrapped = /^\/v1internal:\w*enerateContent$/.test(path);
    const sent = isWrapped ? JSON.stringify(JSON.parse(body).request) : body;
    const answer = await fetch(model.url + url, { method, body: method === 'POST' ? sent : undefined });
    const text = await answer.text();
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? '' });
    response.end(isWrapped ? text.replace(/^(data: )?(\{.*\})$/gm, '$1{"response":$2}') : text);
  }

  for (const host of hosts) await w.host(host).serve(serve);
  return vendor;
}
