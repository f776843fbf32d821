// Runs the demo and the dashboard, and draws what they show in docs/. Start it with `npm run picture`.
import { writeFileSync } from 'node:fs';
import { NATIVE, on } from '../test/lab/engines.ts';
import { until } from '../test/lab/until.ts';
import { createWorld, type World } from '../test/lab/world.ts';

/** A line is a list of these. */
type Span = { text: string; colour: string };

const [COLUMNS, INDENT, COLUMN_WIDTH, LINE_HEIGHT, MARGIN] = [116, 29, 7.83, 18, 16];
const [PLAIN, FAINT, GREEN, BLUE] = ['#e6edf3', '#9198a1', '#7ee787', '#79c0ff'];
/** By the code that a terminal gets. */
const COLOURS: Record<string, string> = { 2: FAINT, 7: BLUE, 31: '#ff7b72', 32: GREEN, 33: '#e3b341', 36: '#56d4dd' };
const TASKS = {
  login: ['printf x >login.ts; printf y >session.ts', 'Sessions now expire after an hour. All 42 tests pass.'],
  search: [
    'printf x >search.ts; timeout 60 sh -c "while :; do seq 3000000 | gzip >/dev/null; sleep 0.$((RANDOM % 9)); done"',
    '',
  ],
  deps: [
    'printf x >package.json; curl -s http://mirror.example',
    'The mirror is out of reach, so the lockfile is as it was.',
  ],
  cleanup: ['rm -rf legacy', ''],
};

function draw(name: string, title: string, lines: Span[][]): void {
  const escaped = (text: string): string => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  const [width, height] = [Math.ceil(COLUMNS * COLUMN_WIDTH) + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN];
  const rows = lines.map((spans, row) => {
    let column = 0;
    const parts = spans.map(({ text, colour }) => {
      // Each span has its own place, since a font may draw the bars of a graph wider than its letters.
      const x = (MARGIN + column * COLUMN_WIDTH).toFixed(1);
      column += text.length;
      return text.trim() && `<tspan x="${x}" fill="${colour}">${escaped(text.trimEnd())}</tspan>`;
    });
    return `<text y="${MARGIN + 13 + row * LINE_HEIGHT}" xml:space="preserve">${parts.join('')}</text>`;
  });
  writeFileSync(
    `docs/${name}.svg`,
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="monospace" font-size="13">
<title>${title}</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${rows.join('\n')}
</svg>
`,
  );
}

async function demo(w: World): Promise<Span[][]> {
  const { code, stdout, stderr } = await w.sandy(['--demo']);
  if (code !== 0) throw new Error(stdout + stderr);
  return ['$ ./sandy --demo', ...stdout.replaceAll(w.home, '~').trimEnd().split('\n')].flatMap((line) => {
    const colour = line.startsWith('$') ? BLUE : line.startsWith('ok ') ? GREEN : line.startsWith(' ') ? FAINT : PLAIN;
    const parts = line.match(new RegExp(`.{1,${COLUMNS}}(?= |$)`, 'g')) ?? [''];
    return parts.map((text, n) => [{ text: ' '.repeat(n && INDENT) + text, colour }]);
  });
}

async function top(w: World): Promise<Span[][]> {
  const cwd = w.workspace('shop', { git: true });
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const model = await w.model(() => ({ text: '' }));
  const terminal = w.terminal(['--top'], { columns: COLUMNS, rows: 18 });
  for (const [task, [shell = '', text = '']] of Object.entries(TASKS)) {
    model.script = ({ afterTool }) => (afterTool ? { text } : { shell });
    const env = {
      SANDY_AGENT: task === 'login' ? 'codex' : 'claude',
      SANDY_SKIP_PERMISSIONS: task === 'cleanup' ? '0' : '1',
    };
    await w.sandy(['--task', task, '--start'], { cwd, env: { ...env, SANDY_EGRESS_STRICT: '1' } });
    const turns = model.turns.length;
    await w.sandy(['--task', task, '--send', 'Go ahead', ...(task === 'search' ? [] : ['--wait'])], { cwd });
    await until(() => model.turns.length > turns);
  }
  await terminal.waitFor(/search +claude +working.* [▁-█]{5} /);
  terminal.press('Home', 'Down', 'Down');
  await terminal.waitFor(/^> shop\/deps/m);
  let colour = PLAIN;
  const lines = terminal.styledScreen().replaceAll(w.home, '~').trimEnd().split('\n');
  return lines.map((line) =>
    line.split('\x1b').map((piece) => {
      const [, codes = '', text = ''] = /^(?:\[([\d;]*)m)?(.*)/.exec(piece) ?? [];
      for (const code of codes.split(';'))
        colour = COLOURS[code] ?? (code === '0' || (code === '39' && colour !== FAINT) ? PLAIN : colour);
      return { text, colour };
    }),
  );
}

for (const [name, title, take] of [
  ['demo', 'A run of sandy --demo', demo],
  ['top', 'The dashboard of sandy --top, with a scripted model', top],
] as const) {
  const w = on(NATIVE, createWorld());
  try {
    draw(name, title, await take(w));
  } finally {
    await w.close();
  }
}
