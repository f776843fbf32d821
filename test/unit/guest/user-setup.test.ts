import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { placeSetup } from '../../../src/guest/user-setup/index.ts';
import { world } from '../../lab/index.ts';

const NOTHING = { files: [], settings: [], links: {}, commands: [] };
const json = JSON.stringify;

test("an earlier release's copy of a config loses its key, and keeps what was set inside", () => {
  const w = world();
  const provider = (options) => ({ provider: { mine: { options } } });
  const formerPath = w.write(
    'agent/config.json',
    json({ theme: 'own', ...provider({ headers: { 'X-Key': 'real' } }) }),
  );
  const path = `${formerPath}c`;
  const brokered = provider({ apiKey: 'placeholder' });
  const launch = () =>
    placeSetup({ ...NOTHING, settings: [{ path, formerPath, text: json(brokered) }] }, [join(w.home, 'agent')]);

  expect(launch()).toEqual([]);
  expect([existsSync(formerPath), JSON.parse(readFileSync(path, 'utf8'))]).toEqual([
    false,
    { theme: 'own', ...brokered },
  ]);
  w.write('agent/config.json', json({ made: 'inside' }));
  launch();
  expect(readFileSync(formerPath, 'utf8')).toContain('inside');
});

test('the frozen records still tell what the host gave from what was made inside', () => {
  const folder = join(world().home, '.claude');
  cpSync(join(import.meta.dirname, '../../fixtures/user-setup/v1'), folder, { recursive: true });

  expect(placeSetup(NOTHING, [folder])).toEqual([]);
  expect(['given.md', 'own.md'].map((name) => existsSync(join(folder, 'commands', name)))).toEqual([false, true]);
  expect(readFileSync(join(folder, 'CLAUDE.md'), 'utf8')).toBe('Remembered inside.\n');
  expect(JSON.parse(readFileSync(join(folder, 'settings.json'), 'utf8'))).toEqual({ theme: 'dark' });
});
