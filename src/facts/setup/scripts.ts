// Carries the code that a script loads or runs. A guard also names what it protects, such as ~/.ssh/config, so a file
// does not come along merely for being named: it must be code, or plain data that lies with the script.
import { basename, dirname, join, resolve } from 'node:path';
import { homePathsIn, relativePathsIn } from '../../agents/setup/mentions.ts';
import { hasPrivateName } from '../../shared/credentials.ts';
import { isWithin } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import { carryNamed, findNamed } from './files.ts';
import type { Inventory } from './inventory.ts';
import { children, type Located } from './tree.ts';

const CODE = /\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|jq|awk)$/;
const DATA = /\.(json|ya?ml|toml|txt|conf|list)$/;
const MAX_MENTIONS = 300;
const MAX_SCRIPTS = 200;

export function carryLoaded(inventory: Inventory, script: Located, text: string): void {
  const { followed, context } = inventory;
  if (followed.has(script.real)) return;
  if (followed.size >= MAX_SCRIPTS) {
    inventory.note(
      `Your set-up has over ${MAX_SCRIPTS} scripts, so files that the rest load are left out. --mount shows them.`,
    );
    return;
  }
  followed.add(script.real);
  const folder = dirname(script.source);
  const holdsState = [context.userHome, inventory.source(inventory.agent.userSetup?.keeps[0] ?? '')].includes(folder);
  const isOwnData = ({ source }: Located): boolean => !holdsState && isWithin(folder, source) && DATA.test(source);
  const paths = [...homePathsIn(text, context.userHome), ...relativePathsIn(text)];
  if (paths.length > MAX_MENTIONS)
    inventory.note(
      `${inventory.shown(script.source)} names over ${MAX_MENTIONS} paths, so the later ones are left out. --mount shows them.`,
    );
  for (const path of paths.slice(0, MAX_MENTIONS)) {
    const found = findNamed(inventory, script, path, 'quietly');
    // A script may run all that lies in a directory beside it.
    const isBeside = found?.kind === 'folder' && !holdsState && dirname(found.source) === folder;
    for (const file of isBeside ? children(inventory, found) : found ? [found] : []) {
      const name = basename(file.source);
      if (file.kind !== 'file' || name.startsWith('.') || hasPrivateName(name)) continue;
      const code = codeIn(file);
      if (code === undefined && !isOwnData(file)) continue;
      if (carryNamed(inventory, script, file) && code) carryLoaded(inventory, file, code);
    }
  }
  if (/\.[cm]?[jt]s$/.test(script.source)) carryPackage(inventory, script);
}

/** Node finds a script's dependencies, and whether it is a module, in the nearest directory that has a package.json. */
function carryPackage(inventory: Inventory, script: Located): void {
  const root = ['.', '..', '../..'].find((up) => untrusted.statAt(resolve(dirname(script.real), up, 'package.json')));
  if (!root || isWithin(resolve(dirname(script.real), root), inventory.context.userHome)) return;
  for (const name of ['package.json', 'node_modules']) {
    const found = findNamed(inventory, script, join(root, name), 'quietly');
    if (found) carryNamed(inventory, script, found);
  }
}

function codeIn({ source, real }: Located): string | undefined {
  if (!CODE.test(source) && !((untrusted.statAt(real)?.mode ?? 0) & 0o100)) return undefined;
  const text = untrusted.textAt(real);
  return CODE.test(source) || text?.startsWith('#!') ? text : undefined;
}
