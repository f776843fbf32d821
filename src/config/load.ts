import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { commaList } from '../shared/text.ts';
import type { Approval } from './approvals.ts';
import { listProblem, type Problem, type Setting } from './file.ts';
import { hasTooManyGlobs, MAX_GLOBS } from './globs.ts';
import { type Config, isKeyName, KEY_NAMES, KEYS, type Key, type KeyName } from './keys.ts';
import { loosens } from './loosening.ts';
import { nearest } from './nearest.ts';
import { lostRestrictions } from './restrictions.ts';
import { judgeApprovals } from './settings-approval.ts';
import { hostFiles, readConfigFiles, workspaceFiles } from './sources.ts';

/**
 * The settings from every source, and which of them need approval. A launch and `--validate-config` both start here.
 */
export interface Sources {
  host: Setting[];
  workspace: Setting[];
  env: Setting[];
  /** Those of `workspace` that apply only with approval. */
  gated: Setting[];
  /** Those of `gated` that no stored approval covers. */
  pending: Setting[];
  /** What to store when the operator approves them. */
  approvals: Approval[];
  problems: Problem[];
}

/** Only this many lines of a file get a "Did you mean", since each is compared with every key. */
const MAX_GUESSES = 1000;

/** The host's own settings, for a command that concerns no workspace. */
export function hostConfig(context: Context): Config {
  return configFrom(context, readSources(context), { approved: false });
}

export function readSources(context: Context, workspace?: string, files?: string[]): Sources {
  const [found, lost] = [readConfigFiles(hostFiles(context)), lostRestrictions(context)];
  const hostFile = { settings: [...lost.settings, ...found.settings], problems: [...lost.problems, ...found.problems] };
  const ownFile = readConfigFiles(files ?? (workspace ? workspaceFiles(context, workspace) : []), workspace);
  const env = environment(context);
  const applies = ({ name }: Setting): boolean =>
    !isKeyName(name) || (KEYS[name].tier !== 'env-only' && (name === 'SANDY_HIDE' || !context.env[name]));
  const budgetOf = (it: Setting): number => Number(parse('SANDY_TOKEN_BUDGET', it, context.userHome));
  const lowersBudget = (it: Setting): boolean =>
    isBudget(it) && env.some((other) => isBudget(other) && budgetOf(it) < budgetOf(other));
  const host = hostFile.settings.filter(applies);
  const own = ownFile.settings.filter((it) => applies(it) || lowersBudget(it));

  const globLists = [...host, ...own, ...env].filter(({ name }) => name === 'SANDY_HIDE' || name === 'SANDY_WRITABLE');
  requireFewGlobs(globLists);
  if (workspace) requireRelativeGlobs(globLists, workspace);

  const { userHome } = context;
  const hosts = resolveConfig([...host, ...env], userHome);
  const gated = own.filter((it) => isKeyName(it.name) && loosens(it.name, parse(it.name, it, userHome), hosts));
  const extraNames = new Set(resolveConfig([...host, ...own, ...env], userHome).SANDY_EXTRA_ENV);
  const misnamed = (settings: Setting[], strays: boolean): Problem[] =>
    nameProblems(
      settings.filter(({ name }) => !extraNames.has(name)),
      strays,
    );
  return {
    host,
    workspace: own,
    env,
    gated,
    ...(workspace && gated.length > 0
      ? judgeApprovals(context, workspace, { own, gated, lines: ownFile.lines })
      : { pending: [], approvals: [] }),
    problems: [
      ...hostFile.problems,
      // The host's files may hold values for another workspace's SANDY_EXTRA_ENV.
      ...misnamed(hostFile.settings, false),
      ...ownFile.problems,
      ...misnamed(ownFile.settings, true),
      ...misspeltVariables(context.env, extraNames),
    ],
  };
}

/** `approved`: the operator has just approved what was pending. */
interface Choices {
  approved: boolean;
  flags?: Setting[];
}

export function configFrom(context: Context, sources: Sources, choices: Choices): Config {
  return resolveConfig(appliedSettings(context, sources, choices), context.userHome);
}

/** Later ones win: the host's files, the workspace's files, the environment, flags. */
export function appliedSettings({ userHome }: Context, sources: Sources, { approved, flags = [] }: Choices): Setting[] {
  const withheld = new Set(approved ? [] : sources.pending);
  const own = sources.workspace.filter((setting) => !withheld.has(setting));
  const asked = resolveConfig(own, userHome);
  // A workspace that wants strict egress gets it on a host with no isolation too.
  const wantsStrict = asked.SANDY_EGRESS_STRICT || asked.SANDY_EGRESS_PROXY === '2';
  const opens = ({ name, text }: Setting): boolean =>
    name === 'SANDY_EGRESS_NO_ISOLATION' || (name === 'SANDY_EGRESS_PROXY' && text === '0');
  const host = sources.host.filter((setting) => !(wantsStrict && opens(setting)));
  // Beside a budget in the environment, the workspace has one only if it is lower.
  return [...host, ...own, ...sources.env.filter((it) => !(isBudget(it) && own.some(isBudget))), ...flags];
}

function isBudget({ name, text }: Setting): boolean {
  return name === 'SANDY_TOKEN_BUDGET' && text !== '';
}

function requireFewGlobs(settings: Setting[]): void {
  if (hasTooManyGlobs(settings.map(({ text }) => text)))
    throw new SandyError(
      'invalid_setting',
      `SANDY_HIDE and SANDY_WRITABLE list more than ${MAX_GLOBS} globs together.`,
      'Cover many files with one glob, or name their directory.',
    );
}

