import { readFileSync } from 'node:fs';
import { addressOf } from '../../handoff/format/address.ts';
import { describeAttachment, describeHandoff, handoffTable, quoteUntrusted } from '../../handoff/format/display.ts';
import { splitFrontMatter } from '../../handoff/format/letter.ts';
import type { HandoffView, Manifest, PeerStatus } from '../../handoff/format/mailbox.ts';
import { DEFAULT_MAX_HOPS, OPERATOR } from '../../handoff/format/names.ts';
import { SandyError } from '../../shared/errors.ts';
import { table } from '../../shared/table.ts';
import { printable, printableLines } from '../../shared/text.ts';
import { poll } from '../../shared/waiting.ts';
import { type Command, usageError } from './command.ts';
import { type GuestMailbox, unknownId } from './mailbox.ts';

const DEFAULT_WAIT_SECONDS = 60;
const SHOWN_NOTES = 5;
const TARGET_STATES: Record<PeerStatus['state'], string> = {
  running: 'running',
  stopped: 'stopped: mail waits for its next launch',
  remote: 'on another machine: mail waits while that is away',
  target_not_launched: 'cannot receive: not launched with handoff on',
  not_in_target_peers: 'cannot receive: it does not list this workspace',
  unpaired: 'cannot receive: the operator unpaired it',
};

export const targets: Command = {
  usage: 'targets',
  summary: 'List the peers that you can send to.',
  positionals: [0, 0],
  run({ mailbox }) {
    const file = mailbox.targets();
    if (file === undefined)
      throw new SandyError('not_found', 'The host has not listed the peers yet.', 'Try again in a moment.');
    const rows = file.targets.map(({ name, workspace, state }) => [name, workspace, TARGET_STATES[state]]);
    return {
      text: `${table([['NAME', 'PATH', 'STATE'], ...rows]).join('\n')}\n\nSends left in this launch: ${file.sends_left}`,
      json: { workspace: file.workspace, sends_left: file.sends_left, targets: file.targets },
    };
  },
};

export const list: Command = {
  usage: 'list',
  summary: "List what this sandbox received and sent, and the host's latest notes.",
  positionals: [0, 0],
  run({ mailbox }) {
    const views = mailbox.views();
    const notes = mailbox.notes();
    const section = (title: string, direction: string): string[] => {
      const some = views.filter((view) => view.direction === direction).map(({ handoff }) => handoff);
      return some.length > 0 ? [`${title}\n${handoffTable(some)}`] : [];
    };
    const latest = notes.slice(-SHOWN_NOTES).map(({ text }) => `- ${printableLines(text).replace(/\n+/g, ' ')}`);
    const sections = [...section('Received', 'received'), ...section('Sent', 'sent')];
    if (latest.length > 0) sections.push(['Notes from sandy', ...latest].join('\n'));
    return {
      text: sections.join('\n\n') || 'No handoffs.',
      json: { handoffs: views.map(({ direction, handoff }) => ({ direction, ...handoff })), notes },
    };
  },
};

export const read: Command = {
  usage: 'read ID [ATTACHMENT] [--raw]',
  summary:
    'Print a handoff that you received, or one of its attachments. The text is quoted, because another agent wrote it.',
  details: `Reading tells the sender nothing. Use ack or reply for that.

  --raw  the exact bytes, for a pipe: sandy-handoff read ID changes.patch --raw | git am -k`,
  switches: ['raw'],
  positionals: [1, 2],
  run({ mailbox, positionals, option }) {
    const id = mailbox.resolve(positionals[0] ?? '');
    const manifest = mailbox.manifest(id);
    if (manifest === undefined && mailbox.view(id) === undefined) throw unknownId(id);
    if (manifest === undefined) {
      throw new SandyError(
        'not_found',
        `${id} is not in the inbox: you sent it, or it was rejected.`,
        `See sandy-handoff status ${id}.`,
      );
    }
    const [, name] = positionals;
    const names = manifest.attachments?.map((one) => one.name) ?? [];
    if (name !== undefined && !names.includes(name))
      throw new SandyError(
        'not_found',
        `It has no attachment named ${printable(name)}.`,
        `It has: ${names.join(', ') || 'none'}`,
      );
    const path = name === undefined ? mailbox.letterPath(manifest) : mailbox.attachmentPath(manifest, name);
    const content =
      name === undefined ? Buffer.from(splitFrontMatter(readFileSync(path, 'utf8'))?.body ?? '') : readFileSync(path);
    if (option('raw') !== undefined) {
      if (option('json') !== undefined) throw usageError('--raw and --json do not go together.');
      return { text: process.stdout.isTTY ? printableLines(String(content)) : content };
    }
    const body = quoteUntrusted(String(content));
    if (name !== undefined) return { text: body, json: { id, manifest, path, body } };
    const attached = manifest.attachments?.map(
      (one) => `Attached: ${describeAttachment(one)}, at ${mailbox.attachmentPath(manifest, one.name)}`,
    );
    const closing = closingLine(manifest, mailbox.view(id)?.handoff);
    return {
      text: [heading(manifest), body, ...(attached ? [attached.join('\n')] : []), closing].join('\n\n'),
      json: { id, manifest, path, body },
    };
  },
};

