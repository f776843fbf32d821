// Approvals of a workspace's settings, kept compatible with the bash sandy. That program asks about fewer keys, and
// rejects a `passive` approval whose hash covers any other. So a workspace that sets both kinds of key gets two files:
// a `passive` one with the hash that both programs compute, and a `settings` one that covers everything.
import type { Context } from '../host/context.ts';
import { sha256 } from '../shared/hash.ts';
import { isOlder } from '../shared/release.ts';
import { byteOrder } from '../shared/text.ts';
import { type Approval, isApproved } from './approvals.ts';
import type { Setting } from './file.ts';
import { isKeyName, KEYS } from './keys.ts';

interface WorkspaceSettings {
  own: Setting[];
  /** Those of `own` that loosen the sandbox. */
  gated: Setting[];
  /** The lines of the workspace's files. */
  lines: string[];
}

type Assignment = Pick<Setting, 'name' | 'text'>;

/** The bash sandy puts these in an approval whatever the host says, so they count towards its hash. */
const ALWAYS_HASHED = [
  'SANDY_EGRESS_NO_ISOLATION=1',
  'SANDY_EGRESS_STRICT=0',
  'SANDY_EGRESS_PROXY=0',
  'SANDY_ALLOW_WORKFLOW_EDIT=1',
];

/** Of the settings that need approval, those that lack it, and the approvals that would cover them all. */
export function judgeApprovals(
  { home, env }: Context,
  workspace: string,
  { own, gated, lines }: WorkspaceSettings,
): { pending: Setting[]; approvals: Approval[] } {
  const whole = approvalOf(workspace, [...gated, ...own.filter(isAlwaysHashed)]);
  const apart: Approval = { ...whole, kind: 'settings' };
  const ofBash = lines.flatMap(readAsBash).filter((it) => isGatedByBash(it) && !env[it.name]);
  const shared = approvalOf(workspace, ofBash.map(withoutLoneEquals));
  // A line that the two programs read differently, such as one with a comment, is approved in each on its own.
  const [bashLines, ownLines] = [new Set(ofBash.map(lineOf)), new Set(own.map(lineOf))];
  const isShared = (one: Assignment): boolean => bashLines.has(lineOf(one));
  const agree = ofBash.every((one) => ownLines.has(lineOf(one)));
  const approvals = ofBash.length === 0 || shared.hash === whole.hash ? [whole] : agree ? [shared, apart] : [apart];
  if ([whole, apart].some((it) => isApproved(home, it))) return { pending: [], approvals };
  return { pending: isApproved(home, shared) ? gated.filter((it) => !isShared(it)) : gated, approvals };
}

function approvalOf(workspace: string, settings: Assignment[]): Approval {
  const sorted = (texts: string[]): string[] => [...new Set(texts)].sort(byteOrder);
  const hash = sha256(sorted(settings.map(lineOf)).join('\n'));
  return { kind: 'passive', workspace, hash, names: sorted(settings.map(({ name }) => name)) };
}

function lineOf({ name, text }: Assignment): string {
  return `${name}=${text}`;
}

function isAlwaysHashed(it: Assignment): boolean {
  return ALWAYS_HASHED.includes(lineOf(it)) || (isKeyName(it.name) && KEYS[it.name].tier === 'privileged');
}

function isGatedByBash(it: Assignment): boolean {
  return isAlwaysHashed(it) && isKeyName(it.name) && isOlder(KEYS[it.name].since, '1.8.0');
}

/** Parses a line as the bash sandy does: no `export`, indent or comment, and a quote at either end is dropped. */
function readAsBash(line: string): Assignment[] {
  const [, name, value = ''] = /^([A-Z_]+)=(.+)$/s.exec(line) ?? [];
  return name ? [{ name, text: value.replace(/^"|"$/g, '').replace(/^'|'$/g, '') }] : [];
}

/** The bash sandy drops a value's final `=` if it is the only one, as in some base64 keys. Its hash reflects that. */
function withoutLoneEquals({ name, text }: Assignment): Assignment {
  return { name, text: text.replace(/^([^=]*)=$/, '$1') };
}
