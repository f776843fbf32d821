import { join } from 'node:path';
import { INBOX, OUTBOX, STATUS, TARGETS_FILE } from '../handoff/format/mailbox.ts';
import type { RelaySettings } from '../handoff/relay/settings.ts';
import { HANDOFF_SKILL } from '../handoff/skill.ts';
import { prettyJson } from '../shared/json.ts';
import { FIXED_HOME } from '../shared/layout.ts';
import type { BindMount } from '../shared/mounts.ts';
import { isWithin } from '../shared/paths.ts';
import { mailboxFolder } from '../store/handoff-layout.ts';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

export type HandoffPlan = Pick<RelaySettings, 'peers' | 'autoTurn' | 'maxHops' | 'holds' | 'quota' | 'intervalMs'>;

/** The mount point to use when the workspace overlaps the usual one. */
const SPARE_MAILBOX = '/run/sandy-handoff';

/** With no peers and no bare folders it adds nothing at all. */
export function planHandoff(input: PlanInput): { handoff?: HandoffPlan; parts: PlanPart[] } {
  const { config, facts } = input;
  const { peers, hasMail, warnings } = facts.handoff;
  const parts = [{ warnings }, bareFolders(input)];
  if (peers.length === 0 && !hasMail) return { parts };

  const source = mailboxFolder(facts.home, facts.sandbox.id);
  const usual = `${facts.sandboxHome}/handoff`;
  const target = overlaps(usual, facts.workspace.sandboxPath) ? SPARE_MAILBOX : usual;
  const mailbox: PlanPart = {
    mounts: [
      ...mailboxMounts(source, target, [OUTBOX, INBOX, STATUS]),
      {
        kind: 'file',
        role: 'generated',
        target: `${target}/peers.json`,
        content: prettyJson({ version: 1, peers, status: TARGETS_FILE }),
      },
    ],
    env: { SANDY_HANDOFF_HOME: target },
    skills: [HANDOFF_SKILL],
  };
  const handoff = {
    peers,
    autoTurn: config.SANDY_HANDOFF_AUTO_TURN,
    maxHops: config.SANDY_HANDOFF_MAX_HOPS,
    holds: config.SANDY_HANDOFF_HOLD,
    quota: config.SANDY_HANDOFF_QUOTA,
    intervalMs: config.SANDY_HANDOFF_INTERVAL * 1000,
  };
  return { handoff, parts: [...parts, mailbox] };
}

/** The bash sandy's two folders, which sandy mounts and otherwise leaves alone. */
function bareFolders({ config, facts }: PlanInput): PlanPart {
  if (!config.SANDY_HANDOFF_DIRS && !facts.handoff.bareMarker) return {};
  const target = `${facts.sandboxHome}/.handoff`;
  if (overlaps(target, facts.workspace.sandboxPath)) {
    return { warnings: ['The ~/.handoff folders are not mounted, because the workspace lies there.'] };
  }
  const source = join(sandboxDir(facts.home, facts.sandbox.id), STATE_DIRS.bareHandoff);
  // A relay of the user's own may find them by their old names in the engine's list of mounts.
  const aliasOf = (path: string): string => FIXED_HOME + path.slice(facts.sandboxHome.length);
  return { mounts: mailboxMounts(source, target, [OUTBOX, INBOX]).map((it) => ({ ...it, alias: aliasOf(it.target) })) };
}

function mailboxMounts(source: string, target: string, folders: string[]): BindMount[] {
  return folders.map((name) => ({
    kind: 'bind',
    role: 'mailbox',
    source: join(source, name),
    target: `${target}/${name}`,
    readOnly: name !== OUTBOX,
    create: 'folder',
  }));
}

function overlaps(one: string, other: string): boolean {
  return isWithin(one, other) || isWithin(other, one);
}
