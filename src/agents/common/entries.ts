// What the readers of the agents' transcripts share.
import type { TranscriptEntry } from '../../shared/activity.ts';
import { asObject } from '../../shared/json.ts';
import { textOf } from '../answer.ts';

const MAX_CALL_CHARACTERS = 2000;
/** The arguments that say most about a call, by the names that the agents' tools give them. */
const TELLING_ARGUMENTS = ['command', 'cmd', 'file_path', 'filePath', 'path', 'pattern', 'url', 'query', 'description'];

/** None for an empty text. */
export function entryOf(kind: TranscriptEntry['kind'], text: string, conversation: string): TranscriptEntry[] {
  return text.trim() === '' ? [] : [{ kind, text, conversation }];
}

export function interruption(conversation: string): TranscriptEntry[] {
  return entryOf('error', 'The turn was interrupted.', conversation);
}

/** The text of a message, which is a string or a list of parts. */
export function contentText(content: unknown): string {
  const parts = [content].flat().map((part) => textOf(typeof part === 'string' ? part : asObject(part).text));
  return parts.filter(Boolean).join('\n');
}

export function toolCall(name: unknown, input: unknown, conversation: string): TranscriptEntry[] {
  const telling = TELLING_ARGUMENTS.map((key) => textOf(asObject(input)[key])).find(Boolean);
  const text = `${textOf(name)}: ${telling ?? (textOf(input) || JSON.stringify(input ?? {}))}`;
  return entryOf('tool', text.slice(0, MAX_CALL_CHARACTERS), conversation);
}
