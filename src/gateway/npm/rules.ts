// Which requests get a registry's token. Such a token is often good for a whole GitLab or Artifactory, where even a GET
// can list tokens or return a password. So only requests that have the shape of npm's own get it.
import { mayClimbOut } from '../broker.ts';
import type { NpmPlan } from '../types.ts';

/** What a request asks of the registry. `other` is no request of npm's, and `account` is one that no token is lent for. */
export type Purpose = 'read' | 'publish' | 'account' | 'other';

const NAME = String.raw`[\w~][\w.~-]*`;
const SCOPED = `@${NAME}/${NAME}`;
const PACKAGE = `(${SCOPED}|${NAME})`;
const VERSION = String.raw`\d+\.\d+\.\d+[\w.+-]*`;

const ending = (...patterns: string[]): RegExp => new RegExp(`/(${patterns.join('|')})$`);

/** These are npm's at any depth, which finds the registries that only a project's own settings name. */
const DOWNLOADS = ending(
  String.raw`${NAME}-${VERSION}\.tgz`,
  String.raw`${PACKAGE}/-/(@${NAME}/)?[\w.+~-]+\.tgz`,
  // A tarball of GitHub Packages.
  `download/${SCOPED}/${VERSION}/[0-9a-f-]+`,
  `-/package/${PACKAGE}/dist-tags`,
  `-/npm/v1/attestations/${PACKAGE}@${VERSION}`,
  '-/(ping|whoami|v1/search|npm/v1/keys)',
);
const AUDITS = ending('-/npm/v1/security/(advisories/bulk|audits|audits/quick)');
const DIST_TAG = ending(`-/package/${PACKAGE}/dist-tags/${NAME}`);
const SCOPED_DOCUMENT = ending(`${SCOPED}(/(${VERSION}|latest))?`);
/** A name with no scope looks like any other path, so it counts only directly below a registry. */
const UNSCOPED_DOCUMENT = new RegExp(`^${NAME}(/(${VERSION}|latest))?$`);
/** Users, tokens, teams, owners and unpublishing. GitLab has `/-/packages/npm/` in the URL of a group's registry. */
const MANAGEMENT = /\/-(rev)?\/(?!packages\/npm\/)/;
/** Where a token's prefix is a server's whole API, and no registry. */
const API_ROOT = /\/api\/(v\d+\/)?$/;
/** Artifactory answers these with the caller's credentials. */
const RETURNS_LOGIN = /\/api\/npm\/([^/]+\/)?auth(\/(?!-\/)|$)/i;
/** GitLab serves a repository's files and a job's artifacts under names of the caller's choice. */
const OTHER_GITLAB_API = /\/api\/v4\/(?!((projects|groups)\/.+\/)?packages\/npm\/)/;
/** Characters and empty segments that servers read in different ways, and that npm never sends. */
const AMBIGUOUS = /[^\w.~@+/-]|\/\.?\//;

/** The login with the longest prefix, as npm chooses. */
export function loginFor({ logins }: NpmPlan, url: string): NpmPlan['logins'][number] | undefined {
  return logins.filter(({ prefix }) => url.startsWith(prefix)).sort((a, b) => b.prefix.length - a.prefix.length)[0];
}

/** `url` lies below `prefix`, the prefix of its login. */
export function purposeOf({ registries }: NpmPlan, prefix: string, method: string, url: string): Purpose {
  const isRead = method === 'GET' || method === 'HEAD';
  const path = decodedPath(url);
  const isPlain = !mayClimbOut(url) && !AMBIGUOUS.test(decodedPath(url.slice(prefix.length - 1)));
  if (!isPlain || RETURNS_LOGIN.test(path) || /[?&]_method=/.test(url)) return 'account';
  if (OTHER_GITLAB_API.test(path)) return isRead ? 'other' : 'account';
  const bases = (API_ROOT.test(prefix) ? registries : [prefix, ...registries]).map(decodedPath);
  const isUnscoped = bases.some((base) => path.startsWith(base) && UNSCOPED_DOCUMENT.test(path.slice(base.length)));
  const isManagement = MANAGEMENT.test(path);
  const isDocument = !isManagement && (isUnscoped || SCOPED_DOCUMENT.test(path));
  if (isRead && (isDocument || DOWNLOADS.test(path))) return 'read';
  if (isRead) return isManagement ? 'account' : 'other';
  if (method === 'POST' && AUDITS.test(path)) return 'read';
  if (method === 'PUT' && isDocument) return 'publish';
  return ['PUT', 'DELETE'].includes(method) && DIST_TAG.test(path) ? 'publish' : 'account';
}

/** The URL with no query, and with the three characters decoded that clients escape in a name or a version. */
function decodedPath(url: string): string {
  return url.replace(/\?.*/s, '').replace(/%(2f|40|2b)/gi, decodeURIComponent);
}
