import { addToEngine, printStateWithCalls } from '../test/lab/busy-engine.ts';
import { DOCKER, on } from '../test/lab/engines.ts';
import type { Measure } from './measure.ts';

const IMAGES = ['sandy-codex', 'sandy-gemini-cli', 'sandy-full', 'sandy-proxy'];

export const measures: Measure[] = [
  {
    name: 'state: calls to Docker in a full --print-state, with 4 live sandboxes of 8',
    unit: 'calls',
    target: { of: 'value', atMost: 9 },
    async run(w) {
      on(DOCKER, w);
      for (const [number, image] of IMAGES.entries()) await addToEngine(w, image, number);
      return { sandy: [(await printStateWithCalls(w)).calls.length] };
    },
  },
];
