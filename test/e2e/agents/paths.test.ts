// Agents file conversations by the workspace's path, which differs between SANDY_PATHS=same and the bash sandy's layout.
import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';
import { MODELS } from './kit.ts';

const RESUMES = {
  claude: (prompt: string) => ['-p', prompt, '--continue'],
  codex: (prompt: string) => ['-p', prompt, '--resume'],
  gemini: (prompt: string) => ['-p', prompt, '--resume', 'latest'],
  opencode: (prompt: string) => ['-p', prompt, '--resume'],
  grok: (prompt: string) => ['-p', prompt, prompt === 'second-words' ? '--resume' : '--continue'],
};

test.for(Object.keys(RESUMES))(
  'a conversation of %s from the mapped layout carries on, and is still there for that layout',
  { timeout: 300_000 },
  async (agent) => {
    const w = on(NATIVE, world({ env: { ...MODELS, SANDY_AGENT: agent } }));
    const cwd = w.workspace('dev/my.app (2)', { git: true });
    const model = await w.model(() => ({ text: 'Noted.' }));
    await w.sandy(['-p', 'first-words'], { cwd, env: { SANDY_PATHS: 'mapped' } });
    for (const [SANDY_PATHS, prompt, earlier] of [
      ['same', 'second-words', 'first-words'],
      ['mapped', 'third-words', 'second-words'],
    ]) {
      model.requests.length = 0;
      const { code, stderr } = await w.sandy(RESUMES[agent](prompt), { cwd, env: { SANDY_PATHS } });
      expect([SANDY_PATHS, code, model.heard(earlier)], stderr).toEqual([SANDY_PATHS, 0, true]);
    }
  },
);
