import { createReadStream } from 'node:fs';
import { ACTIONS, type Action, formatLetter, isTime, type Letter } from '../../handoff/format/letter.ts';
import type { HandoffView } from '../../handoff/format/mailbox.ts';
import { letterName, MAX_HOP, MAX_LETTER_BYTES, TOPIC_RULE } from '../../handoff/format/names.ts';
import { Refusal } from '../../handoff/format/refusal.ts';
import { errorCode, errorMessage, SandyError } from '../../shared/errors.ts';
import { readCapped } from '../../shared/streams.ts';
import { type Call, type Command, type Output, usageError } from './command.ts';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const BODY_HELP = `The text is Markdown of at most ${MAX_LETTER_BYTES / 1024} KiB, from FILE or else from stdin. Keep credentials out of it.`;

export const send: Command = {
  usage: 'send --to PEER --topic TOPIC [--action ACTION] [--expires WHEN] [FILE]',
  summary: 'Send a handoff, and print its id.',
  details: `${BODY_HELP}

  --to PEER        a peer's path, or its folder name if no other peer has it (see: sandy-handoff targets)
  --topic TOPIC    ${TOPIC_RULE}
  --action ACTION  what you ask for: ${ACTIONS.join(', ')}
  --expires WHEN   start no turn after this: 90m, 12h, 7d, or a time such as 2031-05-01T12:00:00Z

One that follows too soon on the last is deferred, and still gets its id. Do not send it again.`,
  options: ['to', 'topic', 'action', 'expires'],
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
  usage: 'reply ID [FILE]',
  summary: "Answer a handoff that you received, and print the handback's id.",
  details: BODY_HELP,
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
  const content = Buffer.concat([Buffer.from(formatLetter({ ...heading, body: '' })), await readBody(file)]);
  const handoff = await call.mailbox.post('send', letterName(heading.kind, heading.topic), content);
  const json = { id: handoff.id, deferred: handoff.reason === 'deferred', handoff };
  return { text: handoff.id, json, remark: remarksOn(handoff).join('\n') };
}

function remarksOn({ deferred_until: until, hop }: HandoffView): string[] {
  return [
    ...(until ? [`deferred until ${until}: it came too soon after the last one. Do not send it again.`] : []),
    ...(hop > MAX_HOP ? [`this is beyond hop ${MAX_HOP}, so it is stored but starts no turn.`] : []),
  ];
}

/** Stops one byte past the limit, which is enough for the host to refuse it. */
async function readBody(file: string | undefined): Promise<Buffer> {
  const fromStdin = file === undefined || file === '-';
  if (fromStdin && process.stdin.isTTY) throw usageError('There is no text to send.', 'Give a FILE, or pipe it in.');
  let body: Buffer;
  try {
    body = await readCapped(fromStdin ? process.stdin : createReadStream(file), MAX_LETTER_BYTES);
  } catch (error) {
    if (errorCode(error) === 'EISDIR') throw new Refusal('not_regular_file', 'That is a folder. Give a text file.');
    throw new SandyError(
      'invalid_argument',
      `The text cannot be read: ${errorMessage(error)}`,
      'Check the path of FILE.',
    );
  }
  if (body.length === 0)
    throw usageError('The text is empty.', 'Give a FILE with something in it, or pipe the text in.');
  return body;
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