export const status: Command = {
  usage: 'status ID',
  summary: 'Show whether a handoff was stored, notified, acknowledged and answered.',
  details: 'These are four separate facts. None follows from another.',
  positionals: [1, 1],
  run({ mailbox, positionals }) {
    const handoff = viewOf(mailbox, positionals[0] ?? '');
    return { text: describeHandoff(handoff), json: { id: handoff.id, handoff } };
  },
};

export const wait: Command = {
  usage: 'wait ID --for acknowledged|answered [--timeout SECONDS]',
  summary: 'Wait for a receipt or for a handback.',
  details: `It gives up after ${DEFAULT_WAIT_SECONDS} seconds unless told otherwise, and at once if the handoff was rejected.
Giving up exits with 1 and cancels nothing: wait again, and do not send it again.`,
  options: ['for', 'timeout'],
  positionals: [1, 1],
  async run({ mailbox, positionals, option, required }) {
    const fact = required('for');
    if (fact !== 'acknowledged' && fact !== 'answered') throw usageError('--for is acknowledged or answered.');
    const seconds = option('timeout') ?? String(DEFAULT_WAIT_SECONDS);
    if (!/^\d{1,6}(\.\d+)?$/.test(seconds)) throw usageError('--timeout is a number of seconds.');
    let handoff = viewOf(mailbox, positionals[0] ?? '');
    const ended = await poll({ timeoutMs: Number(seconds) * 1000, everyMs: 50 }, () => {
      handoff = mailbox.view(handoff.id)?.handoff ?? handoff;
      return handoff[`${fact}_at`] !== null ? 'satisfied' : isDead(handoff) && 'ended';
    });
    const outcome = ended ?? 'timed_out';
    const remarks = {
      satisfied: fact === 'answered' ? `answered. Read it with: sandy-handoff read ${handoff.answered_by}` : undefined,
      ended: `it will not be ${fact}. ${handoff.detail}`,
      timed_out: `not ${fact} after ${seconds} s. It may still be: wait again, and do not send it again.`,
    };
    const json = { id: handoff.id, outcome, handoff };
    return { text: describeHandoff(handoff), json, remark: remarks[outcome], failed: outcome !== 'satisfied' };
  },
};

function viewOf(mailbox: GuestMailbox, given: string): HandoffView {
  const view = mailbox.view(mailbox.resolve(given));
  if (view === undefined) throw unknownId(given);
  return view.handoff;
}

/** True when no receipt or answer can come any more, so that a wait is pointless. */
function isDead({ reason, stored_at }: HandoffView): boolean {
  const ended = stored_at === null ? ['expired', 'consent_withdrawn', 'refused_remotely', 'quarantined'] : [];
  return ['rejected', 'unpaired', ...ended].includes(reason ?? '');
}

function heading(manifest: Manifest): string {
  const { kind, topic, id, hop, in_reply_to, requested_action } = manifest;
  const from = addressOf({ workspace: manifest.from_workspace, task: manifest.from_task, host: manifest.from_host });
  return [
    `A ${kind} on "${topic}" from ${printable(from)} (hop ${hop}), with the id ${id}.`,
    ...(in_reply_to ? [`It replies to ${in_reply_to}.`] : []),
    ...(requested_action ? [`Requested action: ${requested_action}.`] : []),
  ].join('\n');
}

function closingLine({ id, hop, from_sandbox }: Manifest, view: HandoffView | undefined): string {
  if (view?.reason === 'expired' || view?.reason === 'unpaired')
    return `${view.detail} Ask your operator before you act.`;
  if (hop >= (view?.max_hops ?? DEFAULT_MAX_HOPS) && from_sandbox !== OPERATOR)
    return `This ends the exchange: a reply would start no turn. Confirm receipt with: sandy-handoff ack ${id}`;
  return `Confirm receipt with: sandy-handoff ack ${id}\nAnswer or decline with: sandy-handoff reply ${id} FILE`;
}
