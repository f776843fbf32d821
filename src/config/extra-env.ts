import type { Context } from '../host/context.ts';
import { isKeyName } from './keys.ts';
import type { Sources } from './load.ts';

/** The variables that `SANDY_EXTRA_ENV` names. The names needed approval, so a value may come from any source. */
export function extraEnv({ env, log }: Context, sources: Sources, names: string[]): Record<string, string> {
  const values: Record<string, string> = {};
  for (const name of names) {
    const skip = (why: string): void => log.warn(`SANDY_EXTRA_ENV: ${name} is left out, since ${why}.`);
    const value = env[name] ?? [...sources.host, ...sources.workspace].findLast((it) => it.name === name)?.text;
    if (isKeyName(name)) skip("it is one of sandy's own settings");
    else if (value === undefined) skip('nothing sets it');
    else if (value.includes('\0')) skip('its value holds a NUL');
    else values[name] = value;
  }
  return values;
}
