import { AGENTS } from '../agents/index.ts';
import { withoutPrompt } from '../agents/prompt.ts';
import { commaList } from '../shared/text.ts';
import type { StartOptions } from './start-options.ts';

/** The agents' arguments for a later start of the same sandbox. A prompt among them has run, and must not run twice. */
export function argsForRestart({ settings, agentArgs }: StartOptions): string[] {
  const names = commaList(settings.findLast(({ name }) => name === 'SANDY_AGENT')?.text ?? '');
  return AGENTS.filter(({ name }) => names.includes(name)).reduce(
    (args, { promptSyntax }) => (promptSyntax ? withoutPrompt(args, promptSyntax) : args),
    agentArgs,
  );
}
