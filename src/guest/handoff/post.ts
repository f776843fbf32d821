import { createReadStream } from 'node:fs';
import { basename, resolve } from 'node:path';
import {
  type Attachment,
  attachmentNameFor,
  checkAttachments,
  MAX_ATTACHED_BYTES,
  MAX_ATTACHMENTS,
  PATCH_NAME,
  packParcel,
} from '../../handoff/format/attachments.ts';
import { ACTIONS, type Action, formatLetter, isTime, type Letter } from '../../handoff/format/letter.ts';
import type { HandoffView } from '../../handoff/format/mailbox.ts';
import { letterName, MAX_LETTER_BYTES, OPERATOR, TOPIC_RULE } from '../../handoff/format/names.ts';
import { filesIn } from '../../handoff/format/patch.ts';
import { Refusal } from '../../handoff/format/refusal.ts';
import { errorCode, errorMessage, SandyError } from '../../shared/errors.ts';
import { readCapped } from '../../shared/streams.ts';
import { type Call, type Command, type Output, usageError } from './command.ts';
import { makePatch } from './patch.ts';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const NAMED_FILES = 20;
const BODY_HELP = `The text is Markdown of at most ${MAX_LETTER_BYTES / 1024} KiB, from FILE or else from stdin. Keep credentials out of it.`;
const ATTACH_HELP = `  --attach FILE    send this file too: up to ${MAX_ATTACHMENTS} of them, and ${MAX_ATTACHED_BYTES >> 20} MiB together
  --patch [RANGE]  send these commits as a patch, such as main..HEAD. With no range, all uncommitted work
  --except PATH    leave this out of the patch`;

export const send: Command = {
  usage: 'send --to PEER --topic TOPIC [--action ACTION] [--expires WHEN] [--attach FILE]… [--patch [RANGE]] [FILE]',
  summary: 'Send a handoff, and print its id.',
  details: `${BODY_HELP}

  --to PEER        a peer's path, or its name if no other peer has it (see: sandy-handoff targets)
  --topic TOPIC    ${TOPIC_RULE}
  --action ACTION  what you ask for: ${ACTIONS.join(', ')}
  --expires WHEN   start no turn after this: 90m, 12h, 7d, or a time such as 2031-05-01T12:00:00Z
${ATTACH_HELP}

One that follows too soon on the last is deferred, and still gets its id. Do not send it again.`,
  options: ['to', 'topic', 'action', 'expires', 'attach', 'patch', 'except'],
  positionals: [0, 1],
  run: (call) =>
    postLetter(call, call.positionals[0], {
      kind: 'handoff',
      to: call.required('to'),
      topic: call.required('topic'),
      inReplyTo: null,
      action: parseAction(call.option('action')),
      expiresAt: parseExpiry(call.option('expires')),
    }),
};

export const reply: Command = {
  usage: 'reply ID [--attach FILE]… [--patch [RANGE]] [FILE]',
  summary: "Answer a handoff that you received, and print the handback's id.",
  details: `${BODY_HELP}\n\n${ATTACH_HELP}`,
  options: ['attach', 'patch', 'except'],
  positionals: [1, 2],
  run(call) {
    const id = call.mailbox.resolve(call.positionals[0] ?? '');
    // With no manifest the host will refuse it, and say why.
    const topic = call.mailbox.manifest(id)?.topic ?? 'reply';
    const heading = { kind: 'handback', topic, to: null, inReplyTo: id, action: null, expiresAt: null } as const;
    return postLetter(call, call.positionals[1], heading);
  },
};

export const ack: Command = {
  usage: 'ack ID',
  summary: 'Tell the sender that you have a handoff. It starts no turn there, and is not an answer.',
  positionals: [1, 1],
  async run({ mailbox, positionals }) {
    const handoff = await mailbox.post('ack', mailbox.resolve(positionals[0] ?? ''), Buffer.alloc(0));
    return { text: `Acknowledged ${handoff.id}.`, json: { id: handoff.id, handoff } };
  },
};

