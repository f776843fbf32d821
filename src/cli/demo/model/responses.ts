import type { Answer, Protocol, Reply } from './types.ts';
import { afterLast, events, newId, textOf } from './wire.ts';

interface Tool {
  name?: string;
  tools?: Tool[];
}

interface Request {
  model: string;
  tools?: Tool[];
  text?: { format?: { type: string } };
  input: string | { type?: string; role?: string; tools?: Tool[] }[];
}

/** Which shell tool is on offer depends on the agent and on the model that it thinks it talks to. */
const SHELL_CALLS: Record<string, (command: string, more: object) => object> = {
  exec_command: (cmd, more) => ({ type: 'function_call', arguments: JSON.stringify({ cmd, ...more }) }),
  bash: (command) => ({
    type: 'function_call',
    arguments: JSON.stringify({ command, description: 'Scripted command' }),
  }),
  run_terminal_command: (command) => ({
    type: 'function_call',
    arguments: JSON.stringify({ command, description: 'Scripted command' }),
  }),
  exec: (cmd, more) => ({
    type: 'custom_tool_call',
    input: `text(await tools.exec_command(${JSON.stringify({ cmd, ...more })}))`,
  }),
};

export const responses: Protocol = {
  path: /\/responses$/,
  read(body) {
    const request = body as Request;
    const items = typeof request.input === 'string' ? [] : request.input;
    const offered = toolNames([...(request.tools ?? []), ...items]);
    const tool = Object.keys(SHELL_CALLS).find((name) => offered.includes(name));
    const latest = afterLast(items, ({ role, type }) => role === 'assistant' || /_call$/.test(type ?? ''));
    const afterTool = latest.some(({ type }) => type?.endsWith('_call_output'));
    const input = typeof request.input === 'string' ? request.input : textOf(latest);
    // Codex offers its tools even when it asks for a title, and Grok when it asks for a summary.
    const isSideRequest = request.text?.format?.type === 'json_schema' || input.includes('ultra-short dashboard line');
    return {
      turn: tool && !isSideRequest ? { protocol: 'responses', input, afterTool } : undefined,
      answer: (reply) => answer(request.model, outputItem(tool ?? '', reply)),
    };
  },
};

function toolNames(tools: Tool[]): (string | undefined)[] {
  return tools.flatMap((tool) => (tool.tools ? toolNames(tool.tools) : [tool.name]));
}

interface Item {
  id: string;
  status: string;
  [field: string]: unknown;
}

function outputItem(tool: string, reply: Reply): Item {
  const status = 'completed';
  if ('tool' in reply) {
    const call = { type: 'function_call', name: reply.tool, arguments: JSON.stringify(reply.input) };
    return { id: newId('fc'), status, call_id: newId('call'), ...call };
  }
  if ('shell' in reply) {
    const more = reply.escalates ? { sandbox_permissions: 'require_escalated', justification: 'Scripted' } : {};
    return { id: newId('fc'), status, call_id: newId('call'), name: tool, ...SHELL_CALLS[tool]?.(reply.shell, more) };
  }
  const content = [{ type: 'output_text', text: reply.text, annotations: [] }];
  return { id: newId('msg'), status, type: 'message', role: 'assistant', content };
}

function answer(model: string, item: Item): Answer {
  const response = {
    id: newId('resp'),
    object: 'response',
    status: 'in_progress',
    output: [],
    model,
    created_at: Math.floor(Date.now() / 1000),
  };
  const usage = {
    input_tokens: 1,
    output_tokens: 1,
    total_tokens: 2,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens_details: { reasoning_tokens: 0 },
  };
  const isText = item.type === 'message';
  const delta = { type: 'response.output_text.delta', item_id: item.id, output_index: 0, content_index: 0 };
  const steps = [
    { type: 'response.created', response },
    { type: 'response.output_item.added', output_index: 0, item: isText ? { ...item, content: [] } : item },
    ...(isText ? [{ ...delta, delta: textOf(item) }] : []),
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: { ...response, status: 'completed', output: [item], usage } },
  ];
  return events(steps.map((step, index) => ({ ...step, sequence_number: index })));
}
