import { asObject, type JsonObject } from '../../shared/json.ts';
import { textOf } from '../answer.ts';
import { contentText, entryOf, interruption, toolCall } from '../common/entries.ts';
import { TranscriptFollower } from '../common/follow-transcripts.ts';
import type { AgentEvent, AgentPlace, Follower } from '../types.ts';

const STATES: Record<string, 'busy' | 'ready'> = {
  task_started: 'busy',
  task_complete: 'ready',
  turn_aborted: 'ready',
};

export function follow({ home }: AgentPlace, tell: (event: AgentEvent) => void): Follower {
  const path = /([0-9a-f-]{36})\.jsonl$/;
  const folder = `${home}/.codex/sessions`;
  return new TranscriptFollower({ folder, depth: 3, path, reader, timeOf: ({ timestamp }) => timestamp }, tell);
}

/** Reads a rollout, which is Codex's name for a transcript. */
export function reader(conversation: string): (record: JsonObject) => AgentEvent[] {
  let origin: JsonObject | undefined;
  return (record) => {
    const payload = asObject(record.payload);
    if (record.type === 'session_meta') origin ??= payload;
    // The source of a subagent's thread is an object.
    if (record.type !== 'event_msg' || typeof origin?.source !== 'string') return [];
    if (payload.type === 'item_completed') return readItem(asObject(payload.item), conversation);
    const state = STATES[textOf(payload.type)];
    return [
      ...(state ? entryOf('error', textOf(asObject(payload.error).message), conversation) : []),
      ...(payload.type === 'turn_aborted' ? interruption(conversation) : []),
      ...(state && origin.originator === 'codex-tui' ? [{ kind: 'state' as const, state, conversation }] : []),
    ];
  };
}

function readItem(item: JsonObject, conversation: string): AgentEvent[] {
  switch (item.type) {
    case 'UserMessage':
      return entryOf('prompt', contentText(item.content), conversation);
    case 'AgentMessage':
      return entryOf('message', contentText(item.content), conversation);
    case 'CommandExecution':
      return toolCall('shell', [item.command].flat().at(-1), conversation);
    case 'FileChange':
      return toolCall('edit', Object.keys(asObject(item.changes)).join(' '), conversation);
    case 'McpToolCall':
      return toolCall(`${textOf(item.server)}.${textOf(item.tool)}`, item.arguments, conversation);
    case 'WebSearch':
      return toolCall('search', item.query, conversation);
    default:
      return [];
  }
}
