// Types each command of the README and of the guide into a terminal, and compares the screen with the page.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { leftovers, NATIVE, on, SANDY, type Terminal, type World, world } from '../../lab/index.ts';
import { missingLines, stepsOf } from './shell-blocks.ts';

const ROOT = join(import.meta.dirname, '../../..');
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const BUG = 'exports.total = (price, count) => price + count;\n';

/** Commands that need a clone of their own, each with the file that runs it and the words that show it there. */
const RUN_ELSEWHERE: Record<string, [file: string, evidence: string]> = {
  './sandy --demo': ['test/e2e/cli/install.test.ts', "w.run(['./sandy', '--demo']"],
  'npm install -g "git+file://$PWD" --allow-git=all': [
    'test/e2e/cli/install.test.ts',
    "the README's installation works",
  ],
  './scripts/test': ['.github/workflows/test.yml', 'run: ./scripts/test'],
};

/** What the pages tell the reader to do in each command that takes over the terminal. */
const AT_THE_KEYBOARD: Record<string, (terminal: Terminal) => Promise<void>> = {
  async sandy(terminal) {
    await terminal.waitFor(/bypass permissions on/, 90_000);
    await enter(terminal, 'Fix the failing test');
    await terminal.waitFor(/The work is done\./, 60_000);
    await enter(terminal, '/exit');
  },
  async 'sandy --top'(terminal) {
    await terminal.waitFor(/docs.* claude +idle/);
    terminal.press('q');
  },
  async 'sandy --task docs --attach'(terminal) {
    await terminal.waitFor(/The work is done\./);
    terminal.press('C-b', 'd');
  },
};

/** Every other command must exit 0. */
const STATUS: Record<string, number> = {
  'sandy --exec cat ~/dev/practice-notes.txt': 1,
  'sandy --exec touch .envrc': 1,
  'sandy --task docs --attach': 3,
};

async function enter(terminal: Terminal, text: string) {
  terminal.type(text);
  await terminal.waitFor(new RegExp(`❯\\s${text}`));
  terminal.press('Enter');
}

/** A reader with sandy on the `PATH`, a git identity, and a model that does what the pages ask of it. */
async function reader() {
  const w = on(NATIVE, world({ env: { PAGER: 'cat' } }));
  w.write(join(w.root, 'bin/sandy'), `#!/bin/sh\nexec ${SANDY.map((word) => `'${word}'`).join(' ')} "$@"\n`, 0o755);
  w.env.PATH = `${w.root}/bin:${w.env.PATH}`;
  w.write('.gitconfig', '[user]\nname = Reader\nemail = reader@example.com\n');
  await w.model(({ input, afterTool }) => {
    if (afterTool) return { text: 'The work is done.' };
    return { shell: input.includes('Write a README') ? "echo '# Cart' >README.md" : "sed -i 's/ + / * /' cart.js" };
  });
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  return w;
}

/** Runs the page from top to bottom, and gives what each command left on the screen. */
async function follow(w: World, page: string) {
  const screens = new Map<string, string>();
  let cwd = w.home;
  for (const { command, output } of stepsOf(read(ROOT, page))) {
    if (RUN_ELSEWHERE[command]) continue;
    if (/^cd \S+$/.test(command)) {
      cwd = command.slice(3).replace('~', w.home);
      expect(existsSync(cwd), command).toBe(true);
      continue;
    }
    const terminal = w.terminalProgram(['bash', '-c', command], { cwd, rows: 100 });
    await AT_THE_KEYBOARD[command]?.(terminal);
    // The README shows no output, so there the reader agrees to whatever an undo or an apply asks.
    if (output.length > 0 ? output.join().includes('[y/N] y') : /--undo|--apply/.test(command)) {
      await terminal.waitFor(/\[y\/N\]/, 60_000);
      terminal.press('y', 'Enter');
    }
    const status = await terminal.exited(90_000);
    const screen = terminal.screen().trimEnd();
    expect.soft({ status, missing: missingLines(output, screen) }, `$ ${command}\n${screen}`).toEqual({
      status: STATUS[command] ?? 0,
      missing: [],
    });
    screens.set(command, screen);
    await terminal.close();
  }
  return screens;
}

test("the README's daily loop launches, shows, undoes and applies", { timeout: 300_000 }, async () => {
  const w = await reader();
  const shop = w.workspace('dev/shop', { git: true, files: { 'cart.js': BUG } });
  const screens = await follow(w, 'README.md');
  expect(screens.get('sandy --diff')).toContain('+exports.total = (price, count) => price * count;');
  expect([read(shop, 'cart.js'), read(shop, 'README.md')]).toEqual([BUG, '# Cart\n']);
  expect(await leftovers(w)).toEqual([]);
});

test('each command of the guide prints what the guide shows', { timeout: 480_000 }, async () => {
  const w = await reader();
  w.host('example.com').serve((_, response) => response.end('An example'));
  await follow(w, 'docs/first-hour.md');
  expect(w.git(join(w.home, 'dev/practice'), 'status', '--porcelain')).toBe('M cart.js\n?? .sandy/');
  expect(JSON.parse((await w.sandy(['--print-state', 'light'])).stdout).sandboxes).toEqual([]);
  expect(await leftovers(w)).toEqual([]);
});

test('a command that is not run here is run elsewhere, and no entry outlives its command', () => {
  for (const [file, evidence] of Object.values(RUN_ELSEWHERE)) expect(read(ROOT, file)).toContain(evidence);
  const shown = ['README.md', 'docs/first-hour.md'].flatMap((page) => stepsOf(read(ROOT, page)));
  const listed = Object.keys({ ...RUN_ELSEWHERE, ...AT_THE_KEYBOARD, ...STATUS });
  expect(listed.filter((entry) => !shown.some(({ command }) => command === entry))).toEqual([]);
});

test('neither page hides a command in its prose', () => {
  for (const page of ['README.md', 'docs/first-hour.md']) {
    const markdown = read(ROOT, page);
    const inline = [...markdown.matchAll(/`((?:\.\/)?sandy(?:-\w+)? [^`\n]+)`/g)].map(([, command]) => command);
    const run = stepsOf(markdown).map(({ command }) => command);
    expect(inline.filter((command) => !run.includes(command))).toEqual([]);
  }
});

test('output that differs from the page, or comes in another order, is noticed', () => {
  expect(missingLines(['a … c', '…', 'd (1)'], 'a b c\nd (1)')).toEqual([]);
  expect(missingLines(['two', 'one'], 'one\ntwo')).toEqual(['one']);
  expect(missingLines(['pass', 'a.c'], 'passed\nabc')).toEqual(['pass', 'a.c']);
});
