import * as v from 'valibot';
import type { Context } from '../../host/context.ts';
import { applyPatch } from '../handoff-patch.ts';
import { Handoffs } from '../handoffs.ts';
import { dialledPairs, exchangeWith, pair, unpair } from '../pairs.ts';
import type { HandoffControls } from './handoff-types.ts';
import { readOptions } from './launch-options.ts';
import { checked, operation, Signal, Text, untilAborted } from './operation.ts';

const Task = v.optional(Text);
const SCHEMAS = {
  pair: v.strictObject({ task: Task, incoming: v.optional(v.boolean()) }),
  unpair: v.strictObject({ task: Task }),
  list: v.strictObject({ workspace: v.optional(Text) }),
  apply: v.strictObject({ task: Task, approve: v.optional(v.function()), signal: Signal }),
};

export function handoffControls(newContext: () => Context): HandoffControls {
  const withHandoffs = <T>(action: (all: Handoffs) => T | Promise<T>, signal?: AbortSignal): Promise<T> =>
    operation([signal], async (own) => {
      const context = newContext();
      const all = new Handoffs(context);
      const result = await untilAborted(own, Promise.resolve(action(all)));
      for (const fault of all.faults) context.log.warn(fault);
      return result;
    });
  const pairing =
    (name: 'pair' | 'unpair') =>
    (one: string, other: string, options: object = {}) =>
      operation([], () => {
        const ends = { workspace: checked(`${name}()`, Text, one), other: checked(`${name}()`, Text, other) };
        ({ pair, unpair })[name](newContext(), { ...checked(`${name}()`, SCHEMAS[name], options), ...ends });
      });
  return {
    pair: pairing('pair'),
    unpair: pairing('unpair'),
    exchange: ({ signal } = {}) =>
      operation([signal], (own) => {
        const context = newContext();
        return exchangeWith(context, dialledPairs(context), own);
      }),
    list: (filter = {}) => withHandoffs((all) => all.list(checked('list()', SCHEMAS.list, filter).workspace).handoffs),
    show: (id) => withHandoffs((all) => all.show(checked("show()'s id", Text, id))),
    thread: (id) => withHandoffs((all) => all.thread(checked("thread()'s id", Text, id))),
    approve: (id, { signal } = {}) =>
      withHandoffs(async (all) => (await all.approve(checked("approve()'s id", Text, id))).handoff, signal),
    reject: (id) => withHandoffs((all) => all.reject(checked("reject()'s id", Text, id)).handoff),
    apply: (id, options = {}) =>
      operation([options?.signal], (signal) => {
        const context = newContext();
        const request = {
          id: checked("apply()'s id", Text, id),
          task: checked('apply()', SCHEMAS.apply, options).task,
        };
        const { approve } = options;
        return applyPatch(
          context,
          request,
          (end) => readOptions(context, { ...end, approve }, 'open', signal).launch,
          signal,
        );
      }),
  };
}
