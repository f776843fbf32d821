import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { findProgram } from '../../shared/run.ts';
import { shellWord } from '../../shared/text.ts';
import type { CarriedCommand } from '../../shared/user-setup.ts';

/** Names the user's commands that lack a program here. A hook is named at each launch, since it may be a guard. */
export function checkCommands(
  commands: CarriedCommand[],
  searchPath: string | undefined,
): { warnings: string[]; hints: string[] } {
  const [warnings, hints] = [new Set<string>(), new Set<string>()];
  for (const { title, isHook, needs } of commands) {
    const missing = needs.find((need) => !(need.startsWith('/') ? existsSync(need) : findProgram(need, searchPath)));
    if (!missing) continue;
    const isOwn = missing.startsWith('/') && !/^\/(usr|bin|sbin)\//.test(missing);
    const fix = isOwn ? `Add --mount ${shellWord(dirname(missing))}, or install it inside.` : 'Install it inside.';
    const loss = isHook ? ', so it blocks nothing' : '';
    (isHook ? warnings : hints).add(`${title} cannot run${loss}: the sandbox has no ${missing}. ${fix}`);
  }
  return { warnings: [...warnings], hints: [...hints] };
}
