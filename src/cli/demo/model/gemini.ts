import type { Protocol, Reply } from './types.ts';
import { afterLast, events, json, textOf } from './wire.ts';

interface Request {
  tools?: { functionDeclarations?: { name: string }[] }[];
  contents: { role?: string; parts: { functionResponse?: unknown }[] }[];
  generationConfig?: { responseMimeType?: string };
}

const SHELL = 'run_shell_command';

/** Gemini CLI asks, in JSON, which model to use and who speaks next, and retries until it can parse the answer. */
const VERDICT = JSON.stringify({
  reasoning: 'scripted',
  model_choice: 'flash',
  next_speaker: 'user',
  complexity_reasoning: 'scripted',
  complexity_score: 1,
});

export const gemini: Protocol = {
  path: /:(streamG|g)enerateContent$/,
  read(body, path) {
    const request = body as Request;
    const hasShell = request.tools?.some((tool) => tool.functionDeclarations?.some(({ name }) => name === SHELL));
    const wantsJson = request.generationConfig?.responseMimeType === 'application/json';
    const latest = afterLast(request.contents, ({ role }) => role === 'model');
    const afterTool = latest.some(({ parts }) => parts.some((part) => part.functionResponse));
    return {
      turn: hasShell ? { protocol: 'gemini', input: textOf(latest), afterTool } : undefined,
      answer(reply) {
        const response = candidate(wantsJson ? { text: VERDICT } : reply);
        return path.endsWith(':streamGenerateContent') ? events([response]) : json(response);
      },
    };
  },
};

function candidate(reply: Reply): Record<string, unknown> {
  const part =
    'text' in reply
      ? reply
      : {
          functionCall:
            'tool' in reply ? { name: reply.tool, args: reply.input } : { name: SHELL, args: { command: reply.shell } },
        };
  return {
    candidates: [{ index: 0, content: { role: 'model', parts: [part] }, finishReason: 'STOP' }],
    usageMetadata: { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 },
  };
}
