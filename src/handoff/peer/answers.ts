// Waits for a sandbox's handback to a message. Such a wait only reads, so it may be long and is not recorded.
import type { Deadline } from '../../agents/delivery/deadline.ts';
import { startHandoffs } from '../context.ts';
import { splitFrontMatter } from '../format/letter.ts';
import type { AttachmentInfo } from '../format/mailbox.ts';
import { OPERATOR } from '../format/names.ts';
import type { Intent } from '../ledger/intent.ts';
import { isDialled } from '../pairs.ts';
import { partyAt } from '../peers.ts';
import { dial } from '../remote/dial.ts';
import { mayStillBeAcknowledged, submissionOf } from './history.ts';
import type { Operation, OperationResult } from './operation.ts';
import { type IntentReport, report } from './public-view.ts';
import { SenderLedger } from './sender-ledger.ts';
import { remoteMachine } from './ssh.ts';

const POLL_MS = 100;
const RETRY_MS = 5000;

/** `body` and the attachments are untrusted. */
export interface Answer {
  id: string;
  body: string;
  /** `path` is on the sandbox's host. */
  attachments: (AttachmentInfo & { path: string })[];
}

export type AnswerReport =
  ({ status: 'answered' } & Answer) | { status: 'timed_out' | 'stopped' | 'unsupported' | 'failed' };

export async function waitForAnswer(
  operation: Operation,
  id: string,
): Promise<OperationResult<IntentReport['data'] & { answer: AnswerReport }>> {
  const ledger = new SenderLedger(operation.context.home, id);
  const intent = ledger.read(id);
  const { host, route } = intent.binding;
  const answer: AnswerReport =
    route !== 'sandbox'
      ? { status: 'unsupported' }
      : await poll(
          ledger,
          id,
          operation.deadline,
          host === undefined ? courierFor(operation, ledger, intent) : remoteFetcher(operation, host, id),
        );
  const history = report(ledger.read(id), ledger.clock());
  const outcome = answer.status === 'answered' ? 'done' : answer.status === 'stopped' ? 'stopped' : 'failed';
  return { outcome, data: { ...history.data, answer }, history };
}

/** The first handback to this mail, if the ledger has one that its asker may read. */
export function answerTo(ledger: SenderLedger, { answered }: Intent): Answer | undefined {
  const handback = answered && ledger.read(answered.by);
  if (!handback) return undefined;
  const { id, mail } = handback;
  const attachments = (mail?.attachments ?? []).map((one) => ({
    ...one,
    path: ledger.store.attachmentPath(id, one.name),
  }));
  return { id, body: splitFrontMatter(ledger.store.body(handback).toString())?.body ?? '', attachments };
}

async function poll(
  ledger: SenderLedger,
  id: string,
  deadline: Deadline,
  fetch: (() => Promise<Answer | undefined>) | undefined,
): Promise<AnswerReport> {
  for (; ; await deadline.pause(POLL_MS)) {
    const [intent, now] = [ledger.read(id), ledger.clock()];
    const submission = submissionOf(intent, now);
    const isHopeless =
      submission === 'refused' || (intent.mail && !intent.acknowledged && !mayStillBeAcknowledged(intent, now));
    const answer = fetch && !isHopeless ? await fetch() : answerTo(ledger, intent);
    if (answer) return { status: 'answered', ...answer };
    if (deadline.signal.aborted) return { status: 'stopped' };
    if (isHopeless || intent.refused?.reason === 'rejected') return { status: 'failed' };
    if (deadline.isOver) return { status: 'timed_out' };
  }
}

/** The answer to a sandbox's mail to another machine comes only with an exchange, and no supervisor may run to make one. */
function courierFor(
  { context, deadline }: Operation,
  ledger: SenderLedger,
  { id, mail }: Intent,
): (() => Promise<Answer | undefined>) | undefined {
  const ends = mail && { here: partyAt(mail.from), there: partyAt(mail.to) };
  if (!ends || !isDialled(context.home, ends)) return undefined;
  const handoffs = startHandoffs({ sandyHome: context.home, actor: OPERATOR, report: () => undefined });
  const stored = (): Answer | undefined => answerTo(ledger, ledger.read(id));
  return async () => {
    if (!stored())
      await dial(handoffs, context, ends, AbortSignal.any([deadline.signal, AbortSignal.timeout(deadline.leftMs)]));
    if (!stored()) await deadline.pause(RETRY_MS);
    return stored();
  };
}

/** The other machine holds each request for up to a minute. */
function remoteFetcher(operation: Operation, host: string, id: string): () => Promise<Answer | undefined> {
  const machine = remoteMachine(operation, host);
  return async () => {
    const answer = await machine.awaitAnswer(id).catch(() => undefined);
    if (!answer) await operation.deadline.pause(RETRY_MS);
    return answer;
  };
}
