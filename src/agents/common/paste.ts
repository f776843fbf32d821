// For an agent that can be reached only through its screen. Nothing is pasted into a screen that is not recognised.
import type { NoticeResult, PaneState } from '../../link/protocol.ts';
import { poll, sleep } from '../../shared/waiting.ts';
import type { Pane } from '../types.ts';
import { watchTranscripts } from './transcripts.ts';

/** Patterns for reading an agent's screen. */
export interface ScreenPatterns {
  /** The input box. Its first group is the content, and the last match counts. */
  input: RegExp;
  /** The content of an empty box. */
  empty: RegExp;
  /** Matches the screen while the box is empty, and shows a prompt that the agent suggests. */
  suggests?: RegExp;
  busy: RegExp;
  dialog: RegExp;
}

/** An Enter that comes sooner is taken for a part of the paste. */
const SETTLE_MS = 300;
/** What a long paste shows as. */
const LABEL = /^\[Pasted[^\]]*\]$/;
export const BUSY = 'the agent is in the middle of a turn';
export const DIALOG = 'the agent has a dialog open';
export const DRAFT = "the agent's input holds a draft";

export function stateOf(patterns: ScreenPatterns, screen: string): Exclude<PaneState, 'exited'> {
  const box = inputBox(patterns, screen);
  // Above the box is the conversation, which can say anything.
  if (patterns.dialog.test(screen.slice(box?.index ?? 0))) return 'dialog';
  if (!box) return 'starting';
  return patterns.busy.test(screen) ? 'busy' : 'ready';
}

export async function whyNoPaste(patterns: ScreenPatterns, pane: Pane): Promise<string | undefined> {
  if (await pane.isScrolled()) return "the agent's pane is scrolled back";
  const screen = await pane.screen();
  const state = stateOf(patterns, screen);
  if (state !== 'ready') return state === 'busy' ? BUSY : 'the agent is not at its prompt';
  if (patterns.suggests?.test(screen.trimEnd())) return undefined;
  return patterns.empty.test(inputBox(patterns, screen)?.[1]?.trim() ?? '') ? undefined : DRAFT;
}

export async function pasteNotice(
  patterns: ScreenPatterns,
  pane: Pane,
  text: string,
  transcripts: string,
): Promise<NoticeResult> {
  const evidence = watchTranscripts(transcripts);
  const result = await pasteAndSubmit(patterns, pane, text);
  return result.outcome === 'taken' ? evidence(text) : result;
}

/** The agent must take it for a prompt, and not for a command or an unfinished line. Nor may it look like a menu. */
export function pastePrompt(patterns: ScreenPatterns, pane: Pane, text: string): Promise<NoticeResult> {
  // An input box drops characters with no width, or asks about them.
  const words = text.replace(/[\u200b\u2060\ufeff]/g, '').trim();
  const start = /^([!/]|\d+\. |(exit|quit|:w?q!?)$)/.test(words) ? 'Prompt: ' : '';
  // Enter would pick from the menu of mentions, commands or emoji, and a backslash turns it into a line break.
  const end = /[@$:/#\\]/.test(words.slice(-200).split(/\s/).at(-1) ?? '') ? ' ' : '';
  // The caller knows from the agent's own records that no turn runs. The screen may only look so.
  return pasteAndSubmit({ ...patterns, busy: /(?!)/ }, pane, start + words + end);
}

/** Presses Enter at most once, and only while the input holds this text and nothing else. */
async function pasteAndSubmit(patterns: ScreenPatterns, pane: Pane, text: string): Promise<NoticeResult> {
  const reason = await whyNoPaste(patterns, pane);
  if (reason) return { outcome: 'blocked', reason };
  await pane.paste(text);
  const content = (screen: string): string => squeezed(inputBox(patterns, screen)?.[1] ?? '');
  await poll({ timeoutMs: 5000, everyMs: 50 }, async () => {
    const shown = content(await pane.screen());
    return shown.includes(squeezed(text).slice(-20)) || LABEL.test(shown);
  });
  await sleep(SETTLE_MS);
  const screen = await pane.screen();
  // A small box shows only the end of a text.
  const isAlone = LABEL.test(content(screen)) || (content(screen) !== '' && squeezed(text).endsWith(content(screen)));
  if (stateOf(patterns, screen) !== 'ready' || !isAlone) {
    return {
      outcome: 'unknown',
      reason: 'the text was pasted but not sent, because the input box shows something else',
    };
  }
  await pane.pressEnter();
  return { outcome: 'taken' };
}

function inputBox(patterns: ScreenPatterns, screen: string): RegExpMatchArray | undefined {
  return [...screen.matchAll(new RegExp(patterns.input, 'gm'))].at(-1);
}

/** Without the wrapping and the frame that a box adds, and the accents and hidden characters that it may change. */
export function squeezed(text: string): string {
  return text.normalize('NFD').replace(/[\s\p{M}\p{Cc}\p{Cf}\u2500-\u259f]/gu, '');
}
