import { GUEST_DIR } from '../shared/layout.ts';
import { run } from '../shared/run.ts';
import type { Sandbox } from './sandbox.ts';

/** Runs one tmux command and gives its output. Rejects when it fails. */
export async function tmux({ env, plan }: Sandbox, ...args: string[]): Promise<string> {
  // tmux takes an argument's final semicolon for the end of a command.
  const words = args.map((arg) => arg.replace(/;$/, '\\;'));
  const result = await run(['tmux', '-u', '-f', `${GUEST_DIR}/tmux.conf`, ...words], {
    env,
    cwd: plan.workspace,
    timeoutMs: 10_000,
  });
  if (result.status !== 0) throw new Error(`tmux ${args[0]} failed: ${result.stderr.trim()}`);
  return result.stdout;
}

/** Text that tmux shows as it is, where it would expand a format. */
export function literal(text: string): string {
  return text.replaceAll('#', '##');
}
