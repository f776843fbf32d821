/** One `KEY=value`, with where it came from. */
export interface Setting {
  name: string;
  text: string;
  /** For messages: `file:line`, or "the environment". */
  origin: string;
}

/** A line that sandy cannot use. The message never quotes a value that could be a secret. */
export interface Problem {
  key: string;
  message: string;
}

export interface ConfigFile {
  settings: Setting[];
  problems: Problem[];
}

const ASSIGNMENT = /^(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$/s;
// Word processors curl quotes.
const QUOTED = /^(?:"(.*?)"|'(.*?)'|“(.*?)”|‘(.*?)’)(?:\s*#.*)?$/s;

/** Reads a file however its editor saved it. Nothing in it is ever run or expanded. */
export function parseConfigFile(path: string, bytes: Buffer): ConfigFile {
  const file: ConfigFile = { settings: [], problems: [] };
  const lines = decode(bytes).split(/\r{0,3}\n|\r/);
  for (const [index, raw] of lines.entries()) {
    const origin = `${path}:${index + 1}`;
    // `trim` also takes a byte order mark, which joined files have in the middle. DOS ends a file with Ctrl-Z.
    const line = raw.replaceAll('\x1a', '').replaceAll('\u200b', '').trim();
    if (line === '' || line.startsWith('#')) continue;
    const [, name, rest = ''] = ASSIGNMENT.exec(line) ?? [];
    const text = unquote(rest);
    if (name && text !== undefined) {
      if (text !== '') file.settings.push({ name, text, origin });
      continue;
    }
    const key = name ?? /^(?:set\s+)?([A-Z]+_[A-Z_]+)[\s:=]/.exec(line)?.[1] ?? '';
    const fault = name ? 'its quotes do not enclose the whole value' : 'it is not a setting';
    file.problems.push({ key, message: `${origin} is ignored: ${fault}. Write it as ${key || 'KEY'}=value.` });
  }
  return file;
}

function unquote(rest: string): string | undefined {
  const value = rest.trim();
  if (!/^["'“‘]/.test(value)) return rest.split(/\s#/, 1)[0]?.trim();
  return QUOTED.exec(value)
    ?.slice(1)
    .find((inside) => inside !== undefined);
}

function decode(bytes: Buffer): string {
  const pairs = Buffer.from(bytes.subarray(0, bytes.length & ~1));
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0)) return pairs.toString('utf16le');
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0) return pairs.swap16().toString('utf16le');
  const text = bytes.toString('utf8');
  return Buffer.from(text).equals(bytes) ? text : bytes.toString('latin1');
}
