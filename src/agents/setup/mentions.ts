// Finds what may be the names of other files in a script or in instructions. The caller sees which of them exist.

/** `@path` in instructions puts that file's text in its place. */
const IMPORT = /(?<=^|\s)@((?:\\ |[^\s`#])+)/g;
/** A path after a directory that the script works out, or one that is relative by its look. */
const RELATIVE = /(?:[)}"]|\$(?!HOME)\w+)\/([\w.][\w./-]*)|(?<![\w./~$-])(\.\.?\/[\w./-]+|[\w-][\w/-]*\.\w{1,5}\b)/g;
const PYTHON_IMPORT = /^[ \t]*(?:from +\.?([\w.]*) +import +\(?([\w, ]+)|import +([\w.]+))/gm;

export function importsIn(markdown: string): string[] {
  const prose = markdown.replace(/```.*?```|`[^`\n]*`/gs, '');
  return [...prose.matchAll(IMPORT)].map(([, path = '']) => path.replaceAll('\\ ', ' ').replace(/[.,;:!?)]+$/, ''));
}

/** Each as an absolute path. */
export function homePathsIn(text: string, home: string): string[] {
  const paths = text.replaceAll(`${home}/`, '~/').matchAll(/(?:~|\$HOME|\$\{HOME\})"?(\/[\w.@+/-]+)/g);
  return [...new Set([...paths].map(([, path]) => home + path))];
}

export function relativePathsIn(script: string): string[] {
  const named = [...script.matchAll(RELATIVE)].flatMap(([, after, path = after ?? '']) =>
    /^\.\.?\/.*(?<!\.\w+)$/.test(path) ? ['', '.js', '.ts', '/index.js'].map((ending) => path + ending) : [path],
  );
  const modules = [...script.matchAll(PYTHON_IMPORT)].flatMap(([, from, names = '', module = from ?? '']) => {
    const parts = module.split('.').filter(Boolean);
    const packages = parts.map((_, index) => [...parts.slice(0, index + 1), '__init__']);
    const members = (names.match(/\w+/g) ?? []).map((name) => [...parts, name]);
    return [parts, ...packages, ...members].map((path) => `${path.join('/')}.py`);
  });
  return [...new Set([...modules, ...named])];
}
