import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pairedWith } from '../handoff/pairs.ts';
import type { Peer } from '../handoff/relay/settings.ts';
import { type Context, physicalPath } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import { identifySandbox } from '../store/identity.ts';
import { IN_SANDBOX, sandboxDir } from '../store/layout.ts';
import type { Located } from '../workspace/identity.ts';
import { mappedPath } from '../workspace/placement.ts';

export interface HandoffFacts {
  /** From the settings and from `--pair`, without the workspace itself. */
  peers: Peer[];
  /** The sandbox has the bash sandy's `.handoff-enabled`. */
  bareMarker: boolean;
  warnings: string[];
}

/** `listed` is `SANDY_HANDOFF_PEERS`. */
export function handoffFacts(
  context: Context,
  { sandbox, workspace }: Located,
  listed: readonly string[],
): HandoffFacts {
  const { home, userHome } = context;
  // Mail is addressed to a workspace, and its own sandbox has the mailbox.
  if (sandbox.task !== undefined) return { peers: [], bareMarker: false, warnings: [] };
  const paired = pairedWith(home, workspace.path);
  const warnings = paired.problems.map(({ message, fix }) => `${message}. ${fix}`);
  const spellings = new Map<string, string[]>(paired.peers.map((path) => [path, []]));
  for (const given of listed) {
    const path = physicalPath(given);
    spellings.set(path, [...(spellings.get(path) ?? []), given.replace(/(?<=[^/])\/+$/, '')]);
  }
  // One list in the host's config can serve a whole group, so a workspace may well find itself in it.
  spellings.delete(workspace.path);

  const peers = [...spellings].map(([path, given]): Peer => {
    if (!existsSync(path)) warnings.push(`The handoff peer ${path} does not exist. ${missingPeerFix(path, given)}`);
    const aliases = [path, ...given].flatMap((spelling) => [
      spelling,
      mappedPath(spelling, userHome),
      ...(isWithin(userHome, spelling) ? [join('~', relative(userHome, spelling))] : []),
    ]);
    return {
      workspace: path,
      sandbox: identifySandbox(path).id,
      aliases: [...new Set(aliases)].filter((one) => one !== path),
    };
  });
  return {
    peers,
    bareMarker: existsSync(join(sandboxDir(home, sandbox.id), IN_SANDBOX.bareHandoffEnabled)),
    warnings,
  };
}

function missingPeerFix(path: string, given: string[]): string {
  if (given.length === 0) return `Drop it with: sandy --unpair ${path}`;
  return 'SANDY_HANDOFF_PEERS takes whole paths of workspaces, with no wildcards.';
}
