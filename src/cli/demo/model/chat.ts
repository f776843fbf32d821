import type { Answer, Protocol, Reply } from './types.ts';
import { afterLast, events, json, newId, textOf } from './wire.ts';

interface Request {
  model: string;
  stream?: boolean;
  tools?: { function?: { name: string } }[];
  messages: { role: string }[];
}

export const chat: Protocol = {
  path: /\/chat\/completions$/,
  read(body) {
    const request = body as Request;
    const hasShell = request.tools?.some((tool) => tool.function?.name === 'bash');
    const latest = afterLast(request.messages, ({ role }) => role === 'assistant' || role === 'system');
    const afterTool = latest.some(({ role }) => role === 'tool');
    return {
      turn: hasShell ? { protocol: 'chat', input: textOf(latest), afterTool } : undefined,
      answer: (reply) => answer(request, reply),
    };
  },
};

function answer(request: Request, reply: Reply): Answer {
  const head = { id: newId('chatcmpl'), created: Math.floor(Date.now() / 1000), model: request.model };
  const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
  const said = 'text' in reply ? { content: reply.text } : { tool_calls: [toolCall(reply)] };
  const message = { role: 'assistant', ...said };
  const end = { index: 0, finish_reason: 'text' in reply ? 'stop' : 'tool_calls' };
  if (!request.stream) return json({ ...head, object: 'chat.completion', choices: [{ ...end, message }], usage });
  const chunk = { ...head, object: 'chat.completion.chunk' };
  return events([
    { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
    { ...chunk, choices: [{ ...end, delta: {} }], usage },
    '[DONE]',
  ]);
}

function toolCall(reply: Exclude<Reply, { text: string }>): object {
  const { tool, input } =
    'tool' in reply ? reply : { tool: 'bash', input: { command: reply.shell, description: 'Scripted command' } };
  const call = { name: tool, arguments: JSON.stringify(input) };
  return { index: 0, id: newId('call'), type: 'function', function: call };
}
