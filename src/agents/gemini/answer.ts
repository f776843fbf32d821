import { asObject } from '../../shared/json.ts';
import { answerOf, jsonEvents, textOf } from '../answer.ts';
import type { Answer } from '../types.ts';

/** Reads the events of `--output-format=stream-json`, in which a message comes in pieces. */
export function readAnswer(stdout: string): Answer {
  const events = jsonEvents(stdout);
  const conversation = events.find(({ type }) => type === 'init')?.session_id;
  const result = events.findLast(({ type }) => type === 'result');
  if (result?.status === 'error') {
    const message = asObject(result.error).message ?? events.findLast(({ type }) => type === 'error')?.message;
    return answerOf('', conversation, textOf(message));
  }
  const pieces = events
    .slice(events.findLastIndex(({ type }) => type === 'tool_use' || type === 'tool_result') + 1)
    .filter(({ type, role }) => type === 'message' && role === 'assistant');
  return answerOf(pieces.map(({ content }) => textOf(content)).join(''), conversation);
}
