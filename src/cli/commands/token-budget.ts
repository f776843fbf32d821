import { setTokenBudget } from '../../api/usage.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { refuseSubdirectory } from '../target.ts';

/** `--token-budget TOKENS`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const given = flags.get('--token-budget') ?? '';
  if (!/^[1-9]\d{0,14}$/.test(given))
    throw new SandyError('invalid_argument', `"${given}" is not a number of tokens.`, 'Write it like 2000000.');
  const { sandbox } = locateSandbox(context, flags.get('--workspace'), flags.get('--task'));
  refuseSubdirectory(context, invocation, sandbox);
  const { total_tokens: used } = await setTokenBudget(context, sandbox, Number(given));
  context.log.info(`This run may use ${given} tokens in all, and has used ${used}.`);
  return 0;
}
