// Another machine's agents, through its own sandy-peer. Each request is one JSON line on stdin, never part of a command.

import * as v from 'valibot';
import { runBefore } from '../../agents/delivery/deadline.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import { printable } from '../../shared/text.ts';
import { IdSchema, type Stamp } from '../../store/schemas/ledger.ts';
import { ATTACHMENT_KINDS } from '../format/attachments.ts';
import type { Answer } from './answers.ts';
import { HOST_AGENTS, type Machine, thisMachine } from './machine.ts';
import type { Operation } from './operation.ts';
import { sshArguments } from './ssh-arguments.ts';

const REMOTE_FLAG = '--answer-request';
export const REMOTE_VERSION = 1;

const Short = v.pipe(v.string(), v.maxLength(4096));
const Shown = v.record(v.string(), v.unknown());
export const RecipientSchema = v.object({
  route: v.picklist(['sandbox', ...HOST_AGENTS]),
  id: Short,
  generation: v.nullable(v.pipe(v.string(), v.maxLength(256))),
  context: v.optional(Short),
  shown: Shown,
});
const Resolved = v.object({
  target: RecipientSchema,
  anchor: v.object({ utcMs: v.number(), bootId: Short, monotonicMs: v.number() }),
});
const Delivered = v.object({
  outcome: v.picklist(['submitted', 'refused', 'unknown']),
  reason: v.optional(Short),
  error: v.optional(Short),
  shown: v.optional(Shown),
});
const Listed = v.object({ sessions: v.array(Shown), errors: v.array(Short), unreachable: v.optional(v.array(Shown)) });
const Attached = v.object({
  name: Short,
  kind: v.picklist(ATTACHMENT_KINDS),
  bytes: v.number(),
  sha256: Short,
  path: Short,
});
const Awaited = v.object({
  receiptId: v.optional(v.pipe(v.string(), v.uuid())),
  answer: v.optional(v.object({ id: IdSchema, body: v.string(), attachments: v.array(Attached) })),
});

export interface Remote extends Machine {
  /** Waits there for the sandbox's receipt for this id, and gives the receipt's id. */
  awaitReceipt(id: string): Promise<string | undefined>;
  awaitAnswer(id: string): Promise<Answer | undefined>;
}

export function machineFor(operation: Operation): Machine | Remote {
  const host = operation.ssh?.host;
  return host === undefined ? thisMachine(operation.context, operation.deadline) : remoteMachine(operation, host);
}

export function remoteMachine({ context, deadline, ssh = {} }: Operation, host: string): Remote {
  const argv = ['ssh', ...sshArguments(host, ssh), 'sandy-peer', REMOTE_FLAG] as const;
  let identity: JsonObject = {};
  let origin: { anchor: Stamp; forMs: number } | undefined;
  const ask = async <T>(schema: v.GenericSchema<unknown, T>, request: JsonObject): Promise<T> => {
    const line = JSON.stringify({ version: REMOTE_VERSION, forMs: deadline.leftMs, ...request });
    // In the caller's folder, where the relative path of a key file starts.
    const { stdout, stderr, complaint } = await runBefore(deadline, argv, context.env, {
      input: `${line}\n`,
      cwd: context.cwd,
    });
    // A login script may print first. A whole answer counts even if the connection then broke.
    const answer = parseObject(lastLineOf(stdout ?? ''));
    const result = v.safeParse(schema, answer?.result, { abortEarly: true });
    // ssh prints this before the other side can print anything.
    const fingerprint = /^debug1: Server host key: \S+ (SHA256:\S+)/m.exec(stderr)?.[1];
    if (fingerprint) identity = { sshIdentity: { status: answer ? 'verified' : 'observed', fingerprint } };
    if (result.success) return result.output;
    if (answer?.reason === undefined) deadline.signal.throwIfAborted();
    throw new PeerError(
      shownText(answer?.reason, 'remote_unavailable'),
      shownText(answer?.error, `${host} gave no answer. ${complaint}`),
      shownText(answer?.fix, `Check that "ssh ${host} sandy-peer --version" works with no prompt.`),
      { exitCode: answer?.exitCode === 2 ? 2 : 1 },
    );
  };
  return {
    host,
    list: (listing) => ask(Listed, { do: 'list', options: listing }).then((listed) => ({ ...listed, shown: identity })),
    async resolve(address) {
      const { target, anchor } = await ask(Resolved, { do: 'resolve', address });
      // The remote deadline counts from this reading of the remote clock, so a delayed request cannot be delivered
      // late.
      origin = { anchor, forMs: deadline.leftMs };
      return { ...target, shown: { ...target.shown, ...identity } };
    },
    deliver: (address, target, message) =>
      ask(Delivered, { do: 'deliver', address, target, parcel: message, ...origin }).catch((error) => ({
        outcome: 'unknown' as const,
        error: error.message,
      })),
    awaitReceipt: async (id) => (await ask(Awaited, { do: 'await', id })).receiptId,
    awaitAnswer: async (id) => (await ask(Awaited, { do: 'await', for: 'answered', id })).answer,
  };
}

function shownText(said: unknown, otherwise: string): string {
  return printable(typeof said === 'string' ? said : otherwise).slice(0, 1000);
}

/** `undefined` unless it is whole. Only a line feed ends a line: JSON leaves U+2028 and U+2029 unescaped. */
function lastLineOf(text: string): string | undefined {
  return text.endsWith('\n') ? text.slice(text.lastIndexOf('\n', text.length - 2) + 1) : undefined;
}
