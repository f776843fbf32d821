import { addressOf, bind, resolveTarget } from '../binding.ts';
import { Budget } from '../budget.ts';
import type { Call, Outcome } from '../call.ts';
import { readBody } from '../input.ts';
import { Journal } from '../journal.ts';
import { whole } from '../options.ts';
import { report } from '../public-view.ts';
import { routeFor } from '../routes/index.ts';
import { machineFor } from '../ssh.ts';

/** For people, the id alone. */
export async function prepare({ context, options, signal }: Call): Promise<Outcome> {
  const budget = Budget.ofSeconds(whole(options, 'wait-timeout'), signal);
  const where = {
    machine: machineFor(context, options, budget),
    address: addressOf(options),
    generation: options['target-generation'],
  };
  const journal = new Journal(context.home);
  const order = { ...where, body: await readBody(options, budget) };
  routeFor(order.address.to).compose({ body: order.body, claims: [] });
  const target = await resolveTarget(order);
  const intent = bind(journal, order, target);
  return { json: { ...target.shown, ...report(intent, journal.clock()).json }, text: intent.id };
}
