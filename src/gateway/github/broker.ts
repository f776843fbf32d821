import type { IncomingMessage } from 'node:http';
import { parseObject } from '../../shared/json.ts';
import { Refusal } from '../failure.ts';
import type { Outbound } from '../forward.ts';
import { MAX_PEEKED_BYTES, peek } from '../peek.ts';
import type { GitHubPlan } from '../types.ts';
import { type Account, loadAccounts } from './accounts.ts';
import { judgeApi, judgeGit, type TokenUse } from './rules.ts';

const GIT_HOST = 'github.com';
const API_HOSTS = ['api.github.com', 'uploads.github.com'];
const LFS_TOO_LONG = `An LFS download is allowed if its request is within ${MAX_PEEKED_BYTES >> 10} KiB: lower lfs.transfer.batchSize`;

/** Adds the host's GitHub token to requests from git and gh. It is fetched when first needed. */
export class GitHubBroker {
  private readonly plan: GitHubPlan | undefined;
  private readonly env: NodeJS.ProcessEnv;
  private accounts: Promise<Account[]> | undefined;

  constructor(plan: GitHubPlan | undefined, env: NodeJS.ProcessEnv) {
    this.plan = plan;
    this.env = env;
  }

  /** Adds the token to a request for GitHub, and returns any other request unchanged. Throws a `Refusal`. */
  async lend(outbound: Outbound, request: IncomingMessage): Promise<Outbound> {
    const { host, port } = outbound.target;
    const isGit = host.text === GIT_HOST;
    const isOurs = (isGit || API_HOSTS.includes(host.text)) && port === (outbound.tls ? 443 : 80);
    if (!this.plan || !outbound.mayUseGitHub || !isOurs) return outbound;
    const secure = { ...outbound, target: { host, port: 443 }, tls: true };
    const use = (isGit ? judgeGit : judgeApi)(this.plan, outbound.path, writes(request));
    if (use?.refusal && !(use.unlessDownload && (await isLfsDownload(request)))) {
      const isTooLong = use.unlessDownload && Number(request.headers['content-length']) > MAX_PEEKED_BYTES;
      throw new Refusal(isTooLong ? `${use.refusal}. ${LFS_TOO_LONG}` : use.refusal);
    }
    const account = use && (await this.choose(this.plan, use, request));
    if (!account) return secure;
    const login = Buffer.from(`x-access-token:${account.token}`).toString('base64');
    return { ...secure, credential: ['Authorization', isGit ? `Basic ${login}` : `token ${account.token}`] };
  }

  private async choose(
    { remotes }: GitHubPlan,
    { owner }: TokenUse,
    request: IncomingMessage,
  ): Promise<Account | undefined> {
    this.accounts ??= loadAccounts(this.env);
    const accounts = await this.accounts;
    // The operator may sign in, or unlock the keyring, and try again.
    if (accounts.length === 0) this.accounts = undefined;
    // A login in place of the placeholder picks that account, for a repository that an organisation owns.
    const wanted = [request.headers.authorization?.split(' ')[1], owner, remotes[0]?.split('/')[0]];
    const named = (name?: string): Account | undefined =>
      accounts.find(({ login }) => login && login.toLowerCase() === name?.toLowerCase());
    return wanted.map(named).find(Boolean) ?? accounts[0];
  }
}

function writes({ method, headers, url = '' }: IncomingMessage): boolean {
  const overridden = Object.keys(headers).some((name) => name.includes('method')) || /[?&]_method=/.test(url);
  return overridden || (method !== 'GET' && method !== 'HEAD');
}

/**
 * Whether an LFS batch request asks for a download. Uploads use the same URL, so the body is read and then put back. A
 * body that GitHub might parse differently does not count as a download.
 */
export async function isLfsDownload(request: IncomingMessage): Promise<boolean> {
  const { 'content-length': length, 'content-type': type = '', 'content-encoding': encoding } = request.headers;
  if (!length || encoding || !/^application\/vnd\.git-lfs\+json(; *charset=utf-8)?$/i.test(type)) return false;
  const body = await peek(request, (bytes) => (bytes.length >= Number(length) ? String(bytes) : undefined));
  return body?.match(/"operation"|\\/gi)?.length === 1 && parseObject(body)?.operation === 'download';
}
