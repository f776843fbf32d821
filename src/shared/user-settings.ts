// The variables by which a user chooses a language and tells programs about the terminal.

export const TERMINAL_VARIABLES = [
  ...['TERM', 'COLORTERM', 'TERM_PROGRAM', 'TERM_PROGRAM_VERSION', 'LC_TERMINAL', 'LC_TERMINAL_VERSION', 'VTE_VERSION'],
  ...['NO_COLOR', 'FORCE_COLOR', 'CLICOLOR', 'CLICOLOR_FORCE', 'COLORFGBG', 'LS_COLORS'],
];

const CATEGORIES =
  'CTYPE COLLATE MESSAGES MONETARY NUMERIC TIME ADDRESS IDENTIFICATION MEASUREMENT NAME PAPER TELEPHONE';

/** Those whose value is the name of a locale. */
export const LOCALE_VARIABLES = ['LANG', 'LC_ALL', ...CATEGORIES.split(' ').map((name) => `LC_${name}`)];

/** The one UTF-8 locale that every sandbox has. */
export const FALLBACK_LOCALE = 'C.UTF-8';

/** Those of `names` that are set. */
export function pickVariables(env: NodeJS.ProcessEnv, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}
