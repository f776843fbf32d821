import { type ModelServer, startModelServer } from '../../src/cli/demo/model/server.ts';
import type { Script, Turn } from '../../src/cli/demo/model/types.ts';
import { until } from './until.ts';

export interface Model extends ModelServer {
  /** May be replaced at any time. */
  script: Script;
  /** The host settings that point every provider at this server. */
  env: Record<string, string>;
  /** Whether any request, side requests included, held this text. */
  heard(text: string): boolean;
  waitForTurn(pattern: RegExp, timeoutMs?: number): Promise<Turn>;
}

export async function startModel(script: Script): Promise<Model> {
  const server = await startModelServer((turn) => model.script(turn));
  const model: Model = {
    ...server,
    script,
    env: {
      ANTHROPIC_BASE_URL: server.url,
      OPENAI_BASE_URL: `${server.url}/v1`,
      GOOGLE_GEMINI_BASE_URL: server.url,
      XAI_BASE_URL: `${server.url}/v1`,
    },
    heard: (text) => server.requests.some(({ body }) => body.includes(JSON.stringify(text).slice(1, -1))),
    waitForTurn: (pattern, timeoutMs) =>
      until(() => server.turns.find(({ input }) => pattern.test(input)), {
        timeoutMs,
        describe: () =>
          `a turn with ${pattern} among:\n${server.turns.map(({ input }) => input.slice(-400)).join('\n--\n')}`,
      }),
  };
  return model;
}

/** A script that answers any prompt by running `shell`, and then repeats its output. */
export function runThenReport(shell: string): Script {
  return (turn) => (turn.afterTool ? { text: turn.input } : { shell });
}
