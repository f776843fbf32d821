// What the agents' `readAnswer` functions share. All of their input comes from the sandbox.
import { isObject, type JsonObject, parseObject } from '../shared/json.ts';
import type { Answer } from './types.ts';

const MAX_FAILURE_CHARACTERS = 4000;

/** Safe as an argument, and too long to be one of the words that some agents also take there, such as `latest`. */
export function isConversationId(value: unknown): value is string {
  return typeof value === 'string' && /^[A-Za-z0-9][\w-]{15,127}$/.test(value);
}

/** The lines that are JSON objects. A hook or a warning may print others in between. */
export function jsonEvents(stdout: string): JsonObject[] {
  const candidates = stdout.split('\n').filter((line) => line.startsWith('{'));
  return candidates.map(parseObject).filter(isObject);
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** `failure` is absent unless the agent reported one, and may be empty if it gave no words for it. */
export function answerOf(text: unknown, conversation: unknown, failure?: string): Answer {
  return {
    text: textOf(text),
    conversation: isConversationId(conversation) ? conversation : undefined,
    ...(failure !== undefined && { failure: failure.slice(0, MAX_FAILURE_CHARACTERS) || 'The agent gave no reason.' }),
  };
}

/** For output that ends in a `result` event of the Anthropic Agent SDK's format. */
export function readResultEvent(stdout: string): Answer {
  const events = stdout.split('\n').flatMap((line) => {
    // With verbose output on, Claude Code prints all of its events as one array.
    const value = /^[[{]/.test(line) ? parseObject(`{"events":${line}}`)?.events : undefined;
    return [value].flat().filter(isObject);
  });
  const result = events.findLast(({ type }) => type === 'result');
  const conversation = (result ?? events.find(({ session_id }) => session_id))?.session_id;
  if (result?.is_error !== true) return answerOf(result?.result, conversation);
  const errors = [result.errors].flat().map(textOf).join('\n');
  return answerOf('', conversation, textOf(result.result) || errors || textOf(result.subtype));
}
