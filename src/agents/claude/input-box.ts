// The inbox socket presents a text as another session's. So the operator's own prompts go through the input box.
import type { NoticeResult } from '../../link/protocol.ts';
import { pastePrompt, type ScreenPatterns } from '../common/paste.ts';
import type { Pane } from '../types.ts';

const SCREEN: ScreenPatterns = {
  input: /^─{8}.*\n❯\s(.*(?:\n(?!─{8}).*)*)\n─{8}/,
  empty: /^$/,
  // Its own record tells of both, and is read first.
  busy: /(?!)/,
  dialog: /(?!)/,
};

export function send(pane: Pane, text: string): Promise<NoticeResult> {
  return pastePrompt(SCREEN, { ...pane, screen: async () => withoutSuggestion(await pane.styledScreen()) }, text);
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what these look for
/** A suggestion is faint, but for its first character when the cursor is drawn on that. */
const SUGGESTION = /^((?:\x1b\[[\d;]*m)*❯\s)(?:\x1b\[[\d;]*m)*(?:\x1b\[7m.)?(?:\x1b\[[\d;]*m)*\x1b\[(?:0;)?2m.*/gmu;
const STYLE = /\x1b\[[\d;:]*m|\x1b\]8;.*?\x1b\\/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: see above

/** The plain screen, on which an input box that only suggests a prompt is empty. */
export function withoutSuggestion(styled: string): string {
  return styled.replace(SUGGESTION, '$1').replace(STYLE, '');
}
