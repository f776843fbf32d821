import { isatty } from 'node:tty';
import { HEADLESS_FLAGS, hasFlag } from '../../agents/arguments.ts';
import { serveEditor } from '../../api/acp/index.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { rehearse } from '../dry-run.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { catchSignals } from '../signals.ts';

export function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags, rest } = invocation;
  if (flags.has('--remote') || hasFlag(rest, ...HEADLESS_FLAGS))
    throw new SandyError(
      'invalid_argument',
      'With --acp the prompts come from the editor.',
      'Leave -p and --remote out.',
    );
  if (flags.has('--dry-run')) return rehearse(context, invocation);
  if (isatty(0) || isatty(1))
    throw new SandyError(
      'invalid_argument',
      '--acp is for an editor, which talks to it over pipes.',
      "Put this command into the editor's list of agents. See docs/many-agents.md.",
    );
  const editor = { input: process.stdin, output: process.stdout };
  return serveEditor(context, launchOptions(context, invocation), editor, catchSignals());
}
