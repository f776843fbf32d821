import { machineState } from '../../api/upkeep/state.ts';
import type { Context } from '../../host/context.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';

export async function run(context: Context, { rest }: Invocation): Promise<number> {
  printJson(`${JSON.stringify(await machineState(context, rest[0] !== 'light'))}\n`);
  return 0;
}
