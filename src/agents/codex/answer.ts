import { asObject } from '../../shared/json.ts';
import { answerOf, jsonEvents, textOf } from '../answer.ts';
import type { Answer } from '../types.ts';

/** Reads the events of `codex exec --json`. */
export function readAnswer(stdout: string): Answer {
  const events = jsonEvents(stdout);
  const conversation = events.find(({ type }) => type === 'thread.started')?.thread_id;
  // An `error` that the turn outlives is only a retry.
  const end = events.findLast(({ type }) => type === 'turn.completed' || type === 'turn.failed' || type === 'error');
  if (end && end.type !== 'turn.completed')
    return answerOf('', conversation, textOf(end.message ?? asObject(end.error).message));
  const items = events.filter(({ type }) => type === 'item.completed').map(({ item }) => asObject(item));
  return answerOf(items.findLast(({ type }) => type === 'agent_message')?.text, conversation);
}