async function postLetter(call: Call, file: string | undefined, heading: Omit<Letter, 'body'>): Promise<Output> {
  const attachments = await readAttachments(call, heading.topic);
  const body = await readBody(file, attachments.length > 0);
  const letter = Buffer.concat([Buffer.from(formatLetter({ ...heading, body: '' })), body]);
  const name = letterName(heading.kind, heading.topic);
  const handoff = await (attachments.length > 0
    ? call.mailbox.post('pack', name, Buffer.from(packParcel({ letter, attachments })))
    : call.mailbox.post('send', name, letter));
  const json = { id: handoff.id, deferred: handoff.reason === 'deferred', handoff };
  return { text: handoff.id, json, remark: [...contentsOf(attachments, file), ...remarksOn(handoff)].join('\n') };
}

/** So that the sender sees what has gone, also where it meant something else. */
function contentsOf(attachments: Attachment[], file: string | undefined): string[] {
  return [
    ...(attachments.length > 0 && file !== undefined && file !== '-' ? [`the text is ${file}.`] : []),
    ...attachments.map(({ name, kind, content }) => {
      const files = kind === 'patch' ? [...new Set(filesIn(String(content)))] : [];
      const more = files.length > NAMED_FILES ? ` and ${files.length - NAMED_FILES} more` : '';
      return `attached ${name}${files.length > 0 ? `, which changes ${files.slice(0, NAMED_FILES).join(', ')}${more}` : ''}.`;
    }),
  ];
}

async function readAttachments({ all }: Call, topic: string): Promise<Attachment[]> {
  const [range, ...others] = all('patch');
  if (others.length > 0) throw usageError('A letter has one patch.', 'Give one range that holds all the commits.');
  if (range === undefined && all('except').length > 0) throw usageError('--except is for --patch.');
  const attachments: Attachment[] = [];
  if (range !== undefined) {
    const workspace = process.env.SANDY_WORKSPACE ?? process.cwd();
    const except = all('except').map((path) => resolve(path));
    const content = makePatch({ workspace, range, subject: `Uncommitted work on ${topic}`, except });
    attachments.push({ name: PATCH_NAME, kind: 'patch', content });
  }
  for (const file of all('attach')) {
    const content = await readInput(file, MAX_ATTACHED_BYTES);
    attachments.push({ name: attachmentNameFor(basename(file)), kind: 'file', content });
    checkAttachments(attachments);
  }
  return attachments;
}

function remarksOn({ deferred_until: until, hop, max_hops: maxHops, to }: HandoffView): string[] {
  return [
    ...(until ? [`deferred until ${until}: it came too soon after the last one. Do not send it again.`] : []),
    ...(hop > maxHops && to !== OPERATOR ? [`this is beyond hop ${maxHops}, so it is stored but starts no turn.`] : []),
  ];
}

async function readBody(file: string | undefined, mayBeEmpty: boolean): Promise<Buffer> {
  const path = file === '-' ? undefined : file;
  const body = path === undefined && process.stdin.isTTY ? Buffer.alloc(0) : await readInput(path, MAX_LETTER_BYTES);
  if (body.length > 0 || mayBeEmpty) return body;
  throw usageError('The text is empty.', 'Give a FILE with something in it, or pipe the text in.');
}

/** With no file it reads stdin. It stops one byte past the limit, which is enough for a refusal. */
async function readInput(file: string | undefined, maxBytes: number): Promise<Buffer> {
  try {
    return await readCapped(file === undefined ? process.stdin : createReadStream(file), maxBytes);
  } catch (error) {
    if (errorCode(error) === 'EISDIR') throw new Refusal('not_regular_file', `${file} is a folder. Give a file.`);
    throw new SandyError('invalid_argument', `The file cannot be read: ${errorMessage(error)}`, 'Check its path.');
  }
}

function parseAction(text: string | undefined): Action | null {
  const action = ACTIONS.find((known) => known === text);
  if (text !== undefined && action === undefined) throw usageError(`--action is one of ${ACTIONS.join(', ')}.`);
  return action ?? null;
}

function parseExpiry(text: string | undefined): string | null {
  if (text === undefined || isTime(text)) return text ?? null;
  const [, amount, unit = ''] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  const unitMs = UNIT_MS[unit];
  if (unitMs === undefined) throw usageError('--expires is like 90m, 12h or 7d, or a time like 2031-05-01T12:00:00Z.');
  return new Date(Date.now() + Number(amount) * unitMs).toISOString();
}
