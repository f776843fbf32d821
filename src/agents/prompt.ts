import { HEADLESS_FLAGS, hasFlag } from './arguments.ts';
import type { Agent, Subcommands } from './types.ts';

/** Enough of an agent's interactive command line to tell a prompt from the value of an option. */
export interface PromptSyntax {
  /** The options that take no value. Any other takes the next word, unless that is an option. */
  switches: string[];
  /** The options that take each word up to the next option. */
  lists?: string[];
  /** The options whose value is a prompt, or a part of one. */
  promptOptions?: string[];
  /** The subcommands that name a conversation, by the word that follows or with `--last`. */
  resumers?: string[];
}

/** The arguments, less the prompt that the agent would run as it starts. */
export function withoutPrompt(args: readonly string[], syntax: PromptSyntax): string[] {
  const { switches, lists = [], promptOptions = [], resumers = [] } = syntax;
  const words = args.slice(0, args.includes('--') ? args.indexOf('--') : undefined);
  const kept: string[] = [];
  const takeValues = (most: number): string[] => {
    const end = words.findIndex((word) => word.startsWith('-'));
    return words.splice(0, Math.min(most, end < 0 ? words.length : end));
  };
  let namesConversation = false;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word.startsWith('-')) {
      const takes = word.includes('=') || switches.includes(word) ? 0 : lists.includes(word) ? words.length : 1;
      const option = [word, ...takeValues(takes)];
      if (!promptOptions.includes(word.split('=')[0] ?? '')) kept.push(...option);
    } else if (namesConversation || resumers.includes(word)) {
      kept.push(word);
      namesConversation = !namesConversation && !args.includes('--last');
    }
  }
  return kept;
}

export function hasPrompt(args: readonly string[], syntax: PromptSyntax): boolean {
  return withoutPrompt(args, syntax).length < args.filter((word) => word !== '--').length;
}

/** The place of the first operand, if that is a subcommand of this kind. After `-p` or `--` it is a prompt. */
export function subcommandAt(
  args: readonly string[],
  { subcommands, promptSyntax }: Pick<Agent, 'subcommands' | 'promptSyntax'>,
  kind: keyof Subcommands,
): number | undefined {
  const isValue = (option = ''): boolean =>
    option.startsWith('-') && !option.includes('=') && !promptSyntax?.switches.includes(option);
  const at = args.findIndex((word, index) => !word.startsWith('-') && !isValue(args[index - 1]));
  const isPrompt = hasFlag(args.slice(0, at), '--', ...HEADLESS_FLAGS);
  return !isPrompt && subcommands?.[kind].includes(args[at] ?? '') ? at : undefined;
}
