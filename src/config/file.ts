/** One `KEY=value`, with where it came from. */
export interface Setting {
  name: string;
  text: string;
  /** For messages: `file:line`, or "the environment". */
  origin: string;
}

export function parseConfigFile(path: string, content: string): Setting[] {
  return content.split(/\r?\n/).flatMap((line, index) => {
    const [, name, value] = /^([A-Z_][A-Z0-9_]*)=(.+)$/.exec(line) ?? [];
    if (!name || !value) return [];
    return [{ name, text: value.replace(/^(["'])(.*)\1$/, '$2'), origin: `${path}:${index + 1}` }];
  });
}
