// Files that stay out of a cluster, since they hold a key or a token.
import type { Log } from '../../host/log.ts';
import { holdsCredential, MIN_KEY_LENGTH } from '../../shared/credentials.ts';
import * as untrusted from '../../untrusted/index.ts';

const GIT_CONFIG = /\.git\/(.+\/)?config(\.worktree)?$/;

export const HOW_TO_WITHHOLD =
  "Name such a file in SANDY_HIDE. Move a token in git's config to a credential helper. Then --discard this task and launch it again, or edit its copy with another SANDY_ENGINE.";

/** Files above 1 MiB are not searched. True for a file with one of the secrets that sandy holds, which the `log` knows, and for a git config with a password or a token. */
export function holdsKey(root: string, path: string, log: Log): boolean {
  const text = untrusted.textAt(`${root}/${path}`) ?? '';
  if (log.hidden().some((secret) => secret.length >= MIN_KEY_LENGTH && text.includes(secret))) return true;
  return (
    GIT_CONFIG.test(`${root}/${path}`) &&
    (holdsCredential(text, 'program') || /^\s*extraheader\s*=\s*"?authorization/im.test(text))
  );
}
