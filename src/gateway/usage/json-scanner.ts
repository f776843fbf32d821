// A reply can hold megabytes in one string, and streaming JSON parsers keep each string whole. This keeps only the
// small values that it is asked for.

export interface ScannedObject {
  /** The values of the wanted members, by their own name. */
  values: Record<string, unknown>;
  /** The bytes in the strings of all members whose name is in `textNames`, at any depth. */
  textBytes: number;
}

export interface ScanOptions {
  /** Members to keep, each as `name` or `parent.name` from the top of the object. */
  paths: ReadonlySet<string>;
  textNames?: ReadonlySet<string>;
}

const MAX_VALUE_BYTES = 8192;
const MAX_NAME_BYTES = 64;
const [NEWLINE, QUOTE, COMMA, COLON, BACKSLASH] = Buffer.from('\n",:\\');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Buffer.from('{}[]');

/**
 * Finds each outermost JSON object in a stream of bytes, and skips what lies between them. So it reads a JSON body, an
 * array of objects and server-sent events alike.
 */
export class JsonScanner {
  private readonly options: ScanOptions;
  private readonly onObject: (object: ScannedObject) => void;
  private object: ScannedObject = { values: {}, textBytes: 0 };
  private depth = 0;
  /** The member that is being read at each of the top two levels. */
  private path: string[] = [];
  /** The member whose value comes next. */
  private member: string | undefined;
  private inString = false;
  private escaped = false;
  private stringStart = '';
  private stringBytes = 0;
  private kept: { name: string; depth: number; bytes: number[] } | undefined;

  constructor(options: ScanOptions, onObject: (object: ScannedObject) => void) {
    this.options = options;
    this.onObject = onObject;
  }

  write(chunk: Uint8Array): void {
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index] as number;
      if (this.kept && this.kept.bytes.push(byte) > MAX_VALUE_BYTES) this.kept = undefined;
      if (this.inString) this.readString(byte);
      else if (this.depth > 0 || byte === OPEN_OBJECT) this.readStructure(byte);
    }
  }

  private readString(byte: number): void {
    // No JSON string holds a line break, so this event was broken. The next one may be whole.
    if (byte === NEWLINE) this.reset();
    else if (byte === QUOTE && !this.escaped) {
      this.inString = false;
      if (this.member && this.options.textNames?.has(this.member)) this.object.textBytes += this.stringBytes;
    } else {
      this.escaped = byte === BACKSLASH && !this.escaped;
      if (++this.stringBytes <= MAX_NAME_BYTES) this.stringStart += String.fromCharCode(byte);
    }
  }

  private readStructure(byte: number): void {
    if (byte === QUOTE) {
      this.inString = true;
      this.stringStart = '';
      this.stringBytes = 0;
    } else if (byte === COLON) this.startValue(this.stringStart);
    else if (byte === COMMA) this.endValue();
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      this.depth++;
      this.member = undefined;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      this.endValue();
      if (--this.depth > 0) return;
      this.onObject(this.object);
      this.reset();
    }
  }

  private startValue(name: string): void {
    this.member = name;
    // A name serves once. Otherwise each `:,` after it would cost a failed parse.
    this.stringStart = '';
    if (this.depth > 2) return;
    this.path = [...this.path.slice(0, this.depth - 1), name];
    if (this.options.paths.has(this.path.join('.'))) this.kept ??= { name, depth: this.depth, bytes: [] };
  }

  private endValue(): void {
    this.member = undefined;
    if (this.kept?.depth !== this.depth) return;
    const { name, bytes } = this.kept;
    this.kept = undefined;
    try {
      // The last byte is the comma or the bracket that ended the value.
      this.object.values[name] = JSON.parse(Buffer.from(bytes.slice(0, -1)).toString());
    } catch {
      // A value that is not JSON counts as absent.
    }
  }

  private reset(): void {
    this.object = { values: {}, textBytes: 0 };
    this.depth = 0;
    this.inString = false;
    this.escaped = false;
    this.member = undefined;
    this.kept = undefined;
  }
}
