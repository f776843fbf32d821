import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';

const IMAGE = /^[^.].*\.(png|jpe?g|gif|webp|heic|bmp|tiff?)$/i;
const USAGE = 'Usage: sandy-ss-paths [COUNT]. It prints the paths of the newest screenshots, the newest first.';

export async function main([count = '1']: string[]): Promise<number> {
  if (count === '--help' || count === '-h') {
    process.stdout.write(`${USAGE}\n`);
    return 0;
  }
  if (!/^[1-9]\d*$/.test(count)) throw new SandyError('invalid_argument', `"${count}" is not a count.`, USAGE);
  const folder = process.env.SANDY_SCREENSHOTS_PATH;
  if (!folder)
    throw new SandyError('unsupported', 'This sandbox has no screenshots.', 'Set SANDY_SCREENSHOT_DIR on the host.');
  const images = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && IMAGE.test(entry.name))
    .map(({ name }) => ({ path: join(folder, name), time: statSync(join(folder, name)).mtimeMs }))
    .sort((a, b) => b.time - a.time);
  if (images.length === 0)
    throw new SandyError('not_found', `${folder} holds no image.`, 'Take a screenshot on the host first.');
  for (const { path } of images.slice(0, Number(count))) process.stdout.write(`${path}\n`);
  return 0;
}
