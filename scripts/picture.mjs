// Runs the demo and draws its output as docs/demo.svg. Start it with `npm run picture`.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const [COLUMNS, INDENT, COLUMN_WIDTH, LINE_HEIGHT, MARGIN] = [116, 29, 7.9, 18, 16];
const COLOURS = [
  [/^\$/, '#79c0ff'],
  [/^ok /, '#7ee787'],
  [/^ /, '#9198a1'],
  [/^/, '#e6edf3'],
];
const root = join(import.meta.dirname, '..');

const output = execFileSync(process.execPath, [join(root, 'dist/sandy.cjs'), '--demo'], { encoding: 'utf8' });
const lines = ['$ ./sandy --demo', ...output.replaceAll(process.env.HOME, '~').trimEnd().split('\n')].flatMap(
  (line) => {
    const [, colour] = COLOURS.find(([pattern]) => pattern.test(line));
    const parts = line.match(new RegExp(`.{1,${COLUMNS}}(?= |$)`, 'g')) ?? [''];
    return parts.map((text, n) => ({ text: ' '.repeat(n && INDENT) + text, colour }));
  },
);
const escaped = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const [width, height] = [Math.ceil(COLUMNS * COLUMN_WIDTH) + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN];
const rows = lines.map(
  ({ text, colour }, n) =>
    `<text x="${MARGIN}" y="${MARGIN + 13 + n * LINE_HEIGHT}" fill="${colour}" xml:space="preserve">${escaped(text)}</text>`,
);
writeFileSync(
  join(root, 'docs/demo.svg'),
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="monospace" font-size="13">
<title>A run of sandy --demo</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${rows.join('\n')}
</svg>
`,
);
