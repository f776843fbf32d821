import * as v from 'valibot';
import { Deadline } from '../../agents/delivery/deadline.ts';
import { addressOf } from '../../handoff/peer/list.ts';
import type { Operation } from '../../handoff/peer/operation.ts';
import type { Context } from '../../host/context.ts';
import * as ledger from '../ledger.ts';
import type { Ledger, LedgerWaitOptions, ListedTarget, TargetList } from './ledger-types.ts';
import { checked, operation, Signal, Text } from './operation.ts';

const DEFAULT_TIMEOUT_MS = 25_000;
const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000;

const Flag = v.optional(v.boolean());
const WaitFor = v.optional(v.picklist(['acknowledged', 'answered']));
const WAIT = {
  signal: Signal,
  timeoutMs: v.optional(
    v.pipe(
      v.number(),
      v.check((it) => it >= 1 && it <= MAX_TIMEOUT_MS, `must be from 1 to ${MAX_TIMEOUT_MS}`),
    ),
  ),
};
const ROUTED = {
  ...WAIT,
  routeOptions: v.optional(v.record(v.string(), v.optional(v.union([v.string(), v.boolean()])))),
};
const MESSAGE = { ...ROUTED, to: Text, body: v.string(), targetGeneration: v.optional(Text) };
const SCHEMAS = {
  targets: v.strictObject({ ...ROUTED, agent: v.optional(Text), all: Flag }),
  prepare: v.strictObject(MESSAGE),
  send: v.strictObject({
    ...MESSAGE,
    correlationId: v.optional(Text),
    requestAck: Flag,
    waitFor: WaitFor,
    dryRun: Flag,
    replyTo: v.optional(Text),
    anonymous: Flag,
  }),
  wait: v.strictObject({ ...WAIT, waitFor: WaitFor }),
};

export function ledgerOf(newContext: () => Context): Ledger {
  const call = <T>(
    name: keyof typeof SCHEMAS,
    options: LedgerWaitOptions,
    action: (it: Operation) => Promise<T>,
  ): Promise<T> =>
    operation([options?.signal], (signal) => {
      checked<unknown>(`${name}()`, SCHEMAS[name], options);
      return action({ deadline: new Deadline(options.timeoutMs ?? DEFAULT_TIMEOUT_MS, signal), context: newContext() });
    });
  return {
    init: () => operation([], () => ({ ledgerEpoch: ledger.ensureLedger(newContext().home) })),
    targets: (options = {}) =>
      call('targets', options, async (it) => {
        const { outcome, data } = await ledger.listRecipients(it, options);
        const sessions = data.sessions.map((row) => ({ ...row, to: addressOf(row) }) as ListedTarget);
        return {
          ...data,
          ok: outcome === 'done',
          sessions,
          unreachable: data.unreachable as TargetList['unreachable'],
        };
      }),
    prepare: (options) => call('prepare', options, async (it) => (await ledger.prepare(it, options)).data),
    send: (options) =>
      call('send', options, async (it) => {
        const { outcome, data } = await ledger.send(it, options);
        return { ...data, ok: outcome === 'done' };
      }),
    status: (id) =>
      operation([], () => ledger.intentStatus(newContext().home, checked("status()'s id", Text, id)).data),
    wait: (id, options = {}) =>
      call('wait', options, async (it) => {
        checked("wait()'s id", Text, id);
        const { outcome, data } = await (options.waitFor === 'answered'
          ? ledger.waitForAnswer(it, id)
          : ledger.waitFor(it, id, 'acknowledged'));
        if (outcome === 'stopped') options.signal?.throwIfAborted();
        return { ...data, ok: outcome === 'done' };
      }),
  };
}
