// How a background sandbox was asked for. It is kept until the operator or the agent ends it, so it outlives a reboot.

import { join } from 'node:path';
import { AGENTS } from '../agents/index.ts';
import { withoutPrompt } from '../agents/prompt.ts';
import type { Setting } from '../config/file.ts';
import { KEY_NAMES, KEYS } from '../config/keys.ts';
import type { Context } from '../host/context.ts';
import type { RunPlace } from '../plan/types.ts';
import { removeTree } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { commaList } from '../shared/text.ts';
import { replaceSynced, updateSynced } from '../store/durable.ts';
import { commandFor } from '../store/identity.ts';
import { IN_RUN, IN_SANDBOX, runDir, sandboxDir } from '../store/layout.ts';
import { recordedTask } from '../store/sandbox-records.ts';
import { StartOptionsSchema } from '../store/schemas/start-options.ts';
import { hasEntry, readIfIntact, readStored } from '../store/stored-json.ts';

export interface SavedStart {
  /** The settings that flags gave, and always the agents. */
  settings: Setting[];
  agentArgs: string[];
  /** The settings that the environment gave. Without them a restart could quietly leave strict mode. */
  variables?: Record<string, string>;
}

/** Only `SANDY_*` settings, which hold no secret. The engine is left out, since another file records it. */
export function settingsIn(env: NodeJS.ProcessEnv): Record<string, string> {
  const lasting = KEY_NAMES.filter(
    (name) => /^SANDY_(?!ENGINE$|VERBOSE$)/.test(name) && KEYS[name].tier !== 'env-only',
  );
  return Object.fromEntries(lasting.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}

/** Puts the saved settings into `env`, but for those that are set there already. */
export function restoreSettings(env: NodeJS.ProcessEnv, { variables = {} }: SavedStart): void {
  for (const [name, text] of Object.entries(variables)) env[name] ||= text;
}

export function saveStartOptions(home: string, name: string, startOptions: SavedStart): void {
  updateSynced(join(sandboxDir(home, name), IN_SANDBOX.startOptions), prettyJson({ format: 1, ...startOptions }));
}

/** A second copy, since nothing else could tell options that were lost from none. */
export function keepStartOptionsWithRun(home: string, name: string, startOptions: SavedStart): void {
  replaceSynced(join(runDir(home, name), IN_RUN.startOptions), prettyJson({ format: 1, ...startOptions }));
}

/** After a crash, while the run's directory is still there. Its copy is written first, and so is never the older. */
export function recoverStartOptions(_context: Context, { home, sandbox: { id: name } }: RunPlace): void {
  const copy = readIfIntact(join(runDir(home, name), IN_RUN.startOptions), StartOptionsSchema);
  if (copy) saveStartOptions(home, name, copy);
}

/** Throws for a damaged one, which may have held strict mode. */
export function readStartOptions(home: string, name: string): SavedStart | undefined {
  const command = commandFor({ task: recordedTask(sandboxDir(home, name)) });
  const fix = `It held the settings of the last --start. Forget it with ${command} --stop, then start with those that you want.`;
  return (
    readIfIntact(join(runDir(home, name), IN_RUN.startOptions), StartOptionsSchema) ??
    readStored(join(sandboxDir(home, name), IN_SANDBOX.startOptions), StartOptionsSchema, fix)
  );
}

/** Says whether there was one. */
export function dropStartOptions(home: string, name: string): boolean {
  const paths = [
    join(runDir(home, name), IN_RUN.startOptions),
    join(sandboxDir(home, name), IN_SANDBOX.startOptions),
  ].filter(hasEntry);
  paths.forEach(removeTree);
  return paths.length > 0;
}

/** The agents' arguments for a later start of the same sandbox. A prompt among them has run, and must not run twice. */
export function argsForRestart({ settings, agentArgs }: SavedStart): string[] {
  const names = commaList(settings.findLast(({ name }) => name === 'SANDY_AGENT')?.text ?? '');
  return AGENTS.filter(({ name }) => names.includes(name)).reduce(
    (args, { promptSyntax }) => (promptSyntax ? withoutPrompt(args, promptSyntax) : args),
    agentArgs,
  );
}
