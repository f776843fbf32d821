import { asObject, type JsonObject } from '../../shared/json.ts';
import { textOf } from '../answer.ts';
import { contentText, entryOf, interruption, toolCall } from '../common/entries.ts';
import { TranscriptFollower } from '../common/follow-transcripts.ts';
import type { AgentEvent, AgentPlace, Follower } from '../types.ts';

const KINDS = { user: 'prompt', gemini: 'message', error: 'error' } as const;

export function follow({ home }: AgentPlace, tell: (event: AgentEvent) => void): Follower {
  const path = /\/chats\/session-([\w-]+)\.jsonl$/;
  const folder = `${home}/.gemini/tmp`;
  return new TranscriptFollower({ folder, depth: 2, path, reader, timeOf: ({ timestamp }) => timestamp }, tell);
}

/** Gemini writes a message again whenever it gains a tool call, a result or a token count. */
export function reader(conversation: string): (record: JsonObject) => AgentEvent[] {
  const seen = new Set<unknown>();
  const isNew = (id: unknown): boolean => !seen.has(id) && Boolean(seen.add(id));
  return ({ id, type, content, displayContent, toolCalls = [] }) => {
    const kind = KINDS[textOf(type) as keyof typeof KINDS];
    const text = contentText(displayContent ?? content);
    if (type === 'info' && text.startsWith('Request cancelled') && isNew(id)) return interruption(conversation);
    if (typeof kind !== 'string' || text.startsWith('<session_context>')) return [];
    const calls = [toolCalls].flat().map(asObject);
    return [
      ...(text && isNew(id) ? entryOf(kind, text, conversation) : []),
      ...calls.flatMap((call) => (isNew(call.id) ? toolCall(call.name, call.args, conversation) : [])),
    ];
  };
}
