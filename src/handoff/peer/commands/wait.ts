import { Budget } from '../../../agents/delivery/budget.ts';
import type { Call, Outcome } from '../call.ts';
import { acknowledgedAt } from '../history.ts';
import { Journal } from '../journal.ts';
import { correlationId, waitTarget, whole } from '../options.ts';
import { report } from '../public-view.ts';
import { remoteMachine } from '../ssh.ts';
import { beginWait, endWait } from '../steps.ts';
import { awaitReceipt, exitStatusOf, hopeless, remoteLook } from '../waiting.ts';

export async function wait({ context, options, signal }: Call): Promise<Outcome> {
  const [id, wanted] = [correlationId(options), waitTarget(options)];
  const budget = Budget.ofSeconds(whole(options, 'wait-timeout'), signal);
  const journal = new Journal(context.home, id);
  const intent = journal.read(id);
  const { host } = intent.binding;
  const look =
    host === undefined ? undefined : remoteLook(journal, intent, remoteMachine(context, host, options, budget), budget);
  // The operator's confirmation satisfies a wait also on a route with no receipts of its own.
  const obstacle =
    wanted === 'acknowledged' && acknowledgedAt(intent, journal.clock()) ? undefined : hopeless(intent, wanted, budget);
  const operationId = beginWait(journal, id, wanted, budget.leftMs);
  const result = obstacle
    ? endWait(journal, id, operationId, obstacle)
    : await awaitReceipt(journal, id, operationId, budget, look);
  return { ...report(journal.read(id), journal.clock()), status: exitStatusOf(result) };
}
