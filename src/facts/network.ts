import { join } from 'node:path';
import type { Config } from '../config/keys.ts';
import type { NpmLogin } from '../config/npm-logins.ts';
import { npmSettings, type PublicNpmSettings } from '../config/npm-settings.ts';
import { type Account, isSignedIn, loadAccounts } from '../gateway/github/accounts.ts';
import { savedHosts } from '../gateway/stored.ts';
import { operatorCertificates, toPem, withoutPublicRoots } from '../host/certificates.ts';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { run } from '../shared/run.ts';
import { printable } from '../shared/text.ts';
import { workspaceId } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Located, Workspace } from '../workspace/identity.ts';
import { readUserFile } from './user-files.ts';

export interface NetworkFacts {
  savedHosts: string[];
  /** The certificates in `SANDY_CA_CERTS`, and nothing else that the file holds. */
  caCerts?: string;
  /** Absent when the host has no token, or withholds it. `accounts` is read only when the broker is off. */
  github?: { remoteUrls: string[]; accounts: Account[] };
  /** Absent with `SANDY_NPM_TOKENS=off`. */
  npmLogins?: NpmLogin[];
  /** The registries, as `//HOST/PATH`, whose token the workspace's `.npmrc` takes from a variable that stays outside. */
  npmVariables?: { registry: string; variable: string }[];
  /** With `SANDY_SSH=agent`. `files` are from `~/.ssh`, by name. */
  ssh?: { hasAgent: boolean; files: Record<string, string> };
}

export async function networkFacts(
  context: Context,
  { sandbox, workspace }: Located,
  config: Config,
): Promise<NetworkFacts> {
  const { env, home } = context;
  return {
    savedHosts: savedHosts(sandboxDir(home, workspaceId(sandbox))),
    ...(config.SANDY_CA_CERTS && { caCerts: toPem(operatorCertificates(config.SANDY_CA_CERTS)) }),
    ...(config.SANDY_GITHUB !== 'off' &&
      isSignedIn(env) && {
        github: {
          remoteUrls: await remoteUrls(env, workspace.path),
          accounts: config.SANDY_BROKER ? [] : await loadAccounts(env),
        },
      }),
    ...(config.SANDY_NPM_TOKENS !== 'off' && {
      npmLogins: npmSettings(context).logins,
      npmVariables: tokenVariables(workspace.path).filter(
        ({ variable }) => env[variable] && !config.SANDY_EXTRA_ENV.includes(variable),
      ),
    }),
    ...(config.SANDY_SSH === 'agent' && {
      ssh: { hasAgent: Boolean(env.SSH_AUTH_SOCK), files: publicSshFiles(context, workspace) },
    }),
  };
}

export async function npmFacts(context: Context): Promise<PublicNpmSettings> {
  const { registry, scopes, strictSsl, certificates, needLogin, preferences } = npmSettings(context);
  return { registry, scopes, strictSsl, needLogin, preferences, certificates: await withoutPublicRoots(certificates) };
}

/** The URLs of the workspace's remotes, with origin's first. `git config` runs nothing that the repository names. */
async function remoteUrls(env: NodeJS.ProcessEnv, workspace: string): Promise<string[]> {
  const query = ['--local', '--no-includes', '--null', '--get-regexp', '^remote\\..*\\.(push)?url$'];
  const options = { env: { PATH: env.PATH, HOME: env.HOME }, cwd: '/', timeoutMs: 3000 };
  const { stdout } = await run(['git', '-C', workspace, 'config', ...query], options);
  const isOrigin = (line: string): number => Number(line.startsWith('remote.origin.'));
  return stdout
    .split('\0')
    .sort((a, b) => isOrigin(b) - isOrigin(a))
    .flatMap((line) => line.split('\n')[1] ?? []);
}

/**
 * The files of `~/.ssh` that hold no secret. The content is checked too: a `.pub` file may hold, or link to, a private
 * key.
 */
function publicSshFiles(context: Context, workspace: Workspace): Record<string, string> {
  const folder = join(context.userHome, '.ssh');
  const names = untrusted.entriesAt(untrusted.follow('/', folder).path)?.map(({ name }) => name) ?? [];
  const files = names
    .filter((name) => /^(config|known_hosts2?|.+\.pub)$/.test(name))
    .map((name) => [name, unless(['EACCES'], () => readUserFile(context, workspace, join(folder, name)))] as const);
  const isPublic = (name: string, text: string): boolean =>
    !/-----BEGIN|PuTTY-User-Key/.test(text) && (!name.endsWith('.pub') || /^(ssh|ecdsa|sk)-\S+ AAAA/.test(text));
  return Object.fromEntries(files.flatMap(([name, text]) => (text && isPublic(name, text) ? [[name, text]] : [])));
}

function tokenVariables(workspace: string): { registry: string; variable: string }[] {
  const lines = (untrusted.textAt(join(workspace, '.npmrc')) ?? '').matchAll(/^(\/\/\S+):_authToken *= *"?\$\{(\w+)/gm);
  return [...lines].map(([, registry = '', variable = '']) => ({ registry: printable(registry), variable }));
}
