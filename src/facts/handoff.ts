import { existsSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { addressOf, type End } from '../handoff/format/address.ts';
import { INBOX } from '../handoff/format/mailbox.ts';
import { isId } from '../handoff/format/names.ts';
import { pairsOf } from '../handoff/pairs.ts';
import { partyAt } from '../handoff/peers.ts';
import type { Peer } from '../handoff/relay/settings.ts';
import { type Context, physicalPath } from '../host/context.ts';
import { namesIn } from '../shared/files.ts';
import { isWithin } from '../shared/paths.ts';
import { mailboxFolder } from '../store/handoff-layout.ts';
import { commandFor, type SandboxIdentity } from '../store/identity.ts';
import { IN_SANDBOX, sandboxDir } from '../store/layout.ts';
import type { Located } from '../workspace/identity.ts';
import { mappedPath } from '../workspace/placement.ts';

export interface HandoffFacts {
  /** From the settings and from `--pair`, without the sandbox itself. */
  peers: Peer[];
  /** It is a task with mail in its inbox, which it can answer even with no peers. */
  hasMail?: boolean;
  /** The sandbox has the bash sandy's `.handoff-enabled`. */
  bareMarker: boolean;
  warnings: string[];
}

/** `listed` is `SANDY_HANDOFF_PEERS`. It is for the workspace's own sandbox: a task has only those of `--pair`. */
export function handoffFacts(context: Context, { sandbox }: Located, listed: readonly string[]): HandoffFacts {
  const { home, userHome } = context;
  const isTask = sandbox.task !== undefined;
  const { pairs, problems } = pairsOf(home, sandbox);
  const warnings = problems.map(({ message, fix }) => `${message}. ${fix}`);
  const found = new Map(pairs.map(({ there }) => [addressOf(there), { end: there, given: [] as string[] }]));
  for (const given of isTask ? [] : listed) {
    const workspace = physicalPath(given);
    const earlier = found.get(workspace)?.given ?? [];
    found.set(workspace, { end: { workspace }, given: [...earlier, given.replace(/(?<=[^/])\/+$/, '')] });
  }
  // One list in the host's config can serve a whole group, so a workspace may well find itself in it.
  found.delete(addressOf(sandbox));

  const peers = [...found.values()].map(({ end, given }): Peer => {
    const address = addressOf(end);
    if (!end.host && !existsSync(end.workspace))
      warnings.push(`The handoff peer ${address} does not exist. ${missingPeerFix(sandbox, address, given)}`);
    return { ...partyAt(end), aliases: [...new Set(aliasesOf(end, given, userHome))].filter((it) => it !== address) };
  });
  return {
    peers,
    hasMail: isTask && namesIn(join(mailboxFolder(home, sandbox.id), INBOX)).some(isId),
    bareMarker: !isTask && existsSync(join(sandboxDir(home, sandbox.id), IN_SANDBOX.bareHandoffEnabled)),
    warnings,
  };
}

function aliasesOf(end: End, given: string[], userHome: string): string[] {
  const paths = [end.workspace, ...given].flatMap((path) =>
    end.host
      ? []
      : [path, mappedPath(path, userHome), ...(isWithin(userHome, path) ? [join('~', relative(userHome, path))] : [])],
  );
  const short = end.host || end.task ? [basename(end.workspace)] : [];
  return [...paths, ...short].map((workspace) => addressOf({ ...end, workspace }));
}

function missingPeerFix(sandbox: SandboxIdentity, address: string, given: string[]): string {
  if (given.length === 0) return `Drop it with: ${commandFor(sandbox)} --unpair ${address}`;
  return 'SANDY_HANDOFF_PEERS takes whole paths of workspaces, with no wildcards.';
}
