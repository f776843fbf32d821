// What a request to GitHub would do with the token. Pure.
import { mayClimbOut } from '../broker.ts';
import type { GitHubPlan } from '../types.ts';

export interface TokenUse {
  /** The account or organisation that it concerns, in lower case. */
  owner?: string;
  /** Why the token may not be used for it. */
  refusal?: string;
  /** The refusal does not hold if the body asks LFS for a download. */
  unlessDownload?: boolean;
}

const LIFT = 'SANDY_GITHUB=all on the host lifts this';
const GIT_PATH =
  /^\/([\w.-]+)\/([\w.-]+?)(?:\.git)?\/(info\/refs\?service=git-(?:upload|receive)-pack|git-(?:upload|receive)-pack|info\/lfs\/[\w/-]+(?:\?.*)?)$/;

/** `undefined` for anything but git's own requests: no other page of github.com gets the token. */
export function judgeGit(plan: GitHubPlan, path: string, writes: boolean): TokenUse | undefined {
  const [, owner, name, action = ''] = GIT_PATH.exec(path.toLowerCase()) ?? [];
  if (!owner || mayClimbOut(path)) return undefined;
  const isLfs = action.startsWith('info/lfs/');
  const pushes = isLfs ? writes : action.endsWith('git-receive-pack');
  const refusal = pushes ? refusePush(plan, `${owner}/${name}`) : undefined;
  return refusal && action === 'info/lfs/objects/batch' ? { owner, refusal, unlessDownload: true } : { owner, refusal };
}

// Matched against the path below a repository. An empty one is the repository itself: its visibility, its existence.
const REPOSITORY_ACCESS =
  /^(|(keys|hooks|collaborators|invitations|transfer|codespaces|(actions|dependabot|agents|environments\/.+)\/(secrets|runners|permissions|oidc))(\/.*)?)$/;
const REPOSITORY_PUSH =
  /^(contents|git|merges|merge-upstream|import|branches|pulls\/[^/]+\/(merge|update-branch))(\/|$)/;
// Outside repositories nearly every write grants something, so the harmless ones are listed instead.
const HARMLESS = /^(graphql|markdown|gists|notifications|user\/(starred|subscriptions|repos)|orgs\/[^/]+\/repos)(\/|$)/;

export function judgeApi(plan: GitHubPlan, url: string, writes: boolean): TokenUse {
  const names = segments(url);
  const [root, owner] = names ?? [];
  const use = { owner: ['repos', 'users', 'orgs'].includes(root ?? '') ? owner : undefined };
  if (!writes || plan.scope === 'all') return use;
  if (!names) return { refusal: `the path has more than one reading; ${LIFT}` };
  const grants = { ...use, refusal: `this call could give lasting access to GitHub; ${LIFT}` };
  if (root !== 'repos' && root !== 'repositories') return HARMLESS.test(names.join('/')) ? use : grants;
  const depth = root === 'repos' ? 3 : 2;
  // Rails-style routers take `keys.json` for `keys`.
  const below = names
    .slice(depth)
    .join('/')
    .replace(/\.\w+$/, '');
  if (REPOSITORY_ACCESS.test(below)) return grants;
  return REPOSITORY_PUSH.test(below) ? { ...use, refusal: refusePush(plan, names.slice(1, depth).join('/')) } : use;
}

function refusePush({ scope, remotes }: GitHubPlan, repository: string): string | undefined {
  if (scope === 'all' || remotes.includes(repository)) return undefined;
  return `${repository} was not a remote of this workspace at launch, so it takes no push; ${LIFT}`;
}

function segments(url: string): string[] | undefined {
  const path = url.replace(/\?.*/s, '');
  const plain = path.replace(/%([0-7][0-9a-f])/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  const names = plain.toLowerCase().split('/').filter(Boolean);
  // An escaped slash or the like in the names that pick the route could shift the rest.
  const route = path.split('/').filter(Boolean).slice(0, 4).join('/');
  const unclear = /[^\w./-]/.test(route) || /[\\;#\p{Cc}]/u.test(plain) || names.some((name) => /^\.\.?$/.test(name));
  return unclear ? undefined : names;
}

/** `owner/name` in lower case, for a remote on github.com. */
export function repositoryOf(remoteUrl: string): string | undefined {
  const pattern =
    /^(?:\w+:\/\/)?(?:[^@/]+@)?(?:ssh\.|www\.)?github\.com(?::\d+\/|:\/?|\/)([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/;
  return pattern.exec(remoteUrl.toLowerCase())?.[1];
}
