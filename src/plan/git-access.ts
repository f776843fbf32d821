import type { Account } from '../gateway/github/accounts.ts';
import { repositoryOf } from '../gateway/github/rules.ts';
import type { GitHubPlan } from '../gateway/types.ts';
import type { GuestPlan } from '../link/guest-plan.ts';
import { GH_SOCKET, PROXY_URL, SSH_AGENT_SOCKET } from '../link/network.ts';
import { prettyJson } from '../shared/json.ts';
import { GUEST_DIR } from '../shared/layout.ts';
import { placeholderFor } from './agents.ts';
import type { PlanInput } from './index.ts';
import type { NetworkPart } from './network.ts';

const GITHUB = 'https://github.com/';
/** The host name stays, because gh reads it from `git remote`. The broker adds TLS and the token. */
const BROKERED_GITHUB = 'http://github.com/';
const GITHUB_OVER_SSH = ['git@github.com:', 'ssh://git@github.com/'];

/** How git and gh reach GitHub. */
export function planGitHub({ config, facts }: PlanInput): { github?: GitHubPlan; part: NetworkPart } {
  const signedIn = facts.network.github;
  const ghFolder = `${facts.sandboxHome}/.config/gh`;
  const sshForms = config.SANDY_SSH === 'token' ? GITHUB_OVER_SSH : [];
  const rewrite = (to: string, forms: string[]): GuestPlan['gitConfig'] =>
    forms.map((form) => [`url.${to}.insteadOf`, form]);
  if (!signedIn) return { part: { gitConfig: rewrite(GITHUB, sshForms) } };
  if (!config.SANDY_BROKER) return { part: passTokens(signedIn.accounts, ghFolder, rewrite(GITHUB, sshForms)) };

  const remotes = [...new Set(signedIn.remoteUrls.flatMap((url) => repositoryOf(url) ?? []))];
  const owner = remotes[0]?.split('/')[0];
  const withUser = signedIn.remoteUrls.flatMap((url) => /^https:\/\/[\w-]+@github\.com\//.exec(url)?.[0] ?? []);
  return {
    github: { scope: config.SANDY_GITHUB === 'all' ? 'all' : 'workspace', remotes },
    part: {
      gitConfig: [
        ...rewrite(BROKERED_GITHUB, [GITHUB, ...sshForms, ...withUser]),
        [`http.${BROKERED_GITHUB}.proxy`, PROXY_URL],
      ],
      sockets: { gh: GH_SOCKET },
      files: {
        [`${ghFolder}/config.yml`]: prettyJson({ version: '1', http_unix_socket: GH_SOCKET }),
        // Not GH_TOKEN: other tools would send that placeholder straight to GitHub, and be turned away.
        [`${ghFolder}/hosts.yml`]: prettyJson({
          'github.com': { user: owner ?? 'sandy', oauth_token: placeholderFor('github'), git_protocol: 'https' },
        }),
      },
    },
  };
}

function passTokens(accounts: Account[], ghFolder: string, gitConfig: GuestPlan['gitConfig']): NetworkPart {
  const [active] = accounts;
  if (!active)
    return { gitConfig, warnings: ['gh gave no token, so git and gh are not signed in. Run: gh auth login'] };
  const pairs = accounts.map(({ login, token }) => `${login || 'x-access-token'}:${token}`);
  return {
    gitConfig: [...gitConfig, ['credential.https://github.com.helper', '!gh auth git-credential']],
    files: { [`${ghFolder}/config.yml`]: prettyJson({ version: '1' }) },
    secretEnv: { GIT_TOKEN: active.token, GH_ACCOUNTS: pairs.join(',') },
    credentials: [accounts.length === 1 ? 'the GitHub token' : `${accounts.length} GitHub tokens`],
  };
}

/** In ssh's configuration the first value wins, so the user's own comes between our overrides and our default. */
export function planSsh({ facts }: PlanInput, isolated: boolean): NetworkPart {
  const { hasAgent = false, files = {} } = facts.network.ssh ?? {};
  const config = [
    'IgnoreUnknown UseKeychain',
    'IdentityAgent SSH_AUTH_SOCK',
    files.config ?? '',
    ...(isolated ? ['Host * !localhost !127.0.0.1 !::1', `  ProxyCommand ${GUEST_DIR}/connect %h %p`] : []),
  ];
  const all = Object.entries({ ...files, config: `${config.join('\n')}\n` });
  return {
    files: Object.fromEntries(all.map(([name, text]) => [`${facts.sandboxHome}/.ssh/${name}`, text])),
    ...(hasAgent && { env: { SSH_AUTH_SOCK: SSH_AGENT_SOCKET }, sockets: { 'ssh-agent': SSH_AGENT_SOCKET } }),
    ...(facts.network.ssh &&
      !hasAgent && { warnings: ['SANDY_SSH=agent, but SSH_AUTH_SOCK is not set. Start ssh-agent and run ssh-add.'] }),
  };
}
