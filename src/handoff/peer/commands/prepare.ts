import { Budget } from '../../../agents/delivery/budget.ts';
import { bind, destinationOf, resolveTarget } from '../binding.ts';
import type { Call, Outcome } from '../call.ts';
import { readBody } from '../input.ts';
import { Journal } from '../journal.ts';
import { routeFor } from '../machine.ts';
import { whole } from '../options.ts';
import { report } from '../public-view.ts';

/** For people, the id alone. */
export async function prepare(call: Call): Promise<Outcome> {
  const { context, options, signal } = call;
  const budget = Budget.ofSeconds(whole(options, 'wait-timeout'), signal);
  const destination = destinationOf(call, budget);
  const journal = new Journal(context.home);
  const order = { ...destination, body: await readBody(options, budget) };
  (await routeFor(order.address.to)).compose({ body: order.body, claims: [] });
  const target = await resolveTarget(order);
  const intent = bind(journal, order, target);
  return { json: { ...target.shown, ...report(intent, journal.clock()).json }, text: intent.id };
}