/** A glob's leading slash stands for the workspace, so a file's whole path would match nothing. */
function requireRelativeGlobs(settings: Setting[], workspace: string): void {
  const whole = settings.find(({ text }) => commaList(text).some((it) => it.startsWith(`${workspace}/`)));
  if (whole)
    throw new SandyError(
      'invalid_setting',
      `${whole.name} in ${whole.origin} is not valid.`,
      `Leave out ${workspace}/ from its paths.`,
    );
}

function resolveConfig(settings: Setting[], userHome: string): Config {
  const given = settings.filter(({ text }) => text !== '');
  const winners = new Map(given.map((setting) => [setting.name, setting]));
  const entries = KEY_NAMES.map((name) => {
    const key: Key = KEYS[name];
    const setting = winners.get(name);
    if (!setting) return [name, key.default === undefined ? undefined : key.type.parse(key.default, userHome)];
    if (name === 'SANDY_MOUNTS' && setting.origin === '--mount') {
      // The flag adds to the list that the other sources settle on.
      const listed = resolveConfig(
        given.filter((it) => it !== setting),
        userHome,
      )[name];
      return [name, [...listed, ...(parse(name, setting, userHome) as string[])]];
    }
    if (name !== 'SANDY_HIDE') return [name, parse(name, setting, userHome)];
    return [name, given.filter((it) => it.name === name).flatMap((it) => parse(name, it, userHome))];
  });
  return Object.fromEntries(entries) as Config;
}

function environment({ env, userHome }: Context): Setting[] {
  // A bad host id is passed over: it labels a report, and is no reason to refuse a launch.
  const usable = (name: KeyName, text: string): boolean =>
    text !== '' && (name !== 'SANDY_HOST_ID' || KEYS[name].type.parse(text, userHome) !== undefined);
  return KEY_NAMES.filter((name) => usable(name, env[name] ?? '')).map((name) => ({
    name,
    text: env[name] ?? '',
    origin: 'the environment',
  }));
}

function parse(name: KeyName, { text, origin }: Setting, userHome: string): unknown {
  const { type }: Key = KEYS[name];
  const value = type.parse(text, userHome);
  if (value !== undefined) return value;
  const shown =
    type.name === 'secret'
      ? ''
      : `: "${text
          .slice(0, 2000)
          .replace(/:\/\/.*@/, '://********@')
          .slice(0, 200)}"`;
  const meant = nearest(
    text,
    type.name === 'bool' ? ['true', 'false', 'yes', 'no', 'on', 'off'] : (type.choices ?? []),
  );
  const hint = meant && text.length > 1 ? ` Did you mean ${name}=${meant}?` : '';
  const fix = type.explain?.(text, userHome) ?? `Expected ${type.expects}.${hint}`;
  throw new SandyError('invalid_setting', `${name} in ${origin} is not valid${shown}.`, fix);
}

function nameProblems(settings: Setting[], reportStrays: boolean): Problem[] {
  const problems: Problem[] = [];
  for (const [index, setting] of settings.entries()) {
    const problem = nameProblem(setting, reportStrays, index < MAX_GUESSES);
    if (problem) listProblem(problems, problem);
  }
  return problems;
}

function nameProblem({ name, origin }: Setting, reportStrays: boolean, guesses: boolean): Problem | undefined {
  const problem = (why: string): Problem => ({ key: name, message: `${origin}: ${name} is ignored. ${why}` });
  if (isKeyName(name)) return KEYS[name].tier === 'env-only' ? problem('Set it in the environment.') : undefined;
  const meant = guesses && nearest(name, KEY_NAMES);
  if (meant) return problem(`Did you mean ${meant}?`);
  if (/^sandy_/i.test(name)) return problem('There is no such setting; sandy --print-schema lists them.');
  return reportStrays ? problem('To pass it into the sandbox, list it in SANDY_EXTRA_ENV.') : undefined;
}

/** The environment holds other names that start like ours, so only one that is very near a key counts. */
function misspeltVariables(env: NodeJS.ProcessEnv, extraNames: Set<string>): Problem[] {
  const strays = Object.keys(env).filter(
    (name) =>
      name.startsWith('SANDY_') &&
      !isKeyName(name) &&
      !extraNames.has(name) &&
      !['SANDY_HOME', 'SANDY_NODE', 'SANDY_FROM_CLONE'].includes(name),
  );
  return strays.flatMap((key) => {
    const meant = nearest(key, KEY_NAMES, 2);
    return meant ? { key, message: `${key} in the environment is ignored. Did you mean ${meant}?` } : [];
  });
}

/** The variables that `SANDY_EXTRA_ENV` names. The names needed approval, so a value may come from any source. */
export function extraEnv({ env, log }: Context, sources: Sources, names: string[]): Record<string, string> {
  const values: Record<string, string> = {};
  for (const name of names) {
    const skip = (why: string): void => log.warn(`SANDY_EXTRA_ENV: ${name} is left out, since ${why}.`);
    const value = env[name] ?? [...sources.host, ...sources.workspace].findLast((it) => it.name === name)?.text;
    if (isKeyName(name) && !(KEYS[name] as Key).passable) skip("it is one of sandy's own settings");
    else if (value === undefined) skip('nothing sets it');
    else if (value.includes('\0')) skip('its value holds a NUL');
    else values[name] = value;
  }
  return values;
}
