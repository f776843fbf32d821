import { symlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { makeFolder } from '../../shared/files.ts';
import { run } from '../../shared/run.ts';
import type { Sandbox } from '../sandbox.ts';

/** Gives a skill pack its state folder in the workspace, and says so if git would pick it up. */
export async function linkIntoHome({ plan, env }: Sandbox): Promise<string[]> {
  const warnings: string[] = [];
  for (const [link, folder] of Object.entries(plan.homeLinks)) {
    makeFolder(folder);
    symlinkSync(folder, link);
    const { status } = await run(['git', 'check-ignore', '--quiet', `${basename(folder)}/`], {
      env,
      cwd: plan.workspace,
    });
    if (status === 1)
      warnings.push(
        `${basename(folder)}/ holds a skill pack's state, and git does not ignore it. Add it to .gitignore.`,
      );
  }
  return warnings;
}
