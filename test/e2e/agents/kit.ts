import { until, type World } from '../../lab/index.ts';

/** What each real agent shows, as a user would recognise it. */
export const AGENTS = [
  { name: 'claude', key: 'ANTHROPIC_API_KEY', prompt: /bypass permissions on/, asks: /Do you want to/ },
  {
    name: 'codex',
    key: 'OPENAI_API_KEY',
    prompt: /Ask Codex to do anything[\s\S]*GPT.* · /,
    asks: /Would you like to run/,
  },
  { name: 'gemini', key: 'GEMINI_API_KEY', prompt: /Type your message/, asks: /Allow execution/ },
  { name: 'opencode', key: 'ANTHROPIC_API_KEY', prompt: /Ask anything/, asks: /Permission required/ },
  { name: 'grok', key: 'XAI_API_KEY', prompt: /Grok [\d.]+.*╯/, asks: /Yes, proceed|Allow/ },
];
export const [CLAUDE, CODEX, GEMINI, OPENCODE, GROK] = AGENTS;

/** With three keys to choose from, OpenCode would pick by its own taste. */
export const MODELS = { OPENCODE_MODEL: 'anthropic/claude-sonnet-4-5' };

export async function openAgent(w: World, cwd: string, agent, env = {}) {
  const terminal = w.terminal(['--agent', agent.name], { cwd, env });
  await terminal.waitFor(agent.prompt, 90_000);
  return terminal;
}

/** Agents take an Enter that comes at once after text for a part of a paste, so this waits for the echo and repeats. */
export async function submit(terminal, text: string, taken: () => unknown) {
  terminal.type(text);
  await until(() => terminal.screen().includes(text), { describe: terminal.screen });
  await pressEnterUntil(terminal, taken);
}

export async function pressEnterUntil(terminal, taken: () => unknown) {
  let last = performance.now() - 4500;
  const probe = () => {
    if (taken()) return true;
    if (performance.now() - last < 5000) return false;
    last = performance.now();
    terminal.press('Enter');
  };
  await until(probe, { timeoutMs: 60_000, describe: terminal.screen });
}
