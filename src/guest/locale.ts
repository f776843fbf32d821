import { run } from '../shared/run.ts';
import { FALLBACK_LOCALE, LOCALE_VARIABLES, pickVariables } from '../shared/user-settings.ts';

const ALWAYS_THERE = /^(C|POSIX|C\.utf-?8)$/i;

/**
 * Replaces each locale that the sandbox lacks. Left as it is, one would make Perl and bash complain at every start, and
 * put most programs into ASCII.
 */
export async function replaceMissingLocales(
  env: NodeJS.ProcessEnv,
): Promise<{ env: Record<string, string>; hints: string[] }> {
  const settings = Object.entries(pickVariables(env, LOCALE_VARIABLES));
  const wanted = [...new Set(settings.map(([, locale]) => locale))].filter((locale) => !ALWAYS_THERE.test(locale));
  const missing: string[] = [];
  for (const locale of wanted) if (!(await isInstalled(locale))) missing.push(locale);
  const replaced = settings.filter(([, locale]) => missing.includes(locale)).map(([name]) => [name, FALLBACK_LOCALE]);
  const hint = `The sandbox lacks the locale ${missing.join(' and ')}, so it uses ${FALLBACK_LOCALE}. To add it, install locales-all in .sandy/Dockerfile, or generate it on the host if the sandbox has no image.`;
  return { env: Object.fromEntries(replaced), hints: missing.length > 0 ? [hint] : [] };
}

/** `locale` complains of one that it cannot load, and still exits with 0. */
async function isInstalled(locale: string): Promise<boolean> {
  const { status, stderr } = await run(['locale', 'charmap'], { env: { PATH: process.env.PATH, LC_ALL: locale } });
  return status === 0 && stderr === '';
}
