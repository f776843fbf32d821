import { PROJECT_DOCKERFILE, serveNpmPackages, useNpmSettings } from '../../lab/tools.ts';
import { parity } from './kit.ts';

const TEST = 'npm test --silent';

parity({
  files: {
    'package.json': '{ "name": "counter", "type": "module", "scripts": { "test": "node counter.test.js" } }\n',
    'index.html':
      '<button onclick="fetch(\'/count\').then((reply) => reply.text()).then((text) => out.append(text))">Count</button><p id="out">',
    'counter.test.js': `import { execSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { chromium } from 'playwright-core';

const server = createServer((request, response) => {
  response.setHeader('content-type', 'text/html').end(request.url === '/count' ? '42' : readFileSync('index.html'));
});
await once(server.listen(0, 'localhost'), 'listening');
const browser = await chromium.launch({ executablePath: execSync('command -v chromium', { encoding: 'utf8' }).trim() });
const page = await browser.newPage();
await page.goto('http://localhost:' + server.address().port);
await page.getByRole('button').click();
console.log(await page.locator('#out:not(:empty)').textContent());
console.log((await page.screenshot({ path: 'results/page.png' })).toString('latin1', 1, 4));
await browser.close();
server.close();
`,
    '.sandy/Dockerfile': PROJECT_DOCKERFILE,
    '.gitignore': 'node_modules\nresults\n',
  },
  serve: serveNpmPackages,
  equip: useNpmSettings,
  generated: ['node_modules', 'page.png'],
  jobs: [
    {
      name: 'npm installs Playwright',
      run: 'npm install --save-dev playwright-core >&2; git status --short',
      prints: /package-lock/,
    },
    { name: 'Chromium clicks through a page on localhost and takes a screenshot', run: TEST, prints: /^42\nPNG\n$/ },
    { name: 'the same test runs', onHost: true, run: TEST, prints: /^42\nPNG\n$/ },
  ],
});
