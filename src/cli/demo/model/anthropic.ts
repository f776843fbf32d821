import type { Answer, Protocol, Reply } from './types.ts';
import { afterLast, events, json, newId, textOf } from './wire.ts';

interface Request {
  model: string;
  stream?: boolean;
  tools?: { name: string }[];
  messages: { role: string; content: string | { type: string }[] }[];
}

export const anthropic: Protocol = {
  path: /\/messages$/,
  read(body) {
    const request = body as Request;
    const tool = request.tools?.find(({ name }) => name.toLowerCase() === 'bash')?.name;
    const latest = afterLast(request.messages, ({ role }) => role === 'assistant');
    const afterTool = latest.some(
      ({ content }) => Array.isArray(content) && content.some(({ type }) => type === 'tool_result'),
    );
    return {
      turn: tool ? { protocol: 'anthropic', input: textOf(latest), afterTool } : undefined,
      answer: (reply) => answer(request, tool, reply),
    };
  },
};

function answer(request: Request, tool: string | undefined, reply: Reply): Answer {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: newId('msg'), type: 'message', role: 'assistant', model: request.model, usage };
  const end = { stop_reason: 'text' in reply ? 'end_turn' : 'tool_use', stop_sequence: null };
  const { whole, empty, delta } = contentBlock(tool, reply);
  if (!request.stream) return json({ ...message, ...end, content: [whole] });
  return events([
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    { type: 'content_block_start', index: 0, content_block: empty },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: end, usage },
    { type: 'message_stop' },
  ]);
}

function contentBlock(name: string | undefined, reply: Reply): { whole: object; empty: object; delta: object } {
  if ('text' in reply) {
    const { text } = reply;
    return { whole: { type: 'text', text }, empty: { type: 'text', text: '' }, delta: { type: 'text_delta', text } };
  }
  const input = 'tool' in reply ? reply.input : { command: reply.shell, description: 'Scripted command' };
  const call = { type: 'tool_use', id: newId('toolu'), name: 'tool' in reply ? reply.tool : name };
  return {
    whole: { ...call, input },
    empty: { ...call, input: {} },
    delta: { type: 'input_json_delta', partial_json: JSON.stringify(input) },
  };
}
