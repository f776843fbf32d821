import { replaceFile } from '../../shared/files.ts';
import { argsForPrompt, hasFlag, splitPrompt, unlessGiven } from '../arguments.ts';
import { writeSkills } from '../common/instructions.ts';
import { pasteNotice, pastePrompt, type ScreenPatterns, stateOf, whyNoPaste } from '../common/paste.ts';
import type { AgentInside, AgentPlace } from '../types.ts';
import { argsWithSession } from './conversations.ts';
import type { GrokOptions } from './index.ts';
import { follow } from './transcript.ts';

const SCREEN: ScreenPatterns = {
  input: /^ *│ ❯(.*(?:\n *│.*)*)│ *\n *╰/,
  empty: /^$/,
  suggests: /:accept suggestion.*$/,
  // In the footer, or after a spinner. An answer may have the same words.
  busy: /╰.*\n[^╰]*(Ctrl\+c|Esc):(cancel|stop)[^╰]*$|(^|\n) *[\u2800-\u28ff] .*\[stop\]/,
  dialog: /Enter:(select|confirm)|\d:select|Esc:?\s?close|Waiting for (approval|login|auth)|Login with/im,
};

/** Grok shows this menu above an input box that looks ready and takes no input. */
const SIGN_IN_MENU = /^ +Login with .* l *\n +Quit +q *$/m;

export const inside: AgentInside = {
  seed,
  command,
  promptCommand,
  async state(pane) {
    const screen = await pane.screen();
    return SIGN_IN_MENU.test(screen) ? 'dialog' : stateOf(SCREEN, screen);
  },
  whyBlocked: (pane) => whyNoPaste(SCREEN, pane),
  notify: (pane, text) => pasteNotice(SCREEN, pane, text, `${pane.place.home}/.grok/sessions`),
  send: (pane, text) => pastePrompt(SCREEN, pane, text),
  follow,
};

/** Grok does not read its stdin, so that goes into a prompt file after the prompt, which is `$0`. */
const WITH_STDIN = 'exec "$@" --prompt-file <(printf "%s\\n\\n" "$0"; [ -t 0 ] || cat)';

function seed(place: AgentPlace): string[] {
  const { home, note, skills } = place;
  place.args = argsWithSession(place);
  replaceFile(`${home}/.grok/rules/sandy.md`, note);
  writeSkills(`${home}/.grok/skills`, skills);
  return [];
}

function command({ args, options }: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { model, skipPermissions } = options as GrokOptions;
  const approves = skipPermissions && !hasFlag(args, '--always-approve', '--permission-mode');
  const start = ['grok', ...(approves ? ['--always-approve'] : []), ...unlessGiven(args, ['--model', '-m'], model)];
  if (mode === 'interactive') return [...start, ...args];
  const { prompt = '', options: rest } = splitPrompt(args);
  return ['bash', '-c', WITH_STDIN, prompt, ...start, ...rest];
}

function promptCommand(place: AgentPlace, conversation: string | undefined): string[] {
  const start = command({ ...place, args: argsForPrompt(place, '--output-format') }, 'interactive');
  const resume = conversation ? [`--resume=${conversation}`] : [];
  // Unlike the plain `json` format, this one names the conversation also when the turn fails.
  return [...start, '--output-format=streaming-messages-json', ...resume, '--prompt-file=/dev/stdin'];
}
