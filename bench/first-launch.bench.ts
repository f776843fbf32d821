// From `./sandy` in a fresh clone of the last commit, with an empty HOME and the default settings, to Claude Code's
// prompt. The host's npm downloads from a lab host that replays the real registry. Docker starts with the base image
// alone, pulls the toolchains' stand-ins from a lab registry, and builds against the real package registries.
import { join } from 'node:path';
import { replayNpm } from '../test/lab/registries.ts';
import { createWorld, type World } from '../test/lab/world.ts';
import type { Measure } from './measure.ts';

/** The benchmarks run as one bundle, which lies two levels below the checkout. */
const ROOT = join(import.meta.dirname, '../..');
const AT_PROMPT = /bypass permissions on/;

async function secondsToPrompt(w: World, engine: World['env']): Promise<number> {
  const clone = join(w.root, 'sandy');
  w.git(w.root, '-c', 'safe.directory=*', 'clone', '--quiet', ROOT, clone);
  await replayNpm(w);
  await w.model(() => ({ text: 'Hello' }));
  const defaults = { SANDY_TOOLCHAINS: undefined, SANDY_AGENT_VERSIONS: undefined };
  const started = performance.now();
  const terminal = w.terminalProgram(['./sandy'], { cwd: clone, env: { ...defaults, ...engine } });
  const [screen] = await terminal.waitFor(new RegExp(`^[^]*(${AT_PROMPT.source}|\\[sandy\\] Error)[^]*`), 1_200_000);
  if (!AT_PROMPT.test(screen)) throw new Error(`The launch failed:\n${screen}`);
  return (performance.now() - started) / 1000;
}

export const measures: Measure[] = [
  {
    name: 'first run: from a fresh clone to the prompt, on native',
    unit: 's',
    async run() {
      const sandy: number[] = [];
      for (let round = 0; round < 3; round++) {
        const w = createWorld();
        sandy.push(await secondsToPrompt(w, { SANDY_ENGINE: 'native' }).finally(w.close));
      }
      return { sandy };
    },
  },
  {
    name: 'first run: from a fresh clone to the prompt, on Docker',
    unit: 's',
    async run(w) {
      const DOCKER_HOST = process.env.SANDY_LAB_EMPTY_ENGINE;
      if (!DOCKER_HOST) throw new Error('The lab has no empty engine. Run: npm run bench -- first');
      // One sample, since it takes minutes and the engine is then no longer empty.
      return { sandy: [await secondsToPrompt(w, { SANDY_ENGINE: 'docker', DOCKER_HOST })] };
    },
  },
];
