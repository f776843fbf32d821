import type { TimeZone } from '../link/protocol.ts';
import { replaceMissingLocales } from './locale.ts';
import { knownTerminal } from './process.ts';
import { selectTimeZone } from './time-zone.ts';

/** The host's time, locale and terminal settings, as far as the sandbox's system files can serve them. */
export async function adaptToImage(
  env: Record<string, string>,
  timeZone: TimeZone | undefined,
): Promise<{ env: Record<string, string>; hints: string[] }> {
  const locales = await replaceMissingLocales(env);
  const terminal: Record<string, string> = env.TERM && env.TERM !== 'dumb' ? { TERM: knownTerminal(env.TERM) } : {};
  return { env: { ...env, ...selectTimeZone(timeZone), ...locales.env, ...terminal }, hints: locales.hints };
}
