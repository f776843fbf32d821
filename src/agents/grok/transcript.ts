import { asObject, type JsonObject } from '../../shared/json.ts';
import { textOf } from '../answer.ts';
import { contentText, entryOf, interruption, toolCall } from '../common/entries.ts';
import { TranscriptFollower } from '../common/follow-transcripts.ts';
import type { AgentEvent, AgentPlace, Follower } from '../types.ts';

export function follow({ home }: AgentPlace, tell: (event: AgentEvent) => void): Follower {
  return new TranscriptFollower(
    {
      folder: `${home}/.grok/sessions`,
      depth: 2,
      path: /([\w-]+)\/updates\.jsonl$/,
      reader: (conversation) => (record) => readRecord(record, conversation),
      timeOf: ({ params }) => asObject(asObject(params)._meta).agentTimestampMs,
    },
    tell,
  );
}

/** Grok stores the notifications of the Agent Client Protocol, with the chunks of a message joined. */
export function readRecord({ params }: JsonObject, conversation: string): AgentEvent[] {
  const update = asObject(asObject(params).update);
  switch (update.sessionUpdate) {
    case 'user_message_chunk':
      return entryOf('prompt', contentText(update.content), conversation);
    case 'agent_message_chunk':
      return entryOf('message', contentText(update.content), conversation);
    case 'tool_call':
      return toolCall(update.title, update.rawInput, conversation);
    case 'turn_completed':
      if (update.stop_reason === 'cancelled') return interruption(conversation);
      return update.stop_reason === 'error'
        ? entryOf('error', textOf(update.agent_result) || 'The turn failed.', conversation)
        : [{ kind: 'change' }];
    default:
      return [];
  }
}
